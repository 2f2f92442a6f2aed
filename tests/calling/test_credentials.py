import json
import logging
from urllib.parse import parse_qs

import pytest

from stretto.identity import Caller, Verifier
from stretto.reports import Completed
from stretto_cards import read_card
from tests.support.stubs import (
    BEARER,
    CARD_PATH,
    Http,
    Stream,
    message,
)

SEND = "SendStreamingMessage"
HI = Stream({"message": message("hi")})


def demanding(scheme, scopes=()):
    return {
        "securitySchemes": {"s": scheme},
        "securityRequirements": [{"schemes": {"s": {"list": list(scopes)}}}],
    }


def keep(mesh, secrets):
    (mesh.home / "secrets.yaml").write_text(json.dumps(secrets))
    mesh.configure(secrets_file=mesh.home / "secrets.yaml")


async def test_a_hop_gets_its_own_narrow_token_and_only_if_it_asks(mesh):
    scheme = {"httpAuthSecurityScheme": {"scheme": "Bearer"}}
    stub, open_stub = await mesh.stub(**demanding(scheme, ["read", "write"])), await mesh.stub()
    caller = Caller("ada", "acme", frozenset({"admin", "read", "skill:*"}), ("portal",))
    for each in (stub, open_stub):
        each.on(SEND, HI)
        await mesh.end(each, caller=caller)
    assert "authorization" not in open_stub.requests[0].headers
    token = stub.requests[0].headers["authorization"].split()[1]
    seen = await Verifier(mesh.settings).verify(token, [stub.url])
    assert (seen.subject, seen.tenant, seen.actors) == ("ada", "acme", ("portal", "coordinator"))
    assert seen.scopes == {"skill:work", "read"}


async def test_a_card_cannot_draw_a_credential_to_another_origin(mesh):
    a, b = await mesh.stub(), await mesh.stub(**BEARER)
    b.on(SEND, HI)
    card = read_card(b.document, source_url=a.url + CARD_PATH).card
    keep(mesh, {a.url: {"bearer": "for-a"}})
    end = await mesh.end(b, card=card)
    assert (a.url in end.message, b.url in end.message, b.requests) == (True, True, [])
    (mesh.home / "secrets.yaml").write_text(json.dumps({b.url: {"bearer": "now-for-b"}}))
    await mesh.end(b, card=card)
    assert b.requests[0].headers["authorization"] == "Bearer now-for-b"


async def test_a_card_from_https_gets_no_token_sent_in_clear(mesh):
    stub = await mesh.stub(**BEARER)
    reading = read_card(stub.document, source_url=stub.url.replace("http", "https") + CARD_PATH)
    assert any("downgrade" in warning for warning in reading.warnings)
    assert ((await mesh.end(stub, card=reading.card)).failure, stub.requests) == ("refused", [])


async def test_a_credential_does_not_follow_a_redirect(mesh):
    a, b = await mesh.stub(**BEARER), await mesh.stub()
    a.on(SEND, Http(307, headers={"location": b.url}))
    assert ((await mesh.end(a)).failure, b.requests) == ("refused", [])


@pytest.mark.parametrize("location", ["header", "query", "cookie"])
async def test_an_api_key_reaches_its_agent_and_no_log_or_message(mesh, caplog, location):
    caplog.set_level(logging.INFO)
    stub = await mesh.stub(
        **demanding({"apiKeySecurityScheme": {"name": "k", "location": location}})
    )
    stub.on(SEND, Http(403, b"s3cret is no good"))
    keep(mesh, {stub.url: {"api_key": "s3cret", "tenants": ["default"]}})
    end = await mesh.end(stub)
    await mesh.end(stub, caller=Caller("bob", "another"))
    [seen] = stub.requests
    places = {
        "header": seen.headers.get("k"),
        "query": seen.target,
        "cookie": seen.headers.get("cookie"),
    }
    assert "s3cret" in places[location]
    assert "s3cret" not in end.message + caplog.text


async def test_a_client_token_is_kept_and_renewed_when_refused(mesh):
    stub, server = await mesh.stub(**BEARER), await mesh.stub()
    server.on("/token", *(Http(200, {"access_token": name}) for name in ("one", "two")))
    stub.on(SEND, HI, Http(401), HI)
    keep(
        mesh,
        {
            stub.url: {
                "oauth": {
                    "token_url": server.url + "/token",
                    "client_id": "c",
                    "client_secret": "s",
                }
            }
        },
    )
    assert [await mesh.end(stub) for _ in range(2)] == [Completed(text="hi")] * 2
    assert [r.headers["authorization"][7:] for r in stub.requests] == ["one", "one", "two"]


async def test_hop_tokens_can_come_from_an_exchange(mesh):
    stub, server = await mesh.stub(**BEARER), await mesh.stub()
    server.on("/token", Http(500), Http(200, {"access_token": "traded"}))
    stub.on(SEND, HI)
    mesh.configure(exchange_url=server.url + "/token")
    assert (await mesh.end(stub)).outcome == "not_started"
    await mesh.end(stub)
    form = parse_qs(server.requests[1].body.decode())
    assert (form["audience"], form["scope"]) == ([stub.url], ["skill:work"])
    assert stub.requests[0].headers["authorization"] == "Bearer traded"


async def test_a_bad_secrets_file_is_refused_without_quoting_it(mesh):
    with pytest.raises(ValueError, match="bearer") as refused:
        keep(mesh, {"https://a.example.com": {"bearer": "s3cret with spaces"}})
    assert "s3cret" not in str(refused.value)
