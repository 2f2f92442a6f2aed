"""The delivery specialist: says where an order is, and proposes a refund for a lost one."""

from stretto import Agent, Role, Task
from stretto_agents.support.book import Order
from stretto_agents.support.case import (
    HOW_TO_DECIDE,
    Case,
    Decision,
    Resolution,
    full_refund,
    resolve,
)

agent = Agent("delivery-specialist", description="Tells customers where their orders are.")

specialist = Role(
    "delivery-specialist",
    output=Decision,
    required=["look_up_order"],
    max_iters=3,
    prompt=f"""\
Tell a shop's customer how their order stands. Propose a refund only if its status is "lost".
{HOW_TO_DECIDE}""",
)


@agent.skill("delivery-support", examples=['{"message": "Where is order 1003?"}'])
async def answer(case: Case, task: Task) -> Resolution:
    """An order's status, and a proposed refund if it is lost. Asks for a missing order number."""
    return await resolve(specialist, case, task, _by_rules)


def _by_rules(order: Order) -> Decision:
    if order.status == "lost":
        return full_refund(order)
    reply = f"Order {order.number} ({order.item}) is {order.status}."
    return Decision(reply=reply, refund_cents=0)
