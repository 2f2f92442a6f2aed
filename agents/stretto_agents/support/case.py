"""A customer's case, and the routine that both specialists follow."""

import asyncio
import re
from collections.abc import Callable

from pydantic import BaseModel, Field

from stretto import Role, Task, TaskError
from stretto_agents.findings import Claim, Findings
from stretto_agents.support import book
from stretto_agents.support.book import Order, Refund

MAX_QUESTIONS = 3

_NUMBER = r"([A-Za-z]{0,4}-?\d[A-Za-z\d-]{0,34})"
# In a message a bare number may be a price or a year, so it needs a word that marks it.
_MARKED = re.compile(rf"(?:\border(?: +(?:number|no\.?|id))?(?: +is)?[ :#]*|#){_NUMBER}", re.I)


class Case(BaseModel):
    message: str = Field(min_length=1, max_length=4000)


class Decision(BaseModel):
    reply: str = Field(min_length=1, description="To the customer.")
    refund_cents: int = Field(ge=0, description="0 for no refund.")


class Resolution(Findings):
    refund: Refund | None
    needs_approval: bool


HOW_TO_DECIDE = """\
Look the order up first. Only a delivered or lost order can be refunded, once, and for no more than
was paid. You only propose a refund: never say that it has been paid. Reply briefly and kindly."""


async def resolve(
    role: Role[Decision], case: Case, task: Task, rules: Callable[[Order], Decision]
) -> Resolution:
    """Code finds the order and bounds the refund, so that no wording of a message can move more."""
    order: Order = await task.once("order", lambda: _identify(case, task))

    def look_up_order() -> Order:
        """The order that the customer means."""
        return order

    async def by_rules(use: Role.Tools) -> Decision:
        return rules(await use(look_up_order))

    def check(decision: Decision) -> None:
        if decision.refund_cents > (most := 0 if order.obstacle() else order.cents):
            raise ValueError(order.obstacle() or f"At most {most} cents can be refunded.")

    answer = await role.run(task, case, tools=[look_up_order], rules=by_rules, check=check)
    cents = answer.output.refund_cents
    facts = order.model_dump(exclude={"number", "version"})
    about = {"subject": f"order {order.number}", "source_tool": "look_up_order"}
    return Resolution(
        conclusion=answer.output.reply,
        claims=[Claim(predicate=name, value=value, **about) for name, value in facts.items()],
        gaps=list(answer.gaps),
        confidence="medium" if answer.gaps else "high",
        made_by=answer.made_by,
        refund=Refund(order=order.number, cents=cents, version=order.version) if cents else None,
        needs_approval=cents > book.Shop().threshold_cents,
    )


def full_refund(order: Order) -> Decision:
    if obstacle := order.obstacle():
        return Decision(reply=obstacle, refund_cents=0)
    offer = f"A refund of {book.dollars(order.cents)} is proposed for order {order.number}"
    return Decision(reply=f"{offer} ({order.item}).", refund_cents=order.cents)


async def _identify(case: Case, task: Task) -> Order:
    numbers, asked = set(_MARKED.findall(case.message)), 0
    while True:
        if len(numbers) != 1:
            question = "Which one order is this about?" if numbers else "What is your order number?"
        elif order := await asyncio.to_thread(book.find_order, number := numbers.pop()):
            return order
        else:
            question = f"There is no order {number}. What is your order number?"
        if (asked := asked + 1) > MAX_QUESTIONS:
            raise TaskError(f"No order was found after {MAX_QUESTIONS} questions.")
        answer = await task.ask(question)
        numbers = set(_MARKED.findall(answer) or re.findall(_NUMBER, answer))
