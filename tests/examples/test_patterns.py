"""The commands of docs/patterns.md give what it prints, also when the coordinator is killed."""

import asyncio
import json
import re
import runpy
import shlex
from collections import defaultdict
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pytest

from stretto import Agent
from tests.support.command import Stretto
from tests.support.mesh import own_mesh, workflow
from tests.support.servers import eventually

ROOT = Path(__file__).parents[2]


@dataclass
class Example:
    words: list[str]
    output: str

    @property
    def file(self):
        return ROOT / self.words[1]

    def values(self, flag):
        return [self.words[i + 1] for i, word in enumerate(self.words) if word == flag]

    def inputs(self):
        declared = workflow(self.file.read_text())["inputs"]
        pairs = (each.split("=", 1) for each in self.values("-i"))
        return {k: v if declared[k]["type"] == "string" else json.loads(v) for k, v in pairs}


_SHOWN = re.findall(r"\$ stretto (.*?)\n(.*?)\n```", (ROOT / "docs/patterns.md").read_text(), re.S)
EXAMPLES = {(e := Example(shlex.split(line), out)).file.parent.name: e for line, out in _SHOWN}


class Tally:
    """Notes each example's tasks, and can hold them all from the second on."""

    def __init__(self):
        self.tasks = defaultdict(set)
        self.gate = asyncio.Event()

    async def watch(self, example, run, task):
        self.tasks[example].add(task.id)
        if len(self.tasks[example]) > 1:
            await self.gate.wait()
        return await run(task)


async def bring(mesh, tally):
    """One server has the skills of all the examples' agents, since each server takes time."""
    everyone = Agent("examples")
    brought = [(name, ROOT / path) for name, e in EXAMPLES.items() for path in e.values("--with")]
    for name, path in brought:
        found = runpy.run_path(path).values() if path.suffix == ".py" else ()
        for agent in (each for each in found if isinstance(each, Agent)):
            for key, skill in agent._skills.items():
                everyone._skills[key] = replace(skill, run=partial(tally.watch, name, skill.run))
    await mesh.add(everyone, url=mesh.url)
    for _, path in brought:
        if path.suffix == ".yaml":
            await mesh.publish(path.read_text())


def start(mesh, name, **changes):
    example = EXAMPLES[name]
    return mesh.start(example.file.read_text(), example.inputs() | changes)


@asynccontextmanager
async def all_started(home, tally):
    """A mesh with every example's agents, and a run of each."""
    async with own_mesh(home) as mesh:
        await bring(mesh, tally)
        yield mesh, {name: await start(mesh, name) for name in EXAMPLES}


async def finish(mesh, runs, tally):
    ended = {name: await mesh.wait(run) for name, run in runs.items()}
    restocks = [await mesh.wait(run) for run in await mesh.call("GET", "/v1/runs?workflow=restock")]
    calls = {name: len(tasks) for name, tasks in tally.tasks.items()}
    return {"runs": ended, "restocks": [run["output"] for run in restocks], "calls": calls}


async def play_calmly(home):
    def rooms():
        return {room.name for room in home.glob("example-books/rooms/*")}

    (tally := Tally()).gate.set()
    async with all_started(home, tally) as (mesh, runs):
        seen = await finish(mesh, runs, tally)
        seen["again"] = await mesh.wait(await start(mesh, "approval"))
        asked = await mesh.wait(await start(mesh, "handoff", complaint="My kettle melted."))
        seen["handed"] = await mesh.send(asked, "answer", value="9001")
        seen["waiting"] = await mesh.wait(await start(mesh, "approval", booking="B18", nights=5))
        seen["held"] = rooms()
        seen["denied"] = await mesh.send(seen["waiting"], "deny")
        return seen | {"kept": rooms()}


async def play_with_a_kill(home):
    async with all_started(home, tally := Tally()) as (mesh, runs):
        await eventually(lambda: all(len(tally.tasks[n]) > 1 for n in EXAMPLES), seconds=60)
        await asyncio.to_thread(mesh.coordinator.kill)
        tally.gate.set()
        mesh.coordinator.start()
        await mesh.ready()
        return await finish(mesh, runs, tally)


def played(play, home):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STRETTO_HOME", str(home))
        return asyncio.run(play(home))


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    return played(play_calmly, tmp_path_factory.mktemp("calm"))


@pytest.fixture(scope="module")
def killed(tmp_path_factory):
    return played(play_with_a_kill, tmp_path_factory.mktemp("killed"))


def test_every_example_is_in_the_manual():
    assert set(EXAMPLES) == {path.parent.name for path in ROOT.glob("examples/*/workflow.yaml")}


@pytest.mark.services
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_survives_a_kill_with_no_call_repeated(seen, killed, name):
    run = killed["runs"][name]
    assert (run["state"], run["output"]) == ("succeeded", EXAMPLES[name].output), run
    assert (killed["calls"][name], killed["restocks"]) == (seen["calls"][name], seen["restocks"])


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_gives_what_the_manual_shows(seen, name):
    run = seen["runs"][name]
    assert (run["state"], run["output"]) == ("succeeded", EXAMPLES[name].output), run


def test_a_sale_triggers_one_restock(seen):
    assert seen["restocks"] == ["Ordered 8 tea for $20.00."]


def test_a_second_run_for_one_booking_charges_nothing(seen):
    assert seen["again"]["output"] == "$240 was already paid for B17."


def test_a_handoff_does_not_ask_again(seen):
    assert seen["handed"]["output"] == "A return label for order 9001 is on its way."


def test_a_denied_payment_gives_the_room_back(seen):
    assert [question["kind"] for question in seen["waiting"]["questions"]] == ["approval"]
    assert seen["denied"]["steps"]["hold"]["state"] == "compensated"
    assert (seen["held"], seen["kept"]) == ({"B17", "B18"}, {"B17"})


@pytest.mark.services
@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs_from_its_one_command(tmp_path, name):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    stretto = Stretto(tmp_path)
    ended = stretto(*EXAMPLES[name].words)
    assert ended.code == 0, ended.err
    assert EXAMPLES[name].output in ended.out
    if name == "event-driven":
        assert "Ordered 8 tea for $20.00." in ended.err
    if name == "approval":
        trail = stretto("audit", "cashier", "--key", "B17", "--json").json
        assert [entry["event"] for entry in trail] == ["intended", "performed", "verified"]
