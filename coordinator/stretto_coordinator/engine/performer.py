"""Performs effects in the world, and reports what comes back. It keeps nothing of a run."""

from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass

from opentelemetry.trace import Span, SpanKind, StatusCode

from stretto.calling import Calls
from stretto.contract import FailureClass
from stretto.identity import Verifier
from stretto.reports import Accepted, Completed, Failed, Outcome, Paused, Report
from stretto.telemetry import receipt_attributes, tracer
from stretto_cards import Card
from stretto_coordinator.deciding.effects import Find, Follow, Halt
from stretto_coordinator.deciding.happenings import Delivered, Found, Heard, News, Offer
from stretto_coordinator.deciding.records import Result
from stretto_coordinator.deciding.run import Run
from stretto_coordinator.engine.copying import Copier, CopyFailed
from stretto_coordinator.engine.messages import Delivery, Messages
from stretto_coordinator.registry.registry import Registry
from stretto_coordinator.tracing import attributes_of, inside
from stretto_coordinator.workflow.problems import suggest
from stretto_coordinator.workflow.values import excess


@dataclass(frozen=True, slots=True, kw_only=True)
class Performer:
    registry: Registry
    calls: Calls
    copier: Copier
    messages: Messages
    verifier: Verifier

    def find(self, find: Find) -> Found | None:
        """None while the agents are full. The caller occupies the agent that it goes on to use."""
        directory = self.registry.directory
        offer: Offer | Failed
        if find.resuming or not directory.offering(find.skill, find.agent):
            if find.resuming and find.agent and not directory.has_room(find.agent):
                return None
            who = f"The agent {find.agent!r} does not offer" if find.agent else "No agent offers"
            message = f"{who} the skill {find.skill!r}. {suggest(find.skill, directory.skills())}"
            offer = Failed(
                failure=FailureClass.TRANSIENT, message=message, outcome=Outcome.NOT_STARTED
            )
        elif listing := directory.choose(find):
            offer = listing.offer(find.skill)
        else:
            return None
        revoked = find.approver is not None and self.verifier.is_revoked(find.approver)
        return Found(step=find.step, attempts=find.attempts, offer=offer, approver_revoked=revoked)

    async def attend(
        self, run: Run, effect: Follow | Halt, delivery: Delivery, tell: Callable[[Heard], None]
    ) -> None:
        node = run.nodes[effect.step]
        attempt = node.step.attempt
        assert attempt and attempt.agent and attempt.card
        attributes = {
            **attributes_of(run),
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": attempt.agent,
            "stretto.step": effect.step,
            "stretto.skill": attempt.skill,
            "stretto.attempt": attempt.number,
        }
        name = f"invoke_agent {attempt.agent}"
        with tracer.start_as_current_span(
            name, inside(run, effect.step), kind=SpanKind.CLIENT, attributes=attributes
        ) as span:
            card = await self.registry.card_of(attempt.agent, attempt.card)
            span.set_attribute("gen_ai.agent.version", card.version if card else "")

            async def report(what: Report) -> None:
                assert attempt.agent
                self._note_health(attempt.agent, what)
                news = await self._news(run, card, attempt.skill, what)
                _trace(span, news)
                tell(
                    Heard(
                        step=effect.step,
                        attempt=effect.attempt,
                        message_id=effect.message_id,
                        news=news,
                    )
                )

            if card is None:
                message = f"The card of {attempt.agent} is gone, so its task cannot be reached"
                await report(
                    Failed(failure=FailureClass.TRANSIENT, message=message, outcome=Outcome.UNKNOWN)
                )
                return
            call = self.messages.call(run, node, card, delivery)
            if isinstance(effect, Halt):
                await report(await self.calls.stop(call, patience=effect.patience.total_seconds()))
                return
            async with aclosing(self.calls.follow(call)) as reports:
                async for each in reports:
                    await report(each)

    def _note_health(self, agent: str, report: Report) -> None:
        if isinstance(report, Accepted | Completed):
            self.registry.directory.record(agent, reached=True)
        elif isinstance(report, Failed) and report.failure is FailureClass.TRANSIENT:
            self.registry.directory.record(agent, reached=report.outcome is Outcome.REPORTED)

    async def _news(self, run: Run, card: Card | None, skill_id: str, report: Report) -> News:
        if isinstance(report, Paused) and (
            why := excess([report.text, report.data, report.schema])
        ):
            return _unusable(FailureClass.CONTRACT, f"The agent's question {why}", report)
        if not isinstance(report, Completed):
            return report
        try:
            files = await self.copier.copy(run.origin.tenant, report.files)
        except CopyFailed as error:
            return _unusable(error.failure, str(error), report)
        skill = card.skill(skill_id) if card else None
        return Delivered(
            result=Result(text=report.text, data=report.data, files=files),
            schema=skill.output_schema if skill else None,
            receipt=report.receipt,
        )


def _unusable(failure: FailureClass, message: str, report: Completed | Paused) -> Failed:
    return Failed(failure=failure, message=message, outcome=Outcome.UNKNOWN, receipt=report.receipt)


def _trace(span: Span, news: News) -> None:
    span.set_attributes(receipt_attributes(getattr(news, "receipt", None)))
    if isinstance(news, Accepted):
        span.set_attributes(
            {"a2a.task.id": news.task_id, "gen_ai.conversation.id": news.context_id}
        )
    elif isinstance(news, Failed):
        span.set_attribute("error.type", news.failure.value)
        span.set_status(StatusCode.ERROR)
