"""The research workflows through a real coordinator, by rules and on a scripted model."""

import asyncio
import json
import subprocess
import sys
from importlib import import_module

import pytest

from stretto import Client
from stretto_agents.catalog import ROLES, WORKFLOWS
from stretto_agents.findings import Findings
from stretto_agents.research.outside import pages_in
from stretto_cli.workflow_files import read_workflow
from tests.support.models import calls, mcp_server, model_server, offered, said

SHIFT = "A shift lasts 9 hours."
LUGGAGE = "Each passenger may bring 25 kg of luggage."
BOTH = "How long does a shift last, and how much luggage may a passenger bring?"


@pytest.fixture
def research(mesh, tmp_path, monkeypatch):
    """Gives the run, its findings, and the files that it made."""
    monkeypatch.delenv("STRETTO_MODEL", raising=False)
    (source := tmp_path / "rules.md").write_text(f"{SHIFT}\n\n{LUGGAGE}\n")

    async def research(name, question):
        file = read_workflow(WORKFLOWS[name])
        for skill in file.workflow.skills:
            await mesh.add(import_module(ROLES[skill].partition(":")[0]).agent)
        with Client(mesh.url, token=mesh.token()) as client:
            inputs = {"question": question, "sources": source}
            run = await asyncio.to_thread(client.run, file.document, inputs)
            saved = await asyncio.to_thread(client.files, run["id"], tmp_path / "out")
        assert set(run["output"] or ()) == set(Findings.model_fields), run["error"]
        return run, Findings(**run["output"]), {path.name: path.read_text() for path in saved}

    return research


def notes(*quotes, conclusion="Nine hours."):
    cited = [{"source": "rules.md", "quote": quote, "locator": "made up"} for quote in quotes]
    return {"quotes": cited, "conclusion": conclusion, "gaps": [], "confidence": "high"}


def team(*, quotes=(SHIFT,), objections=(), rounds=()):
    """A model that plays each role, which it tells by the prompt."""
    objections, rounds = list(objections), list(rounds)

    def reply(body):
        prompt, request = (message["content"] for message in body["messages"][:2])
        if prompt.startswith("Split"):
            return {"inquiries": [{"question": "How long does a shift last?"}]}
        if prompt.startswith("You lead"):
            return {"inquiries": [{"question": rounds.pop(0)}] if rounds else []}
        if prompt.startswith("Review"):
            return {"objections": [objections.pop(0)] if objections else []}
        if "numbered quotes" in prompt:
            given = json.loads(request)
            conclusion = "Revised." if given["objections"] else "Nine hours."
            relevant = [quote["number"] for quote in given["quotes"]]
            return notes(conclusion=conclusion) | {"relevant": relevant}
        if "final_result" not in offered(body):
            return calls("search_sources", question="How long does a shift last?")
        return calls("final_result", **notes(*quotes))

    return reply


async def test_a_reviewer_sends_a_draft_back_and_only_the_last_is_reported(research, monkeypatch):
    async with model_server(team(objections=["Say more."]), monkeypatch=monkeypatch) as model:
        run, findings, files = await research("research", "How long is a shift?")
    assert (run["state"], findings.conclusion, findings.gaps) == ("succeeded", "Revised.", [])
    assert [(item.quote, item.locator) for item in findings.evidence] == [(SHIFT, "line 1")]
    assert findings.made_by == "openai:scripted"
    assert run["usage"]["tokens"] == 120 * len(model.requests)
    assert list(files) == ["report.md"]
    assert "Revised." in files["report.md"]


@pytest.mark.services
async def test_an_invented_quote_goes_and_an_unmet_objection_is_a_gap(research, monkeypatch):
    model = team(quotes=["A shift lasts 90 hours.", SHIFT], objections=["Not enough."])
    async with model_server(model, monkeypatch=monkeypatch):
        run, findings, files = await research("research", "How long is a shift?")
    assert [item.quote for item in findings.evidence] == [SHIFT]
    assert "does not say that" in findings.gaps[0]
    assert "Not enough." in findings.gaps[1]
    assert (run["state"], findings.confidence) == ("partial", "low")
    assert "90 hours" not in files["report.md"]


