"""Three desks of a shop. The customer is asked for an order number at most once."""

import re
from typing import Any

from pydantic import BaseModel

from stretto import Agent, Task

front = Agent("front-desk")
repairs = Agent("repair-desk")
returns = Agent("returns-desk")


class Case(BaseModel):
    complaint: str
    answers: list[dict[str, Any]]


class Turn(BaseModel):
    reply: str = ""
    hand_to: str | None = None


async def order_number(case: Case, task: Task) -> str:
    said = " ".join([case.complaint, *(str(each["answer"]) for each in case.answers)])
    found = re.search(r"\d{4,}", said)
    return found[0] if found else await task.ask("What is your order number?")


@front.skill("front-desk")
def front_desk(case: Case) -> Turn:
    """Chooses the first desk."""
    wants_money = "refund" in case.complaint.lower()
    return Turn(hand_to="returns-desk" if wants_money else "repair-desk")


@repairs.skill("repair-desk")
async def repair_desk(case: Case, task: Task) -> Turn:
    """Books a repair, unless the thing is beyond one."""
    order = await order_number(case, task)
    if re.search("shattered|melted|snapped", case.complaint):
        return Turn(hand_to="returns-desk")
    return Turn(reply=f"A repair is booked for order {order}.")


@returns.skill("returns-desk")
async def returns_desk(case: Case, task: Task) -> Turn:
    """Takes a thing back."""
    return Turn(reply=f"A return label for order {await order_number(case, task)} is on its way.")
