import pytest
from markdown_it import MarkdownIt

from stretto_agents.findings import Claim, Findings
from stretto_agents.stocks.report import write_report


@pytest.mark.parametrize("text", ["---", "- Sell", "2024. A good year", "[buy](x) <b>_now_</b>"])
def test_a_conclusion_stays_a_paragraph_of_text(text):
    findings = Findings(conclusion=text, confidence="low", made_by="rules")
    page = MarkdownIt().render(write_report("ACME", findings, {}, has_chart=False))
    assert f"<p>{text.replace('<', '&lt;').replace('>', '&gt;')}</p>" in page


def test_a_number_is_written_as_it_is():
    claim = Claim(subject="ACME", predicate="change", value=-2.5, source_tool="test")
    findings = Findings(conclusion="12.5 is fair.", claims=[claim])
    report = write_report("ACME", findings, {}, has_chart=False)
    assert "\n12.5 is fair.\n" in report
    assert "| change | -2.5 |" in report
