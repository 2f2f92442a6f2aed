"""Should a machine be bought or rented? Each side exposes a cost that the other left out."""

from pydantic import BaseModel

from stretto import Agent

buyer = Agent("buying-advocate")
renter = Agent("renting-advocate")
judge = Agent("debate-judge")


class Deal(BaseModel):
    monthly_rent: int
    price: int
    months: int


class Argument(BaseModel):
    cost: int
    rival_forgets: int


class Floor(BaseModel):
    deal: Deal
    rival: Argument | None

    @property
    def conceded(self) -> int:
        return self.rival.rival_forgets if self.rival else 0


class Closing(BaseModel):
    buy: Argument
    rent: Argument


@buyer.skill("argue-to-buy")
def argue_to_buy(floor: Floor) -> Argument:
    """The cost of buying. Renting also takes a month's rent as a fee."""
    return Argument(cost=floor.deal.price + floor.conceded, rival_forgets=floor.deal.monthly_rent)


@renter.skill("argue-to-rent")
def argue_to_rent(floor: Floor) -> Argument:
    """The cost of renting. Owning also takes 1% of the price each month in upkeep."""
    deal = floor.deal
    upkeep = deal.price * deal.months // 100
    return Argument(cost=deal.monthly_rent * deal.months + floor.conceded, rival_forgets=upkeep)


@judge.skill("judge-debate")
def judge_debate(closing: Closing) -> str:
    """Rules for the cheaper side, and shows both."""
    buy, rent = closing.buy.cost, closing.rent.cost
    return f"{'Buy' if buy < rent else 'Rent'}: buying costs {buy} and renting {rent}."
