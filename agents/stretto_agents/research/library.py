"""A set of sources, read and indexed once however many tasks search it."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import tantivy
from tantivy import Occur, Query

from stretto_agents.documents import Block, Document, Source, Unreadable, read_document
from stretto_agents.research.language import analyzer, sentences, spaced

MAX_LIBRARY_CHARS = 100_000_000
MAX_BLOCK_CHARS = 2_000
MAX_NAMES_PER_GAP = 50
CACHED_LIBRARIES = 2
_WRITER_BYTES = 64_000_000


class Entry(NamedTuple):
    """One indexed block."""

    source: str
    document: Document
    position: int

    @property
    def block(self) -> Block:
        return self.document.blocks[self.position]

    @property
    def text(self) -> str:
        return self.document.text[self.block.start : self.block.end]

    @property
    def opens_section(self) -> bool:
        earlier = self.document.blocks[self.position - 1]
        return self.position == 0 or earlier.headings != self.block.headings

    @property
    def context(self) -> str:
        """What the block is about without having to say so: its file and its headings."""
        return " ".join([PurePosixPath(self.source).stem, *self.block.headings])


class Library:
    """A BM25 index of the sources' blocks. `gaps` names the files that it could not take in."""

    def __init__(self, sources: Sequence[Source], language: str) -> None:
        self.language = language
        self.documents, self.gaps = _read_all(sources)
        self._entries = [
            Entry(name, document, position)
            for name, document in self.documents.items()
            for position in range(len(document.blocks))
        ]
        builder = tantivy.SchemaBuilder()
        builder.add_text_field("text", tokenizer_name="stems", index_option="freq")
        builder.add_unsigned_field("entry", stored=True)
        self._schema = builder.build()
        index = tantivy.Index(self._schema)
        index.register_tokenizer("stems", analyzer(language))
        with index.writer(_WRITER_BYTES, num_threads=1) as writer:
            for number, entry in enumerate(self._entries):
                record = tantivy.Document()
                record.add_text("text", spaced(f"{entry.context}\n{entry.text}"))
                record.add_unsigned("entry", number)
                writer.add_document(record)
        index.reload()
        self._searcher = index.searcher()

    def __len__(self) -> int:
        return len(self._entries)

    def frequency(self, stem: str) -> int:
        """How many blocks have the stem."""
        return self._searcher.doc_freq("text", stem)

    def rank(
        self, terms: Iterable[tuple[Iterable[str], float]], limit: int
    ) -> list[tuple[float, Entry]]:
        """The best blocks and their scores, for terms that are each some stems and a boost."""
        query = Query.boolean_query(
            [(Occur.Should, Query.boost_query(self._any(stems), boost)) for stems, boost in terms]
        )
        return [
            (score, self._entries[self._searcher.doc(address)["entry"][0]])
            for score, address in self._searcher.search(query, limit, count=False).hits
        ]

    def _any(self, stems: Iterable[str]) -> Query:
        return Query.disjunction_max_query(
            [Query.term_query(self._schema, "text", stem, "freq") for stem in stems]
        )


_cache: OrderedDict[object, Library] = OrderedDict()
_building = threading.Lock()


def open_library(sources: Sequence[Source], language: str) -> Library:
    """The library of these files. Callers that arrive together wait for one build."""
    key = language, frozenset((source.name, source.path.name) for source in sources)
    with _building:
        if key not in _cache:
            if len(_cache) == CACHED_LIBRARIES:
                _cache.popitem(last=False)
            _cache[key] = Library(sources, language)
        _cache.move_to_end(key)
        return _cache[key]


def _read_all(sources: Sequence[Source]) -> tuple[dict[str, Document], list[str]]:
    documents: dict[str, Document] = {}
    unread: defaultdict[str, list[str]] = defaultdict(list)
    room = MAX_LIBRARY_CHARS
    for source in sorted(sources, key=lambda source: source.name):
        try:
            if source.name in documents:
                raise Unreadable("a second file of the same name")
            document = read_document(source)
            if len(document.text) > room:
                raise Unreadable(f"past the limit of {MAX_LIBRARY_CHARS:,} characters in all")
        except Unreadable as reason:
            unread[str(reason)].append(source.name)
        else:
            room -= len(document.text)
            documents[source.name] = Document(document.text, list(_cut(document)), document.unit)
    return documents, [_gap(reason, names) for reason, names in unread.items()]


def _cut(document: Document) -> Iterator[Block]:
    """The blocks, with long ones cut between sentences so that ranking stays local."""
    for block in document.blocks:
        if block.end - block.start > MAX_BLOCK_CHARS:
            origin = last_end = block.start
            for start, end in sentences(document.text[origin : block.end]):
                if origin + end - block.start > MAX_BLOCK_CHARS:
                    yield block._replace(end=last_end)
                    number = document.number_at(block, origin + start)
                    block = block._replace(start=origin + start, number=number)
                last_end = origin + end
        yield block


def _gap(reason: str, names: list[str]) -> str:
    more = len(names) - MAX_NAMES_PER_GAP
    listed = ", ".join(names[:MAX_NAMES_PER_GAP]) + (f" and {more} more" if more > 0 else "")
    return f"Could not read {listed}: {reason}."
