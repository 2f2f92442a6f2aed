"""One run on simulated time: the real rules, stretch and ledger, with simulated agents."""

import asyncio
import random
import time
from contextlib import nullcontext
from functools import cache
from types import SimpleNamespace

from sqlalchemy import StaticPool, create_engine, delete, insert, select
from sqlalchemy.dialects import sqlite

from stretto_coordinator.deciding.happenings import Answered, Ordered, Resumed
from stretto_coordinator.deciding.records import ROOT, Origin, Status
from stretto_coordinator.deciding.run import Run
from stretto_coordinator.engine.stretch import Stretch
from stretto_coordinator.ledger import tables
from stretto_coordinator.ledger.intake import Intake
from stretto_coordinator.ledger.ownership import Claim, Overtaken, Ownership
from stretto_coordinator.ledger.reading import load_run, open_questions
from stretto_coordinator.workflow.inputs import bind_inputs
from stretto_coordinator.workflow.parsing import parse_workflow
from stretto_coordinator.workflow.reading import read_source
from tests.simulation.agents import Agents
from tests.simulation.clock import EPOCH, Stuck, VirtualLoop

RUN = "run"
LEASE_SECONDS = 8


@cache
def _connection():
    engine = create_engine("sqlite://", poolclass=StaticPool)
    tables.metadata.create_all(engine)
    return engine.connect()


class _Database:
    """Each access takes a moment before and after, in which its replica may die or freeze."""

    def __init__(self, pause, write=None):
        self._pause, self._write = pause, write or transact

    async def write(self, work):
        return await self._slowly(self._write, work)

    async def read(self, work):
        return await self._slowly(transact, work)

    async def _slowly(self, perform, work):
        await self._pause()
        result = perform(work)
        await self._pause()
        return result

    def insert(self, table):
        return sqlite.insert(table)

    def append(self, statement, rows):
        if rows:
            _connection().execute(statement, rows)

    def notify(self, connection, topic):
        pass

    def listen(self, topic):
        return nullcontext(asyncio.Event())


def transact(work):
    with (connection := _connection()).begin():
        return work(connection)


class Replica:
    def __init__(self, world, name):
        self.world, self.name = world, name
        self.thawed = asyncio.Event()
        self.thawed.set()
        self.task = self.stretch = self.fence = None
        lease = SimpleNamespace(id=name, alive=lambda: select(tables.replicas.c.id))
        self.ownership = Ownership(_Database(self._pause, self._write), lease)
        self.renew()

    def renew(self):
        row = insert(tables.replicas).prefix_with("OR IGNORE").values(id=self.name, expires_at=0)
        transact(lambda connection: connection.execute(row))

    def lapse(self):
        row = delete(tables.replicas).where(tables.replicas.c.id == self.name)
        transact(lambda connection: connection.execute(row))

    def _write(self, work):
        result = transact(work)
        if self.fence is not None:
            self.world.on_landing(self.fence, self.world.row.fence)
        return result

    async def _pause(self):
        await asyncio.sleep(self.world.rng.random() * self.world.latency)
        await self.thawed.wait()

    def begin(self, claim=None):
        self.task = asyncio.ensure_future(self._drive(claim), loop=self.world.loop)
        self.task.add_done_callback(lambda _: self.world.stirred.set())

    async def _drive(self, claim):
        world, performer = self.world, self.world.agents.performer(self.thawed.wait)
        while claim := claim or await self.ownership.claim(RUN, 10_000):

            def committed(decision, claim=claim):
                world.committed(claim, decision)

            self.stretch = Stretch(claim, self.ownership, performer, committed, world.loop.now)
            self.stretch.check_inbox()
            self.fence = claim.fence
            try:
                await self.stretch.drive(Resumed())
                return
            except Overtaken:
                claim = None
            finally:
                self.fence = None


