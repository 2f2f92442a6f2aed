from collections import Counter

import pytest

from tests.simulation.agents import done
from tests.simulation.world import World


@pytest.fixture
def world():
    """`world.scripts[skill]` lists what each call of a skill does; the last entry repeats.
    Any other skill echoes its message."""
    calls = Counter()

    def script(message):
        scripts = world.scripts.get(message.skill) or [done(message.text, message.data)]
        chosen = scripts[min(calls[message.skill], len(scripts) - 1)]
        calls[message.skill] += 1
        return chosen(message) if callable(chosen) else chosen

    world = World(script)
    world.scripts, world.calls = {}, calls
    yield world
    world.close()
