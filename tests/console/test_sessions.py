"""Signing in by link, and what a session's cookie does and does not admit."""

from datetime import timedelta

import httpx
import pytest

from stretto_coordinator.console.links import console_link
from stretto_coordinator.settings import CoordinatorSettings
from tests.support.browser import sign_in_link

OWN_PAGE = {"X-Stretto-Console": "1"}


@pytest.fixture
async def browser(mesh):
    async with httpx.AsyncClient(base_url=mesh.url, verify=False) as client:
        await client.get(sign_in_link(mesh))
        yield client


async def test_a_link_sets_a_cookie_that_scripts_and_other_sites_cannot_use(mesh, browser):
    reply = await browser.get(link := sign_in_link(mesh))
    assert {"HttpOnly", "SameSite=strict"} <= set(reply.headers["set-cookie"].split("; "))
    (token,) = browser.cookies.values()
    assert token not in link + reply.headers["location"] + mesh.coordinator.log.read_text()
    session = (await browser.get("/v1/console/session", headers=OWN_PAGE)).json()
    assert (session["subject"], session["tenant"]) == ("local", "default")


async def test_a_link_that_is_old_altered_or_from_another_home_signs_nobody_in(mesh, tmp_path):
    for link in (
        sign_in_link(mesh, lifetime=timedelta(seconds=-1)),
        sign_in_link(mesh).replace("expires=", "expires=9"),
        console_link(CoordinatorSettings(home=tmp_path), mesh.url),
        f"{mesh.url}/console/enter",
        f"{mesh.url}/console/callback?code=c&state=",
    ):
        reply = await mesh.http.get(link)
        assert "refused=" in reply.headers["location"] and not reply.cookies, link


def test_no_link_is_made_in_production(tmp_path, monkeypatch):
    with_oidc = CoordinatorSettings(home=tmp_path, oidc_issuer="https://id.example.com")
    assert console_link(with_oidc, "https://mesh.example.com") == "https://mesh.example.com/"
    monkeypatch.setenv("STRETTO_TRUST_HOME_ISSUER", "false")
    assert "?" not in console_link(CoordinatorSettings(home=tmp_path), "https://mesh.example.com")


@pytest.mark.parametrize("headers", [{}, OWN_PAGE | {"Sec-Fetch-Site": "same-site"}])
async def test_a_request_that_another_site_could_cause_changes_nothing(mesh, browser, headers):
    run = await mesh.run("steps: {a: {approve: {}}}")
    path = f"/v1/runs/{run['id']}/approve"
    assert (await browser.post(path, headers=headers)).status_code == 401
    assert (await browser.post("/console/sign-out", headers=headers)).status_code == 403
    assert (await mesh.get(run))["state"] == "waiting"
    assert (await browser.post(path, headers=OWN_PAGE)).status_code == 200


async def test_a_session_has_its_tokens_scopes_and_tenant(mesh, browser):
    run = await mesh.run("steps: {a: {ask: {text: Why}}}")
    (name,) = browser.cookies
    for token, status in (
        (mesh.token(tenant="neighbour"), 404),
        (mesh.token(scopes=frozenset({"runs:read"})), 403),
        (mesh.token(audience="http://127.0.0.1:1"), 401),
        (mesh.token(), 200),
    ):
        headers = OWN_PAGE | {"Cookie": f"{name}={token}"}
        reply = await browser.post(f"/v1/runs/{run['id']}/cancel", headers=headers)
        assert reply.status_code == status


async def test_after_signing_out_only_the_static_files_are_served(browser):
    await browser.post("/console/sign-out", headers=OWN_PAGE)
    assert (await browser.get("/v1/console/session", headers=OWN_PAGE)).status_code == 401
    assert (await browser.post("/v1/console/markdown", headers=OWN_PAGE)).status_code == 401
    policy = (await browser.get("/")).headers["content-security-policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    assert (await browser.get("/console/static/main.js")).status_code == 200
    for name in ("%2e%2e/routes.py", "nothing.js", "a%00.js"):
        assert (await browser.get(f"/console/static/{name}")).status_code == 404
