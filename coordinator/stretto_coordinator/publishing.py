"""Published workflows: offered by name, as skills on the coordinator's card, and to triggers."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, delete, select, update

from stretto.identity import ADMIN, Caller
from stretto.storage.database import Database
from stretto_coordinator.errors import Forbidden, NotFound, Unusable
from stretto_coordinator.ledger.codec import CALLER
from stretto_coordinator.ledger.intake import store_workflow
from stretto_coordinator.ledger.reading import stored_workflow
from stretto_coordinator.ledger.tables import publications, workflows
from stretto_coordinator.registry.registry import REGISTRY_TOPIC
from stretto_coordinator.registry.teams import claim_skills, team_of
from stretto_coordinator.workflow.model import Workflow
from stretto_coordinator.workflow.problems import suggest


@dataclass(frozen=True, slots=True)
class Publication:
    workflow: Workflow
    document: dict[str, Any]
    version: int
    publisher: Caller
    scheduled_until: float

    def acting(self, caller: Caller) -> Caller:
        """Whoever may run a published workflow is lent the publisher's right to its skills."""
        lent = {scope for scope in self.publisher.scopes if scope.startswith("skill:")}
        return replace(caller, scopes=caller.scopes | lent)


class Publications:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.current: dict[str, Publication] = {}
        self.on_change: Callable[[], None] = lambda: None

    async def get(self, name: str) -> Publication:
        if name not in self.current:
            await self.reload()  # Another replica may have just published it.
        if name not in self.current:
            raise NotFound(f"No workflow {name!r} is published. {suggest(name, self.current)}")
        return self.current[name]

    async def publish(
        self, publisher: Caller, workflow: Workflow, document: dict[str, Any]
    ) -> Publication:
        """Publishing the same document again keeps its version. Started runs keep theirs anyway."""
        name = workflow.name
        await self.reload()
        self._refuse_cycle(workflow)

        def write(connection: Connection) -> None:
            claim_skills(self._db, connection, team_of(publisher), [name])
            digest = store_workflow(self._db, connection, document)
            this = publications.c.name == name
            old = connection.execute(select(publications).where(this).with_for_update()).first()
            same = old is not None and old.workflow == digest
            values = {
                "version": old.version + (not same) if old else 1,
                "workflow": digest,
                "publisher": CALLER.dump(replace(publisher, expires_at=None)),
                "scheduled_until": old.scheduled_until if old and same else time.time(),
            }
            upsert = self._db.insert(publications).values(name=name, **values)
            connection.execute(upsert.on_conflict_do_update(index_elements=["name"], set_=values))
            self._db.notify(connection, REGISTRY_TOPIC)

        await self._db.write(write)
        await self.reload()
        return self.current[name]

    async def withdraw(self, caller: Caller, name: str) -> None:
        team = team_of((await self.get(name)).publisher)
        if team != team_of(caller) and not caller.allows(ADMIN):
            raise Forbidden(f"The workflow {name!r} belongs to the team {team}.")

        def write(connection: Connection) -> None:
            connection.execute(delete(publications).where(publications.c.name == name))
            self._db.notify(connection, REGISTRY_TOPIC)

        await self._db.write(write)
        await self.reload()

    async def mark_scheduled(self, name: str, until: float) -> None:
        mark = update(publications).values(scheduled_until=until)
        mark = mark.where(publications.c.name == name, publications.c.scheduled_until < until)
        await self._db.write(lambda connection: connection.execute(mark).close())
        await self.reload()

    async def reload(self) -> None:
        query = select(publications, workflows.c.document).order_by(publications.c.name)
        query = query.where(workflows.c.digest == publications.c.workflow)
        rows = await self._db.read(lambda connection: connection.execute(query).all())
        before = {name: each.document for name, each in self.current.items()}
        self.current = {
            row.name: Publication(
                stored_workflow(row.document),
                json.loads(row.document),
                row.version,
                CALLER.load(row.publisher),
                row.scheduled_until,
            )
            for row in rows
        }
        if before != {name: each.document for name, each in self.current.items()}:
            self.on_change()

    def _refuse_cycle(self, workflow: Workflow) -> None:
        paths: list[tuple[str, ...]] = [(workflow.name, skill) for skill in workflow.skills]
        seen = set()
        for path in paths:
            if path[-1] == workflow.name:
                cycle = " > ".join(path)
                raise Unusable(f"These workflows would call each other in a cycle: {cycle}.")
            if path[-1] not in seen and (called := self.current.get(path[-1])):
                seen.add(path[-1])
                paths += [(*path, skill) for skill in called.workflow.skills]
