"""A decorating firm: a head office, and the trades of the team that prices a room."""

from pydantic import BaseModel

from stretto import Agent

office = Agent("head-office")
trades = Agent("trades")

HEIGHT = 2.5


class Room(BaseModel):
    width: float
    length: float


class Estimate(BaseModel):
    dollars: int


class Estimates(BaseModel):
    estimates: list[Estimate]


@trades.skill("price-floor")
def price_floor(room: Room) -> Estimate:
    """Flooring, at $30 a square metre."""
    return Estimate(dollars=round(30 * room.width * room.length))


@trades.skill("price-walls")
def price_walls(room: Room) -> Estimate:
    """Painting, at $8 a square metre."""
    return Estimate(dollars=round(8 * 2 * (room.width + room.length) * HEIGHT))


@office.skill("write-offer")
def write_offer(job: Estimates) -> str:
    """The rooms and their total."""
    prices = [estimate.dollars for estimate in job.estimates]
    return f"{' + '.join(f'${price}' for price in prices)} = ${sum(prices)}"
