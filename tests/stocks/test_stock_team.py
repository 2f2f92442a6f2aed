"""The stock-analysis workflows through a real coordinator, by rules and on a scripted model."""

import csv
from statistics import fmean
from xml.etree import ElementTree

import pytest

from stretto_agents.findings import Findings
from tests.support.mesh import workflow
from tests.support.models import mcp_server, model_server, said
from tests.support.teams import ROOT, Team, follow_the_page, isolate, playing

SAMPLE = {path.stem: path for path in (ROOT / "examples/teams/stocks").glob("[a-z]*")}
PRICES = list(csv.DictReader(SAMPLE["prices"].read_text().splitlines()))
SMA_20 = pytest.approx(fmean(float(row["Close"]) for row in PRICES[-20:]))


@pytest.fixture
async def team(mesh, tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    return await Team.of("stock-analysis", mesh, tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    return write


def values(run, predicate):
    return [claim["value"] for claim in run["output"]["claims"] if claim["predicate"] == predicate]


def states(run):
    return {name: step["state"] for name, step in run["steps"].items()}


async def test_the_sample_gives_advice_a_chart_and_a_memory_for_its_user_alone(team):
    run = await team.run(symbol="FICT", question="Buy <b>more</b>?", **SAMPLE)
    advice = Findings(**run["output"])
    assert (run["state"], advice.gaps, advice.confidence) == ("succeeded", [], "high")
    assert (values(run, "advice"), values(run, "sma-20")) == (["buy"], [SMA_20])
    assert (advice.made_by, values(run, "earlier-advice")) == ("rules", [])
    files = await team.files(run)
    assert files["report.md"].startswith(r"# Buy \<b\>more\</b\>?")
    assert "Revenue changed by +14.5% in 2024." in files["report.md"]
    assert "(chart.svg)" in files["report.md"]
    assert "not financial advice" in files["report.md"]
    lines = ElementTree.fromstring(files["chart.svg"]).findall("{*}polyline")
    assert [len(line.get("points").split()) for line in lines] == [128, 109, 69]

    # One bullish view is too few for a stranger, and keeps up the advice that was given before.
    again, other = [
        await team.run(user=user, symbol="FICT", prices=SAMPLE["prices"])
        for user in ("local", "another")
    ]
    assert (values(again, "earlier-advice"), values(again, "advice")) == (["buy"], ["buy"])
    assert (values(other, "earlier-advice"), values(other, "advice")) == ([], ["wait"])
    assert other["output"]["confidence"] == "low"


async def test_with_no_news_sentiment_fails_and_the_run_is_partial(team):
    run = await team.run(symbol="FICT", **SAMPLE | {"news": None})
    assert (run["state"], states(run)["sentiment"]) == ("partial", "failed")
    assert "No news was given" in run["steps"]["sentiment"]["error"]["message"]
    assert run["output"]["gaps"] == ["There is no sentiment analysis."]
    assert run["output"]["confidence"] == "medium"


async def test_ambiguous_prices_fail_the_run_and_the_manager_is_skipped(team, write):
    run = await team.run(symbol="FICT", prices=write("p.csv", "Date,Close\n01/02/2025,5\n"))
    assert (run["state"], states(run)["manager"]) == ("failed", "skipped")
    assert "day first or the month first" in run["steps"]["research"]["error"]["message"]


@pytest.mark.services
async def test_with_neither_analyst_the_manager_is_skipped(team):
    bare = workflow("""
        steps:
          research: {skill: equity-research, text: "Is FICT worth buying?"}
          technical: {skill: technical-analysis, needs: [research], text: FICT}
          sentiment: {skill: market-sentiment, needs: [research], text: FICT}
          manager:
            skill: investment-advice
            quorum: {at_least: 1, of: [technical, sentiment]}
            data: {thesis: Unknown.}
        """)
    run = await team.run(workflow=bare)
    assert list(states(run).values()) == ["succeeded", "failed", "failed", "skipped"]
    assert "No prices were given." in run["steps"]["research"]["data"]["gaps"]


@pytest.mark.services
async def test_advice_on_a_stock_with_no_symbol_is_not_remembered(team):
    unnamed = workflow("""
        inputs: {prices: file}
        steps:
          technical: {skill: technical-analysis, files: "${{ inputs.prices }}"}
          manager:
            skill: investment-advice
            needs: [technical]
            data: {thesis: Unknown., trend: "${{ steps.technical.data }}"}
        """)
    for _ in range(2):
        run = await team.run(workflow=unnamed, prices=SAMPLE["prices"])
        assert (values(run, "sma-20"), values(run, "earlier-advice")) == ([SMA_20], [])


async def test_conflicts_are_kept_and_a_stop_loss_overrules_the_views(team, write):
    write("filings/financials.csv", SAMPLE["financials"].read_text())
    write("filings/restated.csv", "Year,Revenue\n2024,500000000\n")
    report = write(
        "filings/annual.md", "# Outlook\n\nWe expect weaker demand.\n\nThe cat is grey.\n"
    )
    changes = {
        "financials": report.parent,
        "news": write("news.txt", "Kettle maker faces a fraud probe\n"),
        "holdings": write("held.csv", "Symbol,Shares,Cost\nFICT,10,100\n"),
    }
    run = await team.run(symbol="FICT", **SAMPLE | changes)
    advice = Findings(**run["output"])
    disputed = {(c.value, c.scope, c.source) for c in advice.claims if c.status == "disputed"}
    assert disputed == {(521e6, "2024", "financials.csv"), (5e8, "2024", "restated.csv")}
    assert (values(run, "advice"), advice.confidence) == (["sell"], "medium")
    assert "stop-loss of 15%" in advice.conclusion
    assert "technical-analyst is bullish for the next weeks (as of 2025-06-30)" in advice.conclusion
    assert "sentiment-analyst is bearish for the next days" in advice.conclusion
    quotes = [item.quote for item in advice.evidence if item.source == "annual.md"]
    assert quotes == ["We expect weaker demand."]


async def test_a_model_words_the_advice_but_moves_no_figure_and_no_limit(team, write, monkeypatch):
    view = {"conclusion": "The sma-20 is 1.", "outlook": "bullish", "confidence": "high"}
    advice = [view | {"action": action} for action in ("buy", "hold")]
    reply = playing({"Form": [view], "Judge": [view], "Advise": advice})
    strategy = write("mine.txt", "max-position: 5%\nI like dividends.")
    async with model_server(reply, monkeypatch=monkeypatch) as model:
        run = await team.run(symbol="FICT", **SAMPLE | {"strategy": strategy})
    assert (run["state"], run["output"]["made_by"]) == ("succeeded", "openai:scripted")
    assert (values(run, "advice"), values(run, "sma-20")) == (["hold"], [SMA_20])
    assert "I like dividends." in said(model.requests[-1])
    assert "must be one of: hold, sell" in said(model.requests[-1])


@pytest.mark.services
async def test_live_data_comes_through_an_mcp_server(mesh, tmp_path, monkeypatch):
    def prices(symbol: str) -> list[dict[str, str]]:
        return [row | {"Symbol": symbol} for row in PRICES]

    def news(symbol: str) -> str:
        return SAMPLE["news"].read_text()

    isolate(monkeypatch, tmp_path)
    team = await Team.of("stock-analysis-live", mesh, tmp_path)
    unset = await team.run(symbol="FICT")
    assert "Set STRETTO_MARKET_SERVER" in unset["steps"]["research"]["error"]["message"]
    async with mcp_server(prices, news) as url:
        monkeypatch.setenv("STRETTO_MARKET_SERVER", url)
        run = await team.run(symbol="FICT")
    assert (values(run, "sma-20"), values(run, "headlines")) == ([SMA_20], [6])
    assert run["output"]["gaps"][0].startswith("The financials could not be fetched.")


@pytest.mark.services
def test_the_documented_commands_save_a_report_and_its_chart(tmp_path):
    ran, saved = follow_the_page("stock-analysis.md", tmp_path)
    assert (ran.json["state"], values(ran.json, "advice"), saved.code) == ("succeeded", ["buy"], 0)
    assert {path.name for path in (tmp_path / "results").iterdir()} == {"report.md", "chart.svg"}
