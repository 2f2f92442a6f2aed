"""Sends a question to the specialist that can answer it."""

import re
from datetime import date

from stretto import Agent, TaskError

receptionist = Agent("receptionist")
surveyor = Agent("surveyor")
almanac = Agent("almanac")

MILES = re.compile(r"(\d+(?:\.\d+)?) miles?")
DATE = re.compile(r"\d{4}-\d\d-\d\d")


@receptionist.skill("choose-specialist")
def choose_specialist(question: str) -> str:
    """The id of the skill that fits a question."""
    if MILES.search(question):
        return "convert-miles"
    if DATE.search(question):
        return "name-weekday"
    raise TaskError("Ask about a distance in miles, or a date like 2030-01-31.")


@surveyor.skill("convert-miles")
def convert_miles(question: str) -> str:
    """Miles in kilometres."""
    return " ".join(f"{n} miles is {float(n) * 1.609344:.1f} km." for n in MILES.findall(question))


@almanac.skill("name-weekday")
def name_weekday(question: str) -> str:
    """The weekday of a date."""
    return " ".join(f"{day} is a {date.fromisoformat(day):%A}." for day in DATE.findall(question))
