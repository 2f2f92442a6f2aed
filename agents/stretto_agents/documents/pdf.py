"""The text layer of a PDF."""

import threading
from collections.abc import Iterator
from contextlib import closing

import pypdfium2  # type: ignore[import-untyped]

from stretto_agents.documents.model import Document, Piece, assemble

_PDFIUM = threading.Lock()  # PDFium must not be entered from two threads at once.
_SOFT_HYPHENS = dict.fromkeys([0x02, 0xFFFE])
_SHORT_LINE = 0.7


def read(data: bytes) -> Document:
    pieces: list[Piece] = []
    with _PDFIUM, closing(pypdfium2.PdfDocument(data)) as pdf:
        for number, page in enumerate(pdf, start=1):
            with closing(page), closing(page.get_textpage()) as layer:
                lines = layer.get_text_range().translate(_SOFT_HYPHENS).splitlines()
            pieces += (Piece(text, number) for text in _paragraphs(lines))
    return assemble(pieces, "page")


def _paragraphs(lines: list[str]) -> Iterator[str]:
    """A PDF marks no paragraphs, so take a line that stops short as the end of one."""
    widths = sorted(map(len, lines))
    start = 0
    for end, line in enumerate(lines, start=1):
        is_short = len(line) < _SHORT_LINE * widths[len(widths) * 4 // 5]
        if end == len(lines) or (is_short and not lines[end][:1].islower()):
            yield "\n".join(lines[start:end])
            start = end
