"""Turns meeting notes into a list for each person."""

import re
from collections import defaultdict

from pydantic import BaseModel

from stretto import Agent

reader = Agent("note-reader")
organizer = Agent("organizer")


class Promises(BaseModel):
    promises: list[tuple[str, str]]


@reader.skill("find-tasks")
def find_tasks(notes: str) -> Promises:
    """Who said that they will do what."""
    return Promises(promises=re.findall(r"(\w+) will ([^.]+)", notes))


@organizer.skill("group-tasks")
def group_tasks(found: Promises) -> str:
    """One line for each person."""
    by_person = defaultdict(list)
    for person, work in found.promises:
        by_person[person].append(work)
    lines = (f"{person}: {', '.join(work)}" for person, work in sorted(by_person.items()))
    return "\n".join(lines) or "Nobody promised anything."
