"""What a mesh gains from an agent, beyond what the specification asks."""

import jsonschema_rs

from stretto_conformance import vocabulary as a2a
from stretto_conformance.check import check
from stretto_conformance.reading import essence, objects
from stretto_conformance.session import Session, message, new_id
from stretto_conformance.shapes import expect_valid
from stretto_conformance.staging import ordinary, preparing, reaches, task_of, usual
from stretto_conformance.verdicts import Skipped, expect, require


@check("MESH", "")
async def mesh_deduplicates(s: Session) -> None:
    """Answer a repeated messageId with the first one's task. Otherwise a message that is sent
    again after a crash may do its work twice."""
    content, repeated = await ordinary(s), new_id()
    with preparing():
        first = task_of(await s.send(content, messageId=repeated))
    second = task_of(await s.send(content, messageId=repeated))
    expect(first["id"] == second["id"], "One messageId started two tasks.")


@check("MESH", "")
async def mesh_finds_again(s: Session) -> None:
    """Keep a task whose stream was dropped, by its id and under the client's contextId.
    Otherwise a coordinator cannot re-attach, and a step with side effects waits for a person."""
    await usual(s)
    context, method = new_id(), a2a.STREAM if s.card.offers("streaming") else a2a.SEND
    sent = message(await ordinary(s), contextId=context)
    task = task_of(await s.call(method, {"message": sent}))
    await reaches(s, await s.result(a2a.GET, id=task["id"]))
    listed = (await s.result(a2a.LIST, contextId=context)).get("tasks", ())
    expect(task["id"] in [entry["id"] for entry in listed], "Its context does not list the task.")


@check("MESH", "")
async def mesh_schemas(s: Session) -> None:
    """Make results fit the schemas on the card. Otherwise each step spends a correction on
    them, and then fails."""
    require(schemas := s.card.schemas, "The card declares no schemas.")
    task = await s.result(a2a.GET, id=(await usual(s))["id"])
    parts = [part for a in objects(task.get("artifacts")) for part in objects(a.get("parts"))]
    typed = [part for part in parts if "data" in part and essence(part.get("mediaType")) in schemas]
    require(typed, "No result was labelled with a declared media type.")
    for part in typed:
        schema = schemas[essence(part["mediaType"])]
        try:
            validator = jsonschema_rs.validator_for(schema, retriever=_never)
        except (ValueError, jsonschema_rs.ReferencingError):
            raise Skipped("The schema is invalid, or refers to something off the card.") from None
        expect_valid(validator, part["data"], f"a valid {part['mediaType']}")


def _never(uri: str) -> None:
    raise LookupError(f"{uri} is outside the card, and is not fetched.")
