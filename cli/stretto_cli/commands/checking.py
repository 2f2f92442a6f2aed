"""`check`, and the agent that is broken to order."""

import asyncio
import json
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from rich.text import Text

from stretto.identity import Caller, IdentitySettings, Issuer
from stretto.identity.caller import RUNS_ANSWER, RUNS_READ, RUNS_WRITE
from stretto.settings import Settings
from stretto_cli.command import DONE, FAILED, CommandError, argument, command
from stretto_cli.output import columns, note, one_line, report, styled
from stretto_conformance.report import Report, Result
from stretto_conformance.suite import TOTAL_TIMEOUTS, chosen_checks, run
from stretto_conformance.target import DEFAULT_TIMEOUT_SECONDS, Probes, Target

_SCOPES = frozenset({"skill:*", RUNS_READ, RUNS_WRITE, RUNS_ANSWER})
_STYLES = {"pass": "green", "fail": "red", "skip": "dim"}


@command(
    argument("url", metavar="URL", help="the agent's base URL, or its card's"),
    argument("--token", metavar="T", help="on loopback, by default the local issuer's"),
    argument("--other-token", metavar="T", help="a second caller's, to check isolation"),
    argument("--probes", type=Path, metavar="FILE", help="messages that are safe to send"),
    argument("--jwks", type=Path, metavar="FILE", help="keys to verify the card's signature with"),
    argument("--read-only", action="store_true", help="send no message, and so create no task"),
    argument("--only", action="append", default=[], metavar="CHECK", help="repeatable"),
    argument(
        "--timeout",
        type=float,
        default=DEFAULT_TIMEOUT_SECONDS,
        metavar="SECONDS",
        help="for one reply or task (default: %(default)g)",
    ),
    argument("--junit", type=Path, metavar="FILE", help="also write the results as JUnit XML"),
)
def check(args: Namespace) -> int:
    target = Target(
        args.url,
        token=args.token,
        other_token=args.other_token,
        probes=Probes.read(args.probes) if args.probes else Probes(),
        jwks=_keys_in(args.jwks) if args.jwks else None,
        read_only=args.read_only,
        timeout=args.timeout,
    )
    if args.junit:  # A path that cannot be written should cost no run.
        args.junit.parent.mkdir(parents=True, exist_ok=True)
        args.junit.touch()
    found = _examine(target, args.only)
    if args.junit:
        args.junit.write_bytes(found.junit())
    report(args, found.json(), _lines(found))
    return DONE if found.conforms else FAILED


def admission(url: str, token: str | None, probes: Path | None) -> dict[str, int]:
    """The counts of an agent that conforms, for the registry. Any other is refused."""
    found = _examine(Target(url, token=token, probes=Probes.read(probes) if probes else Probes()))
    reasons = [r for r in found.results if r.level == "MUST" and r.outcome == "fail"]
    if not reasons and found["send-reply"].outcome != "pass":  # Skips prove nothing.
        reasons = [found["send-reply"]]
    if reasons:
        lines = [f"{url} was not registered, since it was not shown to conform."]
        lines += [f"{result.id}: {result.detail}" for result in reasons]
        raise CommandError("\n".join(lines), code=FAILED, **found.json())
    return found.counts


@command(
    argument("--port", type=int, default=0, help="by default a free one"),
    argument("--host", default="127.0.0.1"),
    argument(
        "--fault",
        action="append",
        default=[],
        metavar="NAME",
        help="repeatable: drops-streams, stalls, repeats-events, throttles, forgets-tasks, "
        "or another in docs/conformance.md",
    ),
    argument("--token", action="append", default=[], metavar="T", help="demand one; repeatable"),
    argument("--name", default="test-agent"),
    argument("--skill", default="echo", metavar="ID"),
)
def test_agent(args: Namespace) -> int:
    from stretto.serving.process import serve
    from stretto_conformance.stand_in import StandIn

    async def announce(url: str) -> None:
        faults = ", ".join(args.fault) or "none"
        report(args, {"url": url, "faults": args.fault}, [f"Serving {url}. Faults: {faults}."])

    if not 0 <= args.port < 1 << 16:
        raise CommandError("A port is a number from 0 to 65535.")
    app = StandIn(args.fault, tokens=args.token, name=args.name, skill=args.skill)
    serve(app, host=args.host, port=args.port, on_ready=announce)
    return DONE


def _examine(target: Target, only: list[str] | None = None) -> Report:
    chosen_checks(only or ())  # A mistyped id is refused before anything is announced.
    if not target.read_only:
        note(
            f"This sends messages to {target.url}, which creates tasks there. Those that are "
            "still open at the end are canceled. `check --read-only` sends none."
        )
    return asyncio.run(run(_with_local_identity(target), only=only or ()))


def _with_local_identity(target: Target) -> Target:
    """Two callers of this home's issuer, if it has one. Their tokens never leave the machine."""
    settings = IdentitySettings.of(Settings())
    key = settings.signing_key_file or settings.home / "keys" / "issuer.pem"
    if not (target.on_loopback and key.exists()):
        return target
    issuer = Issuer.load(settings)
    target = replace(target, jwks=target.jwks or issuer.jwks())
    if target.token:
        return target
    life = timedelta(seconds=min(target.timeout * (TOTAL_TIMEOUTS + 10), 86_400) + 60)
    one, other = (
        issuer.mint(Caller(subject, scopes=_SCOPES), target.base, lifetime=life)
        for subject in ("conformance-1", "conformance-2")
    )
    return replace(target, token=one, other_token=target.other_token or other)


def _keys_in(path: Path) -> dict[str, object]:
    try:
        return {"keys": list(json.loads(path.read_bytes())["keys"])}
    except (ValueError, LookupError, TypeError):
        raise CommandError(f'{path} is not a JSON Web Key Set: {{"keys": [...]}}.') from None


def _lines(found: Report) -> Iterator[Text]:
    yield from columns(map(_row, found.results))
    if found.readiness:
        yield styled("\nReadiness for a mesh, which the specification does not ask for", "bold")
        yield from columns(map(_row, found.readiness))
    for result in (*found.results, *found.readiness):
        if result.outcome == "fail":
            yield styled(f"\n{result.id} ({result.level})", "bold red")
            yield from (styled(f"  {line}") for line in result.explanation.splitlines())
    yield styled("")
    yield from (one_line(f"Not checked: {line}", "dim") for line in found.unchecked)
    yield from (one_line(f"Could not cancel the task {t}.", "yellow") for t in found.left_running)
    counts = "{pass} passed, {fail} failed, {skip} skipped.".format_map(found.counts)
    verdict = "No MUST failed." if found.conforms else "The agent does not conform."
    yield styled(f"{counts} {verdict}", "green" if found.conforms else "red")


def _row(result: Result) -> list[str | Text]:
    outcome = styled(result.outcome, _STYLES[result.outcome])
    return [outcome, result.level, result.id, "" if result.outcome == "pass" else result.detail]
