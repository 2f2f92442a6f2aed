"""Each binding's own form, their agreement, and the choice of a version."""

import json

from stretto_conformance import vocabulary as a2a
from stretto_conformance.bindings import Reply
from stretto_conformance.check import check
from stretto_conformance.reading import objects
from stretto_conformance.session import Session, new_id
from stretto_conformance.staging import ended, preparing
from stretto_conformance.target import Json
from stretto_conformance.verdicts import expect, require


def _only(s: Session, binding: str) -> None:
    require(s.binding.name == binding, f"It is for {binding}.")


async def _post(s: Session, body: str) -> Reply:
    with preparing():
        await s.call(a2a.GET, {"id": new_id()})  # Skips here if the token is not taken.
    exchange = await s.wire.fetch("POST", s.binding.url, s.headers(), body)
    return s.binding.reply(exchange, exchange.body)


async def _missing_task(s: Session, version: str | None = "1.0") -> Reply:
    return await s.call(a2a.GET, {"id": new_id()}, {"A2A-Version": version})


@check("MUST", "5.2, 8.3.1", "reads")
async def binding_answers(s: Session) -> None:
    """Speak each binding at the URL that the card gives for it."""
    reply = await _missing_task(s)
    spoken = reply.error or (reply.error is None and isinstance(reply.result, dict))
    expect(spoken, f"GetTask gave HTTP {reply.exchange.status}, and no {s.binding.name} reply.")
    expect(not reply.refuses_with(a2a.BAD_VERSION), "The version on the card is refused.")


@check("MUST", "9.3, 9.5", "reads")
async def rpc_envelope(s: Session) -> None:
    """Answer with `"jsonrpc": "2.0"` and the request's own id."""
    _only(s, a2a.JSONRPC)
    for call_id in (7, "seven"):
        call = {"jsonrpc": "2.0", "id": call_id, "method": a2a.GET, "params": {"id": new_id()}}
        exchange = (await _post(s, json.dumps(call))).exchange
        reply = exchange.parse(exchange.body)
        expect(reply.get("jsonrpc") == "2.0", "The reply is not marked as JSON-RPC 2.0.")
        expect(reply.get("id") == call_id, f"The id {call_id!r} came back as {reply.get('id')!r}.")


@check("MUST", "9.5", "reads")
async def rpc_errors(s: Session) -> None:
    """Answer bad JSON with -32700, a bad request with -32600 and an unknown method with -32601."""
    _only(s, a2a.JSONRPC)
    for what, body, error in (
        ("Broken JSON", '{"jsonrpc": ', a2a.UNPARSABLE),
        ("A request with no method", '{"jsonrpc":"2.0","id":1,"params":{}}', a2a.INVALID_REQUEST),
        ("An unknown method", '{"jsonrpc":"2.0","id":1,"method":"No","params":{}}', a2a.NO_METHOD),
    ):
        (await _post(s, body)).expect_error(error, what)


@check("SHOULD", "11.1", "reads")
async def rest_media_type(s: Session) -> None:
    """Label HTTP+JSON replies as application/a2a+json."""
    _only(s, a2a.REST)
    labelled = (await s.call(a2a.LIST, {"pageSize": 1, "contextId": new_id()})).exchange.media_type
    expect(labelled == "application/a2a+json", f"The reply is labelled {labelled}.")


@check("MUST", "3.6.2", "reads")
async def version_unsupported(s: Session) -> None:
    """Refuse an A2A-Version that you do not speak with VersionNotSupportedError."""
    (await _missing_task(s, "99.0")).expect_error(a2a.BAD_VERSION, "Version 99.0")


@check("MUST", "3.6.2", "reads")
async def version_absent(s: Session) -> None:
    """Take a request with no A2A-Version for 0.3: serve it as that, or refuse the version."""
    legacy = [i for i in s.card.interfaces("0.3") if s.target.within(i.get("url")) == s.binding.url]
    if s.binding.name not in [interface.get("protocolBinding") for interface in legacy]:
        (await _missing_task(s, None)).expect_error(a2a.BAD_VERSION, "A request with no version")
        return
    require(s.binding.name == a2a.JSONRPC, "Its 0.3 routes are not called.")
    reply = await s.call("tasks/get", {"id": new_id()}, {"A2A-Version": None})
    reply.expect_error(a2a.NOT_FOUND, "0.3's tasks/get of an unknown task")


@check("MUST", "3.6", "reads")
async def version_patch(s: Session) -> None:
    """Match A2A-Version by Major.Minor alone."""
    reply = await _missing_task(s, "1.0.99")
    expect(not reply.refuses_with(a2a.BAD_VERSION), "Version 1.0.99 is refused.")


@check("MUST", "5.1")
async def bindings_agree(s: Session) -> None:
    """Show a task in the same way over every binding."""
    require(s.siblings, "The card has one binding to check.")
    task_id = (await ended(s))["id"]
    here = _gist(await s.result(a2a.GET, id=task_id))
    for other in s.siblings:
        reply = await other.call(a2a.GET, {"id": task_id})
        there = _gist(reply.value(f"GetTask over {other.binding.name}"))
        for field in here:
            finding = f"The task's {field} differs over {other.binding.name}."
            expect(here[field] == there[field], finding, reply.exchange)


def _gist(task: Json) -> Json:
    return {
        "contextId": task.get("contextId"),
        "state": a2a.state(task),
        "list of artifacts": [
            # A URL may be signed anew for each reply.
            (a.get("artifactId"), [(p.get("text"), p.get("data")) for p in objects(a.get("parts"))])
            for a in objects(task.get("artifacts"))
        ],
    }
