"""Three teams find an hour to meet. Each knows only its own calendar."""

from pydantic import BaseModel

from stretto import Agent

chair = Agent("chair")
teams = Agent("calendars")

FREE_HOURS = {"design": [9, 11, 14, 16], "sales": [10, 11, 14, 16], "support": [9, 14, 15, 16]}


class Remark(BaseModel):
    speaker: str
    hour: int
    words: str
    agreed: bool


class Chat(BaseModel):
    first: int
    transcript: list[Remark]

    @property
    def hour(self) -> int:
        return self.transcript[-1].hour if self.transcript else self.first

    def yet_to_accept(self, hour: int) -> list[str]:
        content = {remark.speaker for remark in self.transcript if remark.hour == hour}
        return [team for team in FREE_HOURS if team not in content]


@chair.skill("pick-speaker")
def pick_speaker(chat: Chat) -> str:
    """A team that has not accepted the hour on the table."""
    return f"{chat.yet_to_accept(chat.hour)[0]}-calendar"


def seat(team: str, free: list[int]) -> None:
    @teams.skill(f"{team}-calendar")
    def speak(chat: Chat) -> Remark:
        """Accepts the hour on the table, or offers its next free one."""
        hour = next((hour for hour in free if hour >= chat.hour), free[0])
        words = f"{hour}:00 is fine." if hour == chat.hour else f"no. What about {hour}:00?"
        agreed = chat.yet_to_accept(hour) == [team]
        return Remark(speaker=team, hour=hour, words=words, agreed=agreed)


for team, free in FREE_HOURS.items():
    seat(team, free)
