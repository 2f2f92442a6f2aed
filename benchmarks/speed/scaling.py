"""How cost grows with the items of a loop, and with the registry."""

import tempfile
import time
import timeit

import psutil

from stretto import Agent
from stretto_cards import read_card
from stretto_coordinator.deciding.effects import Find
from stretto_coordinator.registry.directory import Directory, Listing
from tests.support.mesh import own_mesh
from tests.support.stubs import card_document

LOOP = """
    inputs: {items: array}
    steps: {each: {skill: echo, for_each: "${{ inputs.items }}", text: "${{ item }}"}}
"""

echo = Agent("echo", description="Repeats its text.")


@echo.skill("echo")
async def repeat(text: str) -> str:
    """Repeats."""
    return text


async def loop_cost(items):
    """Wall seconds, the coordinator's CPU seconds, and the megabytes that it grew by."""
    with tempfile.TemporaryDirectory() as home:
        async with own_mesh(home) as mesh:
            await mesh.add(echo)
            await mesh.run(LOOP, {"items": list(range(20))})
            process = psutil.Process(mesh.coordinator.process.pid)
            began, cpu, memory = (
                time.monotonic(),
                sum(process.cpu_times()[:2]),
                process.memory_info().rss,
            )
            run = await mesh.run(LOOP, {"items": list(range(items))})
            while not run["settled"]:
                run = await mesh.wait(run)
            assert (run["state"], len(run["output"])) == ("succeeded", items)
            grown = (process.memory_info().rss - memory) / 1e6
            return time.monotonic() - began, sum(process.cpu_times()[:2]) - cpu, grown


def choice_cost(agents):
    """Microseconds to choose among this many agents that all offer the skill."""
    directory = Directory(capacity=256)
    cards = (
        read_card(card_document("http://127.0.0.1:1", name=str(n))).card for n in range(agents)
    )
    directory.replace(Listing(card.name, card, "t/s") for card in cards)
    find = Find(step="a", attempts=0, skill="work")
    return min(timeit.repeat(lambda: directory.choose(find), number=200, repeat=5)) / 200 * 1e6