@pytest.mark.services
async def test_the_lead_reads_a_round_and_its_words_are_never_evaluated(research, monkeypatch):
    model = team(rounds=["How long is a shift?", "What of ${{ files }}?"])
    async with model_server(model, monkeypatch=monkeypatch) as server:
        run, findings, _ = await research("research-supervised", "How long is a shift?")
    assert run["steps"]["research[2].line1"]["input"]["data"]["question"] == "What of $({ files }}?"
    to_the_lead = [said(body) for body in server.requests if "You lead" in said(body)]
    assert ["Nine hours." in text for text in to_the_lead] == [False, True, True]
    assert [item.quote for item in findings.evidence] == [SHIFT]


async def test_the_lone_agent_keeps_nothing_that_rested_on_a_false_quote(research, monkeypatch):
    async with model_server(team(quotes=["A shift never ends."]), monkeypatch=monkeypatch):
        _, findings, files = await research("research-solo", "How long is a shift?")
    assert (findings.evidence, findings.confidence) == ([], "low")
    assert "Nine hours" not in files["report.md"]


@pytest.mark.services
@pytest.mark.parametrize("name", ["research", "research-solo"])
async def test_a_line_that_times_out_is_a_gap_beside_the_others_answer(research, monkeypatch, name):
    fault = {"tool": "search_sources", "matching": "luggage", "times_out": True}
    monkeypatch.setenv("STRETTO_TOOL_FAULT", json.dumps(fault))
    run, findings, _ = await research(name, BOTH)
    assert [item.quote for item in findings.evidence] == [SHIFT]
    assert (run["state"], findings.confidence, findings.made_by) == ("partial", "low", "rules")
    assert "luggage" in findings.gaps[0]


@pytest.mark.services
@pytest.mark.parametrize("name", ["research", "research-supervised"])
async def test_pages_from_a_search_server_are_quoted_checked_and_kept(research, monkeypatch, name):
    fact = "The tidal range at Port Ellery is 4 metres."

    def find(words: str) -> list[dict[str, str]]:
        return [{"url": "https://tides.example/ellery", "text": fact}, {"text": "Nothing here."}]

    async with mcp_server(find) as url:
        for key, value in {"SERVER": url, "TOOL": "find", "ARGUMENT": "words"}.items():
            monkeypatch.setenv(f"STRETTO_SEARCH_{key}", value)
        run, findings, files = await research(name, "What is the tidal range at Port Ellery?")
    [item] = findings.evidence
    assert (run["state"], item.quote, findings.gaps) == ("succeeded", fact, [])
    assert item.source.startswith("search/tides.example-ellery-")
    assert "https://tides.example/ellery" in files[item.source.removeprefix("search/")]


@pytest.mark.parametrize(
    "result",
    [
        "Plain words.",
        '[{"title": "../..", "snippet": "Plain words."}]',
        {"result": "Plain words."},
        {"tags": [], "hits": [{"id": 7, "abstract": {"en": "Plain words."}}]},
    ],
)
def test_a_search_result_of_any_shape_becomes_a_page_with_a_safe_name(result):
    [page] = pages_in(result)
    assert "Plain words." in page.text
    assert page.source.count("/") == 1
    assert ".." not in page.source


@pytest.mark.services
def test_without_a_model_its_libraries_are_never_imported(tmp_path):
    code = """
import asyncio, sys
from stretto_agents.research import planner
from tests.support.kit import served, state
async def main():
    async with served(planner.agent, sys.argv[1]) as peer:
        print(state(await peer.send({"data": {"question": "Why is it so?"}})))
asyncio.run(main())
print({"pydantic_ai", "mcp", "openai"} & set(sys.modules))
"""
    ended = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True)
    assert ended.stdout.split() == ["COMPLETED", "set()"], ended.stderr
