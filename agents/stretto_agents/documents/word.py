"""The body of a DOCX file, with its tables, as it reads with tracked changes accepted."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml.ns import qn

from stretto_agents.documents.model import Document, Piece, Unreadable, assemble

MAX_UNPACKED_BYTES = 100_000_000

_PARAGRAPH, _ROW, _TEXT = qn("w:p"), qn("w:tr"), qn("w:t")
_MARKS = {_PARAGRAPH: " ", qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:noBreakHyphen"): "-"}


def read(data: bytes) -> Document:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise Unreadable(f"unpacks to more than {MAX_UNPACKED_BYTES // 1_000_000} MB")
    return assemble(_pieces(data), "paragraph")


def _pieces(data: bytes) -> Iterator[Piece]:
    document = docx.Document(io.BytesIO(data))
    levels = {
        style.style_id: int(heading[1] or 0) + 1
        for style in document.styles
        if (heading := re.fullmatch(r"Heading (\d)|Title", style.name or ""))
    }
    for number, element in enumerate(_outermost(document.element.body), start=1):
        text = "".join(
            (node.text or "") if node.tag == _TEXT else _MARKS[node.tag]
            for node in element.iter(_TEXT, *_MARKS)
        )
        yield Piece(text, number, levels.get(element.style, 0) if element.tag == _PARAGRAPH else 0)


def _outermost(parent: Any) -> Iterator[Any]:
    """Paragraphs and table rows, through whatever wraps them."""
    for child in parent:
        if child.tag in (_PARAGRAPH, _ROW):
            yield child
        else:
            yield from _outermost(child)
