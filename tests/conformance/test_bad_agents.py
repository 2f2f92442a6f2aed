"""Whatever an agent does, the suite ends with a result, and does no more than it announced."""

import socket
from xml.etree import ElementTree

import pytest
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, StreamingResponse

from stretto_conformance import exchanges
from stretto_conformance.stand_in import PROBES, StandIn
from stretto_conformance.stand_in.card import Cards
from stretto_conformance.suite import run
from stretto_conformance.target import Target
from stretto_conformance.vocabulary import ENDED, state
from tests.support.servers import serving


async def examined(app, only=(), **options):
    async with serving(app) as url:
        return await run(Target(url, **options), only=only)


def answering(respond):
    async def app(scope, receive, send):
        if scope["type"] == "http":
            await respond("http://{}:{}".format(*scope["server"]))(scope, receive, send)

    return app


def card_at(url, **changes):
    return JSONResponse(Cards("a", "b", frozenset(), secured=False).signed(url) | changes)


def outcomes(report):
    return {result.outcome for result in report.results[1:]}


async def test_an_agent_that_is_down_fails_one_check_and_skips_the_rest():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        report = await run(Target(f"http://127.0.0.1:{unheard.getsockname()[1]}"))
    assert report["card-served"].detail.startswith("The connection failed")
    assert (report.conforms, outcomes(report)) == (False, {"skip"})


async def test_a_web_page_in_place_of_the_card_is_reported_and_stays_text_in_junit():
    report = await examined(answering(lambda _: HTMLResponse("<h1>\x00]]>Welcome</h1>")))
    assert "text/html) is not JSON" in report["card-served"].detail
    (failure,) = ElementTree.fromstring(report.junit()).iter("failure")
    assert "<h1>?]]>Welcome</h1>" in failure.text


async def test_a_card_without_end_is_cut_off(monkeypatch):
    monkeypatch.setattr(exchanges, "MAX_REPLY_BYTES", 1 << 20)
    endless = answering(lambda _: StreamingResponse(iter(lambda: b" " * 65536, None)))
    assert "still going after 1 MiB" in (await examined(endless))["card-served"].detail


@pytest.mark.parametrize(
    ("fault", "check_id", "finding"),
    [
        ("hangs", "binding-answers", "No reply came within 1 s"),
        ("answers-html", "binding-answers", "is not JSON"),
        ("streams-for-ever", "stream-opens", "did not end within 1 s"),
        ("drops-streams", "stream-closes", "closed while its task was SUBMITTED"),
        ("repeats-events", "stream-order", "follows the end"),
        ("forgets-tasks", "get-task", "TASK_NOT_FOUND"),
    ],
)
async def test_a_misbehaving_agent_gets_a_clear_failure(fault, check_id, finding):
    timeout = 1 if "1 s" in finding else 30
    report = await examined(StandIn([fault]), [check_id], timeout=timeout)
    assert finding in report[check_id].detail
    assert not report.conforms


@pytest.mark.parametrize(
    ("fault", "reason"), [("stalls", "still WORKING"), ("throttles", "limiting requests")]
)
async def test_what_a_slow_or_busy_agent_hides_is_skipped(fault, reason):
    report = await examined(StandIn([fault]), ["list-order"], timeout=1)
    assert report["list-order"].outcome == "skip"
    assert reason in report["list-order"].detail


@pytest.mark.parametrize("junk", [None, 7, "text", [None, 7, [], {}], {"schemes": [], "a": 1}])
async def test_a_card_with_junk_in_every_field_is_reported(junk):
    fields = ["capabilities", "skills", "securitySchemes", "securityRequirements", "signatures"]
    report = await examined(answering(lambda url: card_at(url, **dict.fromkeys(fields, junk))))
    assert report["card-fields"].outcome == "fail"


async def test_no_server_is_called_but_the_one_that_was_given():
    called = []
    async with serving(answering(lambda url: called.append(url) or HTMLResponse(""))) as elsewhere:
        pointing = await examined(answering(lambda _: card_at(elsewhere)), token="secret")
        redirecting = await examined(answering(lambda _: RedirectResponse(elsewhere)))
    assert called == []
    assert "not at the address that was given" in pointing.unchecked[0]
    assert pointing["binding-answers"].outcome == pointing["card-signature"].outcome == "skip"
    assert "Redirects are not followed" in redirecting["card-served"].detail


async def test_a_read_only_run_sends_no_message():
    agent = StandIn(tokens=["ann"])
    report = await examined(agent, read_only=True, token="ann", probes=PROBES)
    assert not [method for method in agent.calls if method.startswith("Send")]
    assert (report["send-reply"].outcome, report["auth-missing"].outcome) == ("skip", "pass")


async def test_tasks_that_are_left_open_are_canceled():
    agent = StandIn()
    only = ["send-returns-at-once", "context-mismatch", "auth-required-explains"]
    await examined(agent, only, probes=PROBES)
    assert len(agent.tasks) == 6
    assert all(state(task) in ENDED for task in agent.tasks)


async def test_without_a_token_a_secured_agent_passes_nothing_that_needs_one():
    report = await examined(StandIn(tokens=["ann"]))
    passed = {result.id for result in report.results if result.outcome == "pass"}
    assert {name.partition("-")[0] for name in passed} == {"card", "auth"}
    assert "--token" in report["send-reply"].detail


@pytest.mark.services
@pytest.mark.parametrize("trait", ["answers-with-messages", "no-streaming", "requires-extension"])
async def test_what_the_specification_allows_fails_no_check(trait):
    report = await examined(StandIn([trait]))
    assert [result for result in report.results if result.outcome == "fail"] == []
