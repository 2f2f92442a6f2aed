"""The console at size: a list of 100,000 stored runs, and the page of a run of 1,000 steps.

    uv run python -m benchmarks.console

It needs `chromium` on PATH. The stored runs are copies of one real run's row.
"""

import asyncio
import sqlite3
import statistics
import tempfile
import time
from contextlib import closing

from stretto import Agent
from tests.support.browser import browser_page, open_console
from tests.support.mesh import own_mesh

RUNS, STEPS, REPEATS = 100_000, 1_000, 15
LOOP = """
    inputs: {names: array}
    steps: {greet: {skill: greet, for_each: "${{ inputs.names }}", text: "${{ item }}"}}
"""
QUERIES = {
    "newest": "",
    "by state": "state=failed",
    "by workflow": "workflow=w3",
    "by both, with no match": "state=failed&workflow=w3",
    "a page in the middle": f"before={RUNS // 2:020x}",
}
WATCH_TASKS = """() => {
    window.longest = 0;
    new PerformanceObserver((tasks) => {
        window.longest = Math.max(window.longest, ...tasks.getEntries().map((t) => t.duration));
    }).observe({ type: "longtask" });
}"""

greeter = Agent("greeter")


@greeter.skill("greet")
async def greet(name: str) -> str:
    """Greets."""
    return f"Hello, {name}."


def store_runs(home, first, last):
    with closing(sqlite3.connect(home / "ledger.db", timeout=60)) as db, db:
        db.row_factory = sqlite3.Row
        model = dict(db.execute("SELECT * FROM runs WHERE ended_at IS NOT NULL").fetchone())
        rows = (
            model
            | {
                "id": f"{n:020x}",
                "workflow": f"w{n % 4}",
                "state": "succeeded" if n % 10 else "failed",
            }
            for n in range(first, last)
        )
        db.executemany(f"INSERT INTO runs VALUES ({', '.join(f':{key}' for key in model)})", rows)


async def milliseconds(*steps):
    began = time.perf_counter()
    for step in steps:
        await step
    return 1000 * (time.perf_counter() - began)


async def list_times(mesh):
    async def median(path):
        token = mesh.token()
        times = [await milliseconds(mesh.call("GET", path, token=token)) for _ in range(REPEATS)]
        return statistics.median(times)

    return {name: await median(f"/v1/runs?limit=51&{query}") for name, query in QUERIES.items()}


async def page_times(mesh):
    async with browser_page() as page:
        await open_console(page, mesh)
        await page.evaluate(WATCH_TASKS)
        run = await mesh.start(LOOP, {"names": [str(n) for n in range(STEPS)]})
        await page.goto(address := f"{mesh.url}/#/runs/{run['id']}")
        await page.locator(".heading .good").wait_for(timeout=300_000)
        longest = await page.evaluate("() => window.longest")
        await page.goto("about:blank")
        last = page.locator(".cell").nth(STEPS - 1)
        return {
            "longest freeze while following it live (0 is under 50)": longest,
            "open it": await milliseconds(
                page.goto(address),
                last.wait_for(),
                page.locator(".track .working").nth(99).wait_for(),
            ),
            "open a step": await milliseconds(last.click(), page.locator(".event").last.wait_for()),
            "find a step": await milliseconds(
                page.get_by_label("Find a step").fill("[777]"),
                page.locator("button.line", has_text="[777]").wait_for(),
            ),
        }


async def main():
    with tempfile.TemporaryDirectory() as home:
        async with own_mesh(home) as mesh:
            await mesh.add(greeter)
            await mesh.run(LOOP, {"names": ["one"]})
            store_runs(mesh.home, 0, 1_000)
            few = await list_times(mesh)
            store_runs(mesh.home, 1_000, RUNS)
            for name, many in (await list_times(mesh)).items():
                print(
                    f"list, {name}: {many:.1f} ms, {many / few[name]:.1f} times that of 1,000 runs"
                )
            for name, took in (await page_times(mesh)).items():
                print(f"{STEPS:,} steps, {name}: {took:.0f} ms")


if __name__ == "__main__":
    asyncio.run(main())
