"""A fictional repository, made as a sample for the code-change team. It has a bug."""


def split_bill(cents: int, people: int) -> list[int]:
    """What each person pays."""
    return [cents // people] * people
