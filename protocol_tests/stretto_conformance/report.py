"""What the checks found, for programs and for CI."""

import re
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Literal
from xml.etree import ElementTree

from stretto_conformance.check import Level
from stretto_conformance.target import Json

Outcome = Literal["pass", "fail", "skip"]

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


@dataclass(frozen=True, slots=True)
class Result:
    id: str
    level: Level
    section: str
    outcome: Outcome
    detail: str
    rule: str
    request: str | None = None
    reply: str | None = None

    @property
    def explanation(self) -> str:
        section = f" (§{self.section})" if self.section else ""
        lines = [self.detail, f"To mend it{section}: {self.rule}"]
        if self.request:
            lines += [f"Request: {self.request}", f"Reply: {self.reply}"]
        return "\n".join(lines)


@dataclass(frozen=True, slots=True)
class Report:
    url: str
    results: tuple[Result, ...]
    readiness: tuple[Result, ...]
    """For a mesh. The specification asks for none of it."""
    unchecked: tuple[str, ...] = ()
    """Interfaces on the card that were not called, with the reason."""
    left_running: tuple[str, ...] = ()

    @property
    def conforms(self) -> bool:
        return not any(r.level == "MUST" and r.outcome == "fail" for r in self.results)

    @property
    def counts(self) -> dict[str, int]:
        counted = Counter[str](result.outcome for result in self.results)
        return {outcome: counted[outcome] for outcome in ("pass", "fail", "skip")}

    def __getitem__(self, check_id: str) -> Result:
        return {result.id: result for result in (*self.results, *self.readiness)}[check_id]

    def json(self) -> Json:
        return {"conforms": self.conforms, "counts": self.counts} | asdict(self)

    def junit(self) -> bytes:
        root = ElementTree.Element("testsuites")
        for name, results in (("conformance", self.results), ("readiness", self.readiness)):
            counted = Counter(result.outcome for result in results)
            totals = {
                "tests": len(results),
                "failures": counted["fail"],
                "skipped": counted["skip"],
            }
            suite = _add(root, "testsuite", name=name, errors=0, **totals)
            for result in results:
                case = _add(suite, "testcase", name=result.id, classname=f"a2a.{result.level}")
                if result.outcome == "skip":
                    _add(case, "skipped", message=result.detail)
                elif result.outcome == "fail":
                    failure = _add(case, "failure", message=result.detail, type=result.level)
                    failure.text = _NOT_XML.sub("?", result.explanation)
        ElementTree.indent(root)
        return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True))


def _add(parent: ElementTree.Element, tag: str, **fields: object) -> ElementTree.Element:
    texts = {name: _NOT_XML.sub("?", str(value)) for name, value in fields.items()}
    return ElementTree.SubElement(parent, tag, texts)
