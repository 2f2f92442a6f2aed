"""A hotel and a cashier. Files in the home stand in for their outside systems."""

import os
from pathlib import Path

from pydantic import BaseModel, Field

from stretto import Agent, Task

hotel = Agent("hotel")
cashier = Agent("cashier")

DOLLARS_A_NIGHT = 120
CARD_LIMIT = 5000


class Stay(BaseModel):
    booking: str = Field(pattern=r"^\w{1,20}$")
    nights: int


class Bill(BaseModel):
    booking: str = Field(pattern=r"^\w{1,20}$")
    dollars: int = Field(gt=0)


def book(name: str) -> Path:
    folder = Path(os.environ.get("STRETTO_HOME", ".stretto"), "example-books", name)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@hotel.skill("hold-room", side_effects=True)
def hold_room(stay: Stay) -> Bill:
    """Holds a room, and says what it costs."""
    (book("rooms") / stay.booking).write_text(str(stay.nights))
    return Bill(booking=stay.booking, dollars=stay.nights * DOLLARS_A_NIGHT)


@hotel.skill("release-room")
def release_room(booking: str) -> str:
    """Gives a room back."""
    for room in book("rooms").iterdir():
        if room.name == booking:
            room.unlink()
    return f"The room for {booking} is free again."


@cashier.skill("charge-card", side_effects=True)
async def charge_card(bill: Bill, task: Task) -> str:
    """Charges for a booking once, however often it is asked to."""
    charge = book("charges") / bill.booking
    deed = await task.act(
        "charge",
        bill.booking,
        bill,
        scope="skill:charge-card",
        risk=lambda: "That is over the card's limit." if bill.dollars > CARD_LIMIT else None,
        perform=lambda _: charge.write_text(f"${bill.dollars}"),
        verify=lambda _: charge.read_text() if charge.exists() else None,
    )
    return f"{deed.evidence} {'was already' if deed.repeated else 'is'} paid for {bill.booking}."
