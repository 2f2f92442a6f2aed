"""Runs the checks: one after another on each binding, and the bindings side by side."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress

import httpx

from stretto_conformance.bindings import Binding
from stretto_conformance.check import Check
from stretto_conformance.checks import CHECKS
from stretto_conformance.checks.bindings import binding_answers
from stretto_conformance.checks.cards import card_served
from stretto_conformance.exchanges import Wire
from stretto_conformance.reading import Card, mapping
from stretto_conformance.report import Report, Result
from stretto_conformance.session import Session
from stretto_conformance.target import Target
from stretto_conformance.verdicts import Failed, Skipped
from stretto_conformance.vocabulary import JSONRPC, REST

MAX_TIMEOUTS = 3
"""A binding is given up once it has run into the time limit this often."""
TOTAL_TIMEOUTS = 30
"""The whole run may take this many times the time limit."""
MAX_EVIDENCE = 1500

Verdict = Failed | Skipped | None


def chosen_checks(only: Collection[str]) -> list[Check]:
    if unknown := set(only) - {check.id for check in CHECKS}:
        raise ValueError(f"There is no check {min(unknown)}. See docs/conformance.md.")
    return [check for check in CHECKS if not only or check.id in only]


async def run(
    target: Target,
    *,
    only: Collection[str] = (),
    transport: httpx.AsyncBaseTransport | None = None,
) -> Report:
    """Whatever the agent does, this gives a report. `only` holds ids of checks."""
    checks = chosen_checks(only)
    async with httpx.AsyncClient(
        timeout=None,
        transport=transport,
        # Only this origin is ever called, so plain HTTP has no use for certificates.
        verify=httpx.URL(target.url).scheme == "https",
        trust_env=not target.on_loopback,
    ) as http:
        wire = Wire(http, target.timeout)
        with suppress(Failed):
            await wire.fetch("GET", target.card_url, {"A2A-Version": "1.0"})
        assert wire.latest is not None
        card = Card({}, wire.latest)
        with suppress(Failed):
            card = Card(mapping(wire.latest.parse(wire.latest.body)), wire.latest)
        bindings, unchecked = _bindings(target, card)
        sessions = [Session(target, card, Wire(http, target.timeout), b) for b in bindings]
        for session in sessions:
            session.siblings = [other for other in sessions if other is not session]
        verdicts: dict[str, dict[str, Verdict]] = {check.id: {} for check in CHECKS}
        of_card = [check for check in checks if check.reach == "card"]
        of_bindings = [check for check in checks if check.reach != "card"]
        reader = Session(target, card, wire, Binding("card", target.card_url))
        if await _verdict(card_served, reader):
            sessions, reason = [], "There is no card."
        else:
            reason = "The card has no 1.0 interface over HTTP on this host."
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(_walk(reader, card_served, of_card, verdicts))
                for session in sessions:
                    group.create_task(_walk(session, binding_answers, of_bindings, verdicts))
        finally:
            left = await asyncio.gather(*(session.tidy() for session in sessions))
    results = [_result(target, check, verdicts[check.id], reason) for check in checks]
    return Report(
        target.url,
        results=tuple(result for result in results if result.level != "MESH"),
        readiness=tuple(result for result in results if result.level == "MESH"),
        unchecked=tuple(_shown(target, line) for line in unchecked),
        left_running=tuple(_shown(target, task_id) for ids in left for task_id in ids),
    )


def _bindings(target: Target, card: Card) -> tuple[list[Binding], list[str]]:
    chosen: dict[str, Binding] = {}
    unchecked = []
    for interface in card.interfaces():
        name, url = str(interface.get("protocolBinding")), target.within(interface.get("url"))
        if interface not in card.interfaces("1.0"):
            why = "only version 1.0 is checked"
        elif name not in (JSONRPC, REST):
            why = "only JSONRPC and HTTP+JSON are checked"
        elif url is None:
            why = "it is not at the address that was given"
        elif name in chosen:
            why = "only the first of each binding is checked"
        else:
            chosen[name] = Binding(name, url, str(interface.get("tenant") or ""))
            continue
        version = interface.get("protocolVersion")
        unchecked.append(f"{name} {version} at {interface.get('url')}: {why}.")
    return list(chosen.values()), unchecked


async def _walk(
    s: Session, gate: Check, checks: Sequence[Check], verdicts: dict[str, dict[str, Verdict]]
) -> None:
    """Nothing more is asked of a binding that fails its `gate`."""
    clock = asyncio.get_running_loop().time
    end = clock() + TOTAL_TIMEOUTS * s.target.timeout
    closed = await _verdict(gate, s)
    for check in checks:
        if check is gate:
            verdict = closed
        elif isinstance(closed, Failed):
            verdict = Skipped(f"{gate.id} failed.")
        elif check.reach == "writes" and s.target.read_only:
            verdict = Skipped("It sends messages, and this run is read-only.")
        elif s.wire.timeouts >= MAX_TIMEOUTS or clock() > end:
            verdict = Skipped("The agent took too long over earlier checks. Raise --timeout.")
        else:
            verdict = await _verdict(check, s)
        verdicts[check.id][s.binding.name] = verdict


async def _verdict(check: Check, s: Session) -> Verdict:
    try:
        await check.body(s)
    except Failed as failure:
        return Failed(str(failure), failure.exchange or s.wire.latest)
    except Skipped as skip:
        return skip
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        # Checks read a reply by the specification's shape, and do not guard each step.
        return Failed(f"The reply lacks the specification's shape ({error!r}).", s.wire.latest)
    return None


def _result(target: Target, check: Check, verdicts: dict[str, Verdict], unrun: str) -> Result:
    said: dict[str, list[str]] = {}
    failures = {name: v for name, v in sorted(verdicts.items()) if isinstance(v, Failed)}
    for name, verdict in sorted((failures or verdicts).items()):
        said.setdefault(str(verdict or ""), []).append(name)
    details = [
        text if text and len(names) == len(verdicts) else f"{', '.join(names)}: {text or 'passed.'}"
        for text, names in said.items()
    ]
    failure = next(iter(failures.values()), None)
    evidence = failure and failure.exchange
    return Result(
        check.id,
        check.level,
        check.section,
        "fail" if failure else "pass" if None in verdicts.values() else "skip",
        _shown(target, " ".join(details) or unrun),
        check.rule,
        _shown(target, evidence.request) if evidence else None,
        _shown(target, evidence.reply) if evidence else None,
    )


def _shown(target: Target, text: str) -> str:
    for token in filter(None, (target.token, target.other_token)):
        text = text.replace(token, "[token]")
    half = MAX_EVIDENCE // 2
    return text if len(text) <= MAX_EVIDENCE else f"{text[:half]} […] {text[-half:]}"
