"""Reads a card's fields generously, and notes each liberty taken."""

import re
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Notes:
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    snake_case: list[str] = field(default_factory=list)
    string_booleans: list[str] = field(default_factory=list)

    def all_warnings(self) -> tuple[str, ...]:
        warnings = list(self.warnings)
        if keys := ", ".join(dict.fromkeys(self.snake_case)):
            warnings.append(f"Keys are spelled in snake_case, where A2A uses camelCase: {keys}.")
        if keys := ", ".join(dict.fromkeys(self.string_booleans)):
            warnings.append(f"Booleans are written as strings, and read by their word: {keys}.")
        return tuple(dict.fromkeys(warnings))


class Fields:
    """One JSON object. A null is an absent field, and so, with a warning, is a mistyped one."""

    def __init__(self, raw: dict[str, Any], notes: Notes, path: str = "") -> None:
        self.raw = raw
        self.notes = notes
        self.path = path

    def get(self, key: str) -> Any:
        value = self.raw.get(key)
        if value is None and (value := self.raw.get(_snake_case(key))) is not None:
            self.notes.snake_case.append(_snake_case(key))
        return value

    def has(self, key: str) -> bool:
        return self.get(key) is not None

    def text(self, key: str) -> str:
        return str(self._typed(key, str, "a string") or "")

    def flag(self, key: str) -> bool:
        value = self.get(key)
        if isinstance(value, str) and value.lower() in ("true", "false"):
            self.notes.string_booleans.append(key)
            return value.lower() == "true"
        return bool(self._typed(key, bool, "a boolean"))

    def texts(self, key: str) -> tuple[str, ...]:
        return tuple(item for _, item in self._items(key, str, "a string"))

    def child(self, key: str) -> "Fields":
        return Fields(self._typed(key, dict, "an object") or {}, self.notes, f"{self.path}{key}.")

    def children(self, key: str) -> list["Fields"]:
        return [
            Fields(item, self.notes, f"{self.path}{key}[{index}].")
            for index, item in self._items(key, dict, "an object")
        ]

    def _items(self, key: str, kind: type, name: str) -> list[tuple[int, Any]]:
        items = self._typed(key, list, "a list") or []
        kept = [(index, item) for index, item in enumerate(items) if isinstance(item, kind)]
        if len(kept) < len(items):
            self.notes.warnings.append(f"An item of `{self.path}{key}` is not {name}; ignored.")
        return kept

    def _typed(self, key: str, kind: type, name: str) -> Any:
        value = self.get(key)
        if value is None or isinstance(value, kind):
            return value
        self.notes.warnings.append(f"`{self.path}{key}` is not {name}; ignored.")
        return None


def _snake_case(key: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), key)
