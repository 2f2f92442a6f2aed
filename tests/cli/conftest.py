import pytest

from tests.support.command import Stretto

AGENTS = '''
import asyncio
from pathlib import Path

from stretto import Agent, Task, TaskError

desk = Agent("desk")


@desk.skill("greet")
async def greet(text: str, task: Task) -> str:
    """Asks whom to greet."""
    name = await task.ask("Whom? \\x1b[2J[bold]now[/]")
    await task.attach("card.txt", name.encode())
    return f"{text}, {name}"


@desk.skill("hold")
async def hold(text: str, task: Task) -> str:
    """Works until a file appears, and fails if it says so."""
    Path(f"{text}.began").touch()
    while not (gate := Path(f"{text}.go")).exists():
        await asyncio.sleep(0.05)
    if gate.read_text():
        raise TaskError(gate.read_text())
    return text
'''


def furnish(folder):
    stretto = Stretto(folder, STRETTO_DRAIN_SECONDS="0")
    stretto.write("desk.py", AGENTS)
    for skill in ("greet", "hold"):
        stretto.write(
            f"{skill}.yaml",
            f"name: {skill}-flow\ninputs:\n  text: string\nsteps:\n"
            f"  only:\n    skill: {skill}\n    text: ${{{{ inputs.text }}}}\n",
        )
    return stretto


@pytest.fixture
def stretto(tmp_path):
    return furnish(tmp_path)


@pytest.fixture(scope="module")
def mesh(tmp_path_factory):
    """A home with a running coordinator, and the desk agent registered."""
    stretto = furnish(tmp_path_factory.mktemp("mesh"))
    with (
        stretto.serving("coordinator", "--port", 0),
        stretto.serving("serve", "desk:desk", "--register"),
    ):
        yield stretto
