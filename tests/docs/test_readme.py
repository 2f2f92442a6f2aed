import re
from pathlib import Path

from tests.support.command import Stretto

README = (Path(__file__).parents[2] / "README.md").read_text("utf-8")


def test_the_readmes_agent_asks_and_a_later_command_answers(tmp_path):
    stretto = Stretto(tmp_path)
    for name, language in (("tax.py", "python"), ("checkout.yaml", "yaml")):
        stretto.write(name, re.search(rf"```{language}\n(.*?)```", README, re.DOTALL)[1])
    asked = stretto("run", "checkout.yaml", "--with", "tax.py", "--json")
    assert asked.code == 3
    assert stretto("answer", asked.json["id"], "8", "--json").json["output"] == "80 cents"