class World:
    """Its methods move time on until the run has settled, and return the run from the ledger."""

    def __init__(self, script, seed=0):
        self.rng = random.Random(seed)
        self.loop = VirtualLoop()
        self.agents = Agents(script, self.rng)
        self.latency = 0.002
        self.on_commit = lambda claim, decision: None
        self.on_landing = lambda held, current: None
        self.events = []
        self.replicas = []
        self._names = iter(range(10**6))
        self.stirred = asyncio.Event()
        self._intake = Intake(_Database(lambda: asyncio.sleep(0)))
        transact(lambda c: [c.execute(delete(table)) for table in tables.metadata.sorted_tables])
        self.add_replica()

    def close(self):
        while tasks := asyncio.all_tasks(self.loop):
            for task in tasks:
                task.cancel()
            self.loop.run_until_complete(asyncio.gather(*tasks, return_exceptions=True))
        self.loop.close()

    def add_replica(self):
        self.replicas.append(Replica(self, f"replica-{next(self._names)}"))

    def committed(self, claim, decision):
        self.events += decision.events
        self.on_commit(claim, decision)
        self.stirred.set()

    @property
    def row(self):
        return transact(lambda connection: connection.execute(select(tables.runs)).one())

    @property
    def run(self):
        return transact(lambda connection: load_run(connection, RUN))

    @property
    def questions(self):
        return transact(open_questions)

    def start(self, document, inputs=None, *, terms=None, seconds=None):
        if isinstance(document, str):
            document = {"name": "test"} | read_source(document.encode()).document
        bound = bind_inputs(workflow := parse_workflow(document), inputs or {})
        origin = Origin(
            id=RUN, created_at=EPOCH, inputs=bound, subject="u", tenant="t", terms=terms
        )
        creating = self._intake.create(origin, document, key=None, request=None, max_queued=None)
        self.loop.run_until_complete(creating)
        creator, *others = self.replicas
        creator.begin(Claim.of_new(Run(origin, workflow, Status())))
        if others and self.rng.random() < 0.5:  # Its sweep finds the run in that very moment.
            others[0].begin()
        return self.go(seconds)

    def signal(self, signal, seconds=None):
        self.loop.run_until_complete(self._intake.signal("t", RUN, signal))
        for replica in self.replicas:
            if replica.stretch:
                replica.stretch.check_inbox()
        return self.go(seconds)

    def order(self, what, seconds=None):
        return self.signal(Ordered(signal=what, by="u"), seconds)

    def reply(self, verdict, value=None, *, to=None, seconds=None, **fields):
        (asked,) = [to] if to else self.questions
        keys = {"step": asked.step, "question": asked.question.id, "at": self.loop.now()}
        answer = Answered(signal="answer", verdict=verdict, value=value, by="u", **keys, **fields)
        return self.signal(answer, seconds)

    def crash(self, replica=None):
        replica = replica or self.replicas[0]
        self.replicas.remove(replica)
        if replica.task:
            replica.task.cancel()
        replica.lapse()
        self.add_replica()

    def freeze(self, replica, seconds):
        def thaw():
            replica.renew()
            replica.thawed.set()
            self.stirred.set()

        def lapse():
            replica.lapse()
            self.stirred.set()

        replica.thawed.clear()
        self.loop.call_later(LEASE_SECONDS, lapse)
        self.loop.call_later(LEASE_SECONDS + seconds, thaw)

    def go(self, seconds=None):
        """Until the run settles, and returns it; or else for `seconds`."""
        self.loop.run_until_complete(self._sweep(seconds))
        return Outcome(self) if seconds is None else None

    async def _sweep(self, seconds):
        until = self.loop.time() + (30 * 86_400 if seconds is None else seconds)
        give_up = time.monotonic() + 100
        while (left := until - self.loop.time()) > 1e-5:
            row, now = self.row, self.loop.now().timestamp()
            due = row.due_at is not None and row.due_at <= now + 1e-5
            for replica in self.replicas:
                if replica.task and replica.task.done():
                    replica.task, finished = None, replica.task
                    finished.result()
            if seconds is None and row.settled and not due:
                return
            awake = [replica for replica in self.replicas if replica.thawed.is_set()]
            orphan = row.owner and all(replica.name != row.owner for replica in awake)
            if (due or orphan) and awake and not any(replica.task for replica in awake):
                self.rng.choice(awake).begin()
            elif row.due_at is not None and not due:
                left = min(left, row.due_at - now)
            if time.monotonic() > give_up:
                break
            self.stirred.clear()
            timer = self.loop.call_later(left, self.stirred.set)
            await self.stirred.wait()
            timer.cancel()
            if orphan:
                await asyncio.sleep(0.5)
        if seconds is None:
            raise Stuck(f"The run neither ends nor waits for a person: {Outcome(self).states}")


class Outcome:
    """The run as the ledger has it."""

    def __init__(self, world):
        self.run = run = world.run
        self.state = run.status.state
        self.gaps = list(run.status.gaps)
        self.steps = {path: node.step for path, node in run.nodes.items()}
        self.states = {path: step.state for path, step in sorted(self.steps.items()) if path}
        self.questions = [each.question for each in world.questions]
        result = self.steps[ROOT].result if ROOT in self.steps else None
        self.output = result and (result.text or result.data)
