"""Reads Markdown, text, reStructuredText, HTML, PDF and DOCX files as located blocks of text."""

import logging
from collections.abc import Callable
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Protocol

from stretto_agents.documents.model import Block, Document, Unreadable

__all__ = ["Block", "Document", "Source", "Unreadable", "read_document"]

MAX_FILE_BYTES = 50_000_000

# Readers are imported on first use, since each brings a format library.
_READERS = {
    **dict.fromkeys(["", ".md", ".markdown", ".mdx", ".rst", ".text", ".txt"], "plain"),
    **dict.fromkeys([".htm", ".html", ".xhtml"], "html"),
    ".pdf": "pdf",
    ".docx": "word",
}

logger = logging.getLogger(__name__)


class Source(Protocol):
    """A file of a task: `name` is its relative path, and `path` a copy named by its digest."""

    @property
    def name(self) -> str: ...

    @property
    def path(self) -> Path: ...


def read_document(source: Source) -> Document:
    """Read a file in the format that its name gives, or raise `Unreadable` with the reason."""
    reader = _READERS.get(PurePosixPath(source.name).suffix.lower())
    if reader is None:
        raise Unreadable("not Markdown, text, reStructuredText, HTML, PDF or DOCX")
    if source.path.stat().st_size > MAX_FILE_BYTES:
        raise Unreadable(f"larger than {MAX_FILE_BYTES // 1_000_000} MB")
    read: Callable[[bytes], Document] = import_module(f"{__name__}.{reader}").read
    data = source.path.read_bytes()
    try:
        document = read(data)
    except Unreadable:
        raise
    except Exception as error:
        # Parsers fail in many ways on damaged files, and one file must not cost the others.
        logger.info("Could not parse %r: %r", source.name, error)
        raise Unreadable("damaged, protected by a password, or not what its name says") from error
    if not document.blocks:
        raise Unreadable("no text found (a scan needs OCR first)")
    return document
