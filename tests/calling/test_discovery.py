import pytest

from stretto.calling.discovery import CardUnavailable, fetch_card
from tests.support.stubs import (
    BEARER,
    CARD_PATH,
    Http,
    card_document,
)

OLD_PATH = "/.well-known/agent.json"


async def test_both_well_known_paths_are_tried_and_named(mesh):
    stub = await mesh.stub()
    stub.on(CARD_PATH, Http(404))
    stub.on(OLD_PATH, Http(200, stub.document), Http(500))
    fetched = await fetch_card(mesh.network, stub.url + "/")
    assert (fetched.url, fetched.reading.card.base_url) == (stub.url + OLD_PATH, stub.url)
    with pytest.raises(CardUnavailable, match=r"card.json answered HTTP 404.*agent.json .* 500"):
        await fetch_card(mesh.network, stub.url)


async def test_a_card_is_revalidated_by_its_tag(mesh):
    stub = await mesh.stub()
    stub.on(
        CARD_PATH,
        Http(200, stub.document, {"etag": '"1"', "cache-control": "max-age=60"}),
        Http(304),
    )
    first = await fetch_card(mesh.network, stub.url)
    again = await fetch_card(mesh.network, first.url, etag=first.etag)
    assert (first.max_age, again.unchanged, stub.requests[1].headers["if-none-match"]) == (
        60,
        True,
        '"1"',
    )


async def test_a_card_that_is_too_large_or_not_json_is_refused_by_cause(mesh):
    stub = await mesh.stub()
    stub.on(CARD_PATH, Http(200, b"<html>"), Http(200, b" " * (2 << 20)))
    assert "not JSON" in (await fetch_card(mesh.network, stub.url)).reading.errors[0]
    with pytest.raises(CardUnavailable, match="too large"):
        await fetch_card(mesh.network, stub.url)


async def test_the_extended_card_is_read_only_with_credentials(mesh):
    stub = await mesh.stub(capabilities={"extendedAgentCard": True}, **BEARER)
    stub.on("GetExtendedAgentCard", card_document(stub.url, skill="private"), Http(403))
    readings = [
        (await fetch_card(mesh.network, stub.url, credentials=credentials)).reading
        for credentials in (None, mesh.credentials, mesh.credentials)
    ]
    assert [reading.card.skills[0].id for reading in readings] == ["work", "private", "work"]
    assert "403" in readings[2].warnings[-1]
