"""Peers with no director: the shop posts an event, and the buyer calls the wholesaler itself."""

from pydantic import BaseModel

from stretto import Agent, Task, TaskError

shop = Agent("shop")
buyer = Agent("stock-buyer")
wholesaler = Agent("wholesaler")

FULL_SHELF = 10
LOW = 3
CENTS = {"tea": 250, "coffee": 400}


class Lot(BaseModel):
    item: str
    count: int


class Quote(BaseModel):
    cents: int


@shop.skill("sell-item")
async def sell_item(sold: Lot, task: Task) -> str:
    """Sells from a full shelf."""
    if (left := FULL_SHELF - sold.count) < 0:
        raise TaskError(f"The shelf holds only {FULL_SHELF}.")
    if left <= LOW:
        await task.emit("stock.low", Lot(item=sold.item, count=left))
    return f"Sold {sold.count} {sold.item}; {left} left."


@buyer.skill("order-stock")
async def order_stock(left: Lot, task: Task) -> str:
    """Fills the shelf again."""
    wanted = Lot(item=left.item, count=FULL_SHELF - left.count)
    quote = await task.call("quote-wholesale", data=wanted, expects=Quote)
    return f"Ordered {wanted.count} {wanted.item} for ${quote.cents / 100:.2f}."


@wholesaler.skill("quote-wholesale")
def quote_wholesale(lot: Lot) -> Quote:
    """The price of a lot."""
    return Quote(cents=CENTS[lot.item] * lot.count)
