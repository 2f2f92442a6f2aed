"""Puts text from a source, a person or a model into Markdown, where it stays text."""

import regex

_MARKUP = regex.compile(
    r"[\\`*\[\]<>&|~#$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)"
    r"|^[-+=](?!\d)|(?<=^\d+)[.)](?!\d)"
)


def escaped(text: str) -> str:
    """On one line, for a paragraph, a heading, a list item or a table cell."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def fenced(text: str) -> str:
    """Exactly as it stands, as a block."""
    fence = "`" * (1 + max(map(len, ["``", *regex.findall("`+", text)])))
    return f"{fence}text\n{text}\n{fence}"
