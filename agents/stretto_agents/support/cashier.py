"""The cashier: the one agent that moves money. It judges nothing, so it has no model."""

from asyncio import to_thread

from pydantic import BaseModel

from stretto import Agent, Task, TaskError
from stretto_agents.support import book
from stretto_agents.support.book import Order, OrderNumber, Payment, Refund

agent = Agent("support-cashier", description="Pays and reverses refunds in the order book.")


class Query(BaseModel):
    order: OrderNumber


class Paid(Payment):
    repeated: bool
    """Another run paid it."""


@agent.skill("refund-status", examples=['{"order": "1001"}'])
def status(query: Query) -> Order:
    """An order, with what has been refunded for it."""
    if not (order := book.find_order(query.order)):
        raise TaskError(f"There is no order {query.order}.", failure="contract")
    return order


@agent.skill("refund-payment", side_effects=True)
async def pay_small(refund: Refund, task: Task) -> Paid:
    """Pays a refund up to the threshold, once, unless the order has changed."""
    return await _pay(refund, task, "skill:refund-payment", book.Shop().threshold_cents)


@agent.skill("large-refund-payment", side_effects=True, approval=True)
async def pay_large(refund: Refund, task: Task) -> Paid:
    """Pays a refund that a person has approved, once, unless the order has changed."""
    return await _pay(refund, task, "skill:large-refund-payment", None)


@agent.skill("refund-reversal", scope="skill:refund-reversal", side_effects=True)
async def reverse(paid: Paid, task: Task) -> str:
    """Takes a refund back. It is safe to repeat."""
    if paid.repeated:
        return f"The refund for order {paid.order} stands: another run paid it."

    async def is_reversed(key: str) -> bool:
        return await to_thread(book.find_payment, key) is None

    deed = await task.act(
        "reversal",
        paid.id,
        paid,
        scope="skill:refund-reversal",
        perform=lambda key: to_thread(book.reverse, key),
        verify=is_reversed,
    )
    return f"The refund for order {paid.order} {'was already' if deed.repeated else 'is'} reversed."


async def _pay(refund: Refund, task: Task, scope: str, most: int | None) -> Paid:
    def risk() -> str | None:
        if most is not None and refund.cents > most:
            return f"Over {book.dollars(most)} it needs large-refund-payment, and an approval."
        return book.objection_to(refund)

    async def evidence(key: str) -> Payment | None:
        return await to_thread(book.find_payment, key)

    payment_id: str = await task.once("id", lambda: to_thread(book.refund_id, refund.order))
    deed = await task.act(
        "refund",
        payment_id,
        {"order": refund.order, "cents": refund.cents},
        scope=scope,
        risk=lambda: to_thread(risk),
        perform=lambda key: to_thread(book.pay, refund, key),
        verify=evidence,
    )
    return Paid(repeated=deed.repeated, **deed.evidence.model_dump())
