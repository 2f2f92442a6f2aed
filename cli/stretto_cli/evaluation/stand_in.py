"""Takes the place of a role that a variant goes without."""

from typing import Any

from pydantic import RootModel

from stretto import Agent

SKILL = "eval-stand-in"

agent = Agent(SKILL, description="Stands in for an agent during an evaluation.")


class Data(RootModel[Any]):
    pass


@agent.skill(SKILL)
async def stand_in(data: Data) -> Data:
    """The data that it is given."""
    return data
