"""Runs a bundled team through a real coordinator, with its agents served inside the test."""

import asyncio
import re
import shlex
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path

from stretto import Client
from stretto_agents.catalog import ROLES, WORKFLOWS
from stretto_cli.workflow_files import read_workflow
from tests.support.command import Stretto
from tests.support.kit import served
from tests.support.models import calls, offered

ROOT = Path(__file__).parents[2]


def agent_for(skill):
    return import_module(ROLES[skill].partition(":")[0]).agent


def isolate(monkeypatch, home):
    """The teams' own files go to `home`, and no model is set."""
    monkeypatch.setenv("STRETTO_HOME", str(home))
    monkeypatch.delenv("STRETTO_MODEL", raising=False)


class Team:
    def __init__(self, mesh, document, folder):
        self.mesh, self._document, self._folder = mesh, document, folder

    @classmethod
    async def of(cls, name, mesh, folder):
        file = read_workflow(WORKFLOWS[name])
        for agent in dict.fromkeys(map(agent_for, file.workflow.skills)):
            await mesh.add(agent)
        return cls(mesh, file.document, folder)

    async def run(self, *, user="local", workflow=None, **inputs):
        with Client(self.mesh.url, token=self.mesh.token(user)) as client:
            return await asyncio.to_thread(client.run, workflow or self._document, inputs)

    async def files(self, run):
        with Client(self.mesh.url, token=self.mesh.token()) as client:
            saved = await asyncio.to_thread(client.files, run["id"], self._folder / run["id"])
        return {path.name: path.read_bytes().decode() for path in saved}


@asynccontextmanager
async def alone(skill, home):
    """One role, as a peer whose caller may use every skill."""
    async with served(agent_for(skill), home) as peer:
        yield peer.acting_as("u1", scopes=frozenset({"skill:*"}))


def playing(answers):
    """A model that calls each tool without arguments, then gives the answer for its prompt.

    `answers` maps the first words of a prompt to a list, whose last answer is repeated.
    """

    def reply(body):
        prompt, tools = body["messages"][0]["content"], offered(body)
        made = [call for message in body["messages"] for call in message.get("tool_calls", [])]
        done = {"final_result", *(call["function"]["name"] for call in made)}
        for tool in body.get("tools", []):
            function = tool["function"]
            if function["name"] not in done and not function["parameters"].get("required"):
                return calls(function["name"])
        (own,) = [own for start, own in answers.items() if prompt.startswith(start)]
        answer = own.pop(0) if len(own) > 1 else own[0]
        return calls("final_result", **answer) if "final_result" in tools else answer

    return reply


def follow_the_page(page, folder):
    """Runs the page's first block of commands, and gives each one's exit code and JSON."""
    (folder / "examples").symlink_to(ROOT / "examples")
    stretto, run, ends = Stretto(folder), None, []
    text = (ROOT / "docs" / "teams" / page).read_text("utf-8")
    for line in re.search(r"```\n(.*?)```", text, re.DOTALL)[1].replace("\\\n", "").splitlines():
        words = [run if word == "RUN" else word for word in shlex.split(line)[1:]]
        ends.append(ended := stretto(*words, "--json"))
        run = ended.json["id"] if words[0] == "run" else run
    return ends
