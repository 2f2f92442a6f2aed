"""What one run costs PostgreSQL, from the server's own counters.

uv run python -m benchmarks.speed.writes
"""

import asyncio
import tempfile

import psutil
import psycopg

from benchmarks.speed.contenders import stretto
from benchmarks.speed.peers import IN_FLIGHT, cpu_seconds, latencies, trivial_agent
from tests.support.cluster import own_cluster

COUNTERS = {
    "commits": "pg_snapshot_xmax(pg_current_snapshot())::text::numeric",
    "rows written": "(SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_user_tables)",
    "WAL kB": "(pg_current_wal_lsn() - '0/0') / 1000",
    "stored kB": "pg_database_size(current_database()) / 1000.0",
}
STATISTICS_LAG_SECONDS = 12


async def writes(agent):
    """For one run in flight and for many: each counter's growth, divided by the runs."""
    with (
        tempfile.TemporaryDirectory() as home,
        own_cluster() as cluster,
        psycopg.connect(cluster.url, autocommit=True) as observer,
    ):
        async with stretto(agent, home, cluster.url) as (run, pids):
            server = psutil.Process(cluster.pid)

            async def counters():
                await asyncio.sleep(STATISTICS_LAG_SECONDS)
                row = observer.execute(f"SELECT {', '.join(COUNTERS.values())}").fetchone()
                ended = server.cpu_times().children_user + server.cpu_times().children_system
                cpu = cpu_seconds([server, *server.children()]) + ended
                return dict(zip(COUNTERS, map(float, row), strict=True)) | {
                    "PostgreSQL CPU ms": 1000 * cpu,
                    "coordinator CPU ms": 1000 * cpu_seconds(map(psutil.Process, pids)),
                }

            await latencies(run, 2 * IN_FLIGHT, IN_FLIGHT)
            found, before = {}, await counters()
            for at_once, count in ((1, 1_000), (IN_FLIGHT, 3_000)):
                await latencies(run, count, at_once)
                after = await counters()
                found[at_once] = {name: (after[name] - before[name]) / count for name in after}
                before = after
            return found


def show_writes(found):
    names = list(found[1])
    print(f"\n| runs in flight | {' | '.join(names)} |\n|{' --- |' * (1 + len(names))}")
    for at_once, costs in found.items():
        print(f"| {at_once} | {' | '.join(f'{costs[n]:.1f}' for n in names)} |", flush=True)


if __name__ == "__main__":
    with trivial_agent() as url:
        show_writes(asyncio.run(writes(url)))
