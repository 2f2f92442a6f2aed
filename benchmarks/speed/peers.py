"""Stretto against its peers, each in its own process, taking turns within one run.

uv run --group peers python -m benchmarks.speed.peers [--only stretto floor]
"""

import argparse
import asyncio
import multiprocessing
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager

import psutil
import uvloop

from benchmarks.speed.contenders import CONTENDERS, EXPECTED
from tests.support.cluster import own_cluster

IN_FLIGHT = 32
COLUMNS = ("CPU ms/run", "runs/s", "p50 ms", "p99 ms", "p50 alone", "MB")


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


async def latencies(run, count, at_once):
    turns, took = iter(range(count)), []

    async def lane():
        for _ in turns:
            began = time.perf_counter()
            assert (result := await run()) == EXPECTED, result
            took.append(1000 * (time.perf_counter() - began))

    await asyncio.gather(*(lane() for _ in range(at_once)))
    return took


async def measure(run, processes, count):
    cpu, began = cpu_seconds(processes), time.perf_counter()
    busy = await latencies(run, count, IN_FLIGHT)
    rate, cpu = count / (time.perf_counter() - began), cpu_seconds(processes) - cpu
    alone = await latencies(run, 20, 1)
    cuts, memory = statistics.quantiles(busy, n=100), sum(p.memory_info().rss for p in processes)
    figures = 1000 * cpu / count, rate, cuts[49], cuts[98], statistics.median(alone), memory / 1e6
    return dict(zip(COLUMNS, figures, strict=True))


def contend(name, agent, postgres, pipe):
    async def serve(folder):
        async with CONTENDERS[name](agent, folder, postgres) as (run, pids):
            while count := await asyncio.to_thread(pipe.recv):
                pipe.send(await measure(run, list(map(psutil.Process, pids)), count))

    with tempfile.TemporaryDirectory() as folder:
        uvloop.run(serve(folder))
    os._exit(0)  # DBOS leaves threads behind.


@contextmanager
def trivial_agent():
    with socket.create_server(("127.0.0.1", 0), backlog=4096) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        command = [sys.executable, "-m", "benchmarks.speed.trivial", str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as agent:
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                agent.kill()


@contextmanager
def contender(name, agent, postgres):
    ours, theirs = multiprocessing.Pipe()
    spawning = multiprocessing.get_context("spawn")
    (process := spawning.Process(target=contend, args=(name, agent, postgres, theirs))).start()
    theirs.close()

    def turn(count):
        ours.send(count)
        return ours.recv()

    try:
        yield turn
    finally:
        if process.is_alive():
            ours.send(0)
        process.join(60)


def compare(names, database, rounds, count):
    """For each contender and column, its figure in each round."""
    with ExitStack() as stack:
        agent, turns = stack.enter_context(trivial_agent()), {}
        for name in names:
            if name == "temporal" and (database == "postgres" or not shutil.which("temporal")):
                continue
            stores = database == "postgres" and name != "floor"
            postgres = stack.enter_context(own_cluster()).url if stores else None
            turns[name] = stack.enter_context(contender(name, agent, postgres))
            turns[name](2 * IN_FLIGHT)  # To warm up.
        taken = [{name: turn(count) for name, turn in turns.items()} for _ in range(rounds)]
    return {n: {c: [each[n][c] for each in taken] for c in COLUMNS} for n in turns}


def show(database, found):
    print(f"\n| {database} | {' | '.join(COLUMNS)} |\n|{' --- |' * (1 + len(COLUMNS))}")
    for name, columns in found.items():
        cells = [
            f"{statistics.median(v):.1f} ({min(v):.1f} to {max(v):.1f})" for v in columns.values()
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--databases", nargs="+", default=["sqlite", "postgres"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--runs", type=int, default=300, help="in each round")
    options = parser.parse_args()
    for database in options.databases:
        show(database, compare(options.only, database, options.rounds, options.runs))
