"""Every speed target, with what this machine gives.

    uv run --group peers python -m benchmarks.speed [--soak-minutes 60]

It needs PostgreSQL's programs, and `temporal` on the PATH for that peer.
"""

import argparse
import asyncio
import resource
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.speed import loads
from benchmarks.speed.contenders import CONTENDERS
from benchmarks.speed.peers import compare, show, trivial_agent
from benchmarks.speed.scaling import choice_cost, loop_cost
from benchmarks.speed.writes import show_writes, writes


def against_peers(found, column, best):
    """Ours as a multiple of the best peer's, on each database."""
    for database, contenders in found.items():
        peers = {
            n: median(c[column]) for n, c in contenders.items() if n not in ("floor", "stretto")
        }
        name = best(peers, key=peers.get)
        yield f"{database} {median(contenders['stretto'][column]) / peers[name]:.2f} times {name}"


def rows(found, agent, soak_minutes):
    cpu = "CPU ms/run"
    floors = (
        f"{d} {median(c['stretto'][cpu]) / median(c['floor'][cpu]):.1f} times"
        for d, c in found.items()
    )
    yield "CPU for a run", "at most 2 times the floor", "; ".join(floors)
    yield "CPU for a run", "less than every peer", "; ".join(against_peers(found, cpu, min))
    yield (
        "runs/s at 32 in flight",
        "ahead of every peer",
        "; ".join(against_peers(found, "runs/s", max)),
    )
    yield "p50 alone", "under every peer", "; ".join(against_peers(found, "p50 alone", min))
    yield "a kit agent with JWT", "3 times a stock server", asyncio.run(loads.kit_against_stock())
    yield "10,000 waiting runs", "under 2% of a core and 20 MB", asyncio.run(loads.waiting_runs())
    yield (
        "2,000 tasks in flight",
        "1.5 times the CPU at 32; 500 MB",
        asyncio.run(loads.tasks_in_flight()),
    )
    few, many = (asyncio.run(loop_cost(items)) for items in (500, 5_000))
    ratios = (
        f"{b / a:.1f} times the {n}"
        for n, a, b in zip(("time", "CPU", "memory"), few, many, strict=True)
    )
    yield "5,000 steps against 500", "at most 12 times", ", ".join(ratios)
    yield (
        "10,000 stored runs against 1,000",
        "no slowdown",
        f"{asyncio.run(loads.stored_runs(agent)):.2f} times",
    )
    few, many = map(choice_cost, (100, 1_000))
    yield (
        "choosing among 1,000 agents against 100",
        "no slowdown; under 1 ms",
        f"{many / few:.2f} times; {many:.0f} µs",
    )
    yield "a 500 MB artifact", "under 100 MB more", asyncio.run(loads.large_artifact())
    with tempfile.TemporaryDirectory() as folder:
        yield "`--help`; `show`", "under 0.2 s; under 0.5 s", loads.command_times(Path(folder))
    yield (
        "an hour under load",
        "flat memory and descriptors",
        asyncio.run(loads.soak(agent, soak_minutes)),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak-minutes", type=float, default=60)
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    found = {}
    for database in ("sqlite", "postgres"):
        found[database] = compare(list(CONTENDERS), database, rounds=5, count=200)
        show(database, found[database])
    with trivial_agent() as agent:
        show_writes(asyncio.run(writes(agent)))
        print("\n| What | Target | Measured |\n| --- | --- | --- |")
        for row in rows(found, agent, options.soak_minutes):
            print(f"| {' | '.join(row)} |", flush=True)
