"""Agents, clients and an issuer that are none of ours, each in its own environment."""

import asyncio
import json
import shutil
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from stretto import Agent, Task
from tests.support.bare_sdk import bare_agent
from tests.support.kit import served
from tests.support.mesh import own_mesh
from tests.support.servers import serving

pytestmark = [pytest.mark.services, pytest.mark.timeout(600)]
bindings = pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
HERE = Path(__file__).parent

cafe = Agent("cafe", description="Pours drinks.")


@cafe.skill("pour")
async def pour(drink: str, task: Task) -> str:
    """Pours a drink."""
    return f"{drink} with {await task.ask('How many sugars?')}"


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    folder = shutil.copytree(HERE / "node", tmp_path_factory.mktemp("interop") / "node")
    subprocess.run(["npm", "install", "--silent", "--no-audit"], cwd=folder, check=True)
    return lambda name: ["node", folder / f"{name}.js"]


@pytest.fixture(scope="session")
def v03(tmp_path_factory):
    python = (folder := tmp_path_factory.mktemp("v03")) / "bin" / "python"
    subprocess.run(["uv", "venv", "--quiet", "--no-project", folder], check=True)
    packages = ["a2a-sdk[http-server]>=0.3.20,<0.4", "uvicorn"]
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", python, *packages], check=True)
    return lambda name: [python, HERE / "v03" / f"{name}.py"]


@asynccontextmanager
async def first_line(*command):
    process = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
    try:
        yield (await process.stdout.readline()).decode().strip()
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


@bindings
async def test_one_workflow_crosses_four_sdks_with_questions_on_the_way(mesh, node, v03, binding):
    async def shout(text):
        return text.upper()

    async with (
        first_line(*node("agent"), binding) as painter,
        first_line(*v03("agent"), binding) as sizer,
        serving(bare_agent("shout", shout)) as shouter,
    ):
        await mesh.add(cafe)
        for url in (painter, sizer, shouter):
            await mesh.register(url)
        run = await mesh.run("""
            steps:
              kit: {skill: pour, text: tea}
              old: {skill: size, needs: kit, text: "${{ steps.kit.text }}"}
              node: {skill: paint, needs: old, text: "${{ steps.old.text }}"}
              bare: {skill: shout, needs: node, text: "${{ steps.node.text }}"}
        """)
        script = {"How many sugars?": "two", "Which size?": "large", "Which colour?": "green"}
        for question, answer in script.items():
            assert [each["text"] for each in run["questions"]] == [question], run["gaps"]
            run = await mesh.send(run, "answer", value=answer)
    assert run["output"] == "LARGE TEA WITH TWO IN GREEN", run["gaps"]
    assert [step["attempts"] for step in run["steps"].values()] == [1, 1, 1, 1]


@bindings
@pytest.mark.parametrize("sdk", ["node", "v03"])
async def test_their_clients_call_a_kit_agent(request, tmp_path, sdk, binding):
    client = request.getfixturevalue(sdk)("client")
    async with served(cafe, tmp_path) as peer:
        token = peer.issuer.mint(peer.caller, peer.url)
        async with first_line(*client, peer.url, token, binding) as said:
            assert json.loads(said) == ["How many sugars?", "tea with two"]


async def test_a_real_oidc_servers_tokens_are_accepted_also_after_a_rotation(tmp_path, node):
    async with (
        first_line(*node("issuer")) as issuer,
        own_mesh(tmp_path, trusted_issuers=json.dumps([{"issuer": issuer}])) as mesh,
    ):

        async def token(audience=mesh.url, scope="runs:read runs:write skill:pour"):
            form = {"grant_type": "client_credentials", "resource": audience, "scope": scope}
            reply = await mesh.http.post(f"{issuer}/token", data=form, auth=("analyst", "test"))
            return reply.raise_for_status().json()["access_token"]

        async def status(token):
            return (await mesh.request("GET", "/v1/runs", token=token)).status_code

        await mesh.add(cafe)
        run = await mesh.run("steps: {a: {skill: pour, text: tea}}", token=await token())
        assert (run["subject"], run["state"]) == ("analyst", "waiting")
        assert await mesh.call("GET", "/v1/runs") == []  # It is in the token's tenant.
        assert await status(await token(audience="http://127.0.0.1:1")) == 401
        assert await status(await token(scope="skill:pour")) == 403

        withdrawn = await token()
        await mesh.http.post(f"{issuer}/rotate")
        listed = await mesh.call("GET", "/v1/runs", token=await token())
        assert [each["id"] for each in listed] == [run["id"]]
        assert await status(withdrawn) == 401
