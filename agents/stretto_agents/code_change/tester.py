"""The tester: runs a repository's tests on a scratch copy. That executes the repository's code."""

import shlex

from pydantic import BaseModel, Field, field_validator

from stretto import Agent, Role, Task
from stretto_agents.code_change.results import Diff, Trial
from stretto_agents.code_change.scratch import TOOL_SECONDS, scratch_copy
from stretto_agents.findings import Claim

MAX_SECONDS = 900
OUTPUT_CHARS = 4000

agent = Agent("tester", description="Runs a repository's tests, and so executes its code.")


class Order(BaseModel):
    diff: Diff = ""
    command: str = Field(default="python -m pytest -q", max_length=1000)
    seconds: float = Field(default=120, gt=0, le=MAX_SECONDS)

    @field_validator("command")
    @classmethod
    def _has_words(cls, command: str) -> str:
        if not shlex.split(command):
            raise ValueError("Give a command.")
        return command


class Outcome(BaseModel):
    exit_code: int | None = Field(description="Null if it was stopped.")
    output: str


class Summary(BaseModel):
    summary: str = Field(min_length=1)


tester = Role(
    "tester",
    output=Summary,
    required=["run_tests"],
    max_iters=2,
    tool_timeout=MAX_SECONDS + TOOL_SECONDS,
    prompt="""\
Run the tests once, and say in a few sentences how they ended. For each failure, name the test and
the likeliest cause in the diff.""",
)


@agent.skill("code-testing", scope="skill:code-testing", examples=['{"seconds": 60}'])
async def run_suite(order: Order, task: Task) -> Trial:
    """Whether the attached repository's tests pass with the diff. Nothing they write is kept."""
    outcomes: list[Outcome] = []

    async def run_tests() -> Outcome:
        """Run the tests with the change applied."""
        async with scratch_copy(task) as scratch:
            if order.diff:
                await scratch.apply(order.diff.encode())
            ended = await scratch.run(shlex.split(order.command), order.seconds)
        return Outcome(exit_code=ended.code, output=ended.tail(OUTPUT_CHARS))

    async def by_rules(use: Role.Tools) -> Summary:
        outcomes.append(outcome := await use(run_tests))
        verdict = "The tests pass" if outcome.exit_code == 0 else "The tests do not pass"
        last_line = outcome.output.rpartition("\n")[2] or f"exit code {outcome.exit_code}"
        return Summary(summary=f"{verdict}: {last_line.rstrip('.')}.")

    answer = await tester.run(task, order, tools=[run_tests], rules=by_rules)
    outcomes += [Outcome(**result) for _, result in answer.results]
    # The worst counts, so that a flaky test cannot be run until it passes.
    worst = max(outcomes, key=lambda outcome: outcome.exit_code != 0)
    passed = worst.exit_code == 0
    claim = Claim(subject=order.command, predicate="passed", value=passed, source_tool="run_tests")
    return Trial(
        conclusion=answer.output.summary,
        passed=passed,
        output=worst.output,
        claims=[claim],
        gaps=list(answer.gaps),
        confidence="high",
        made_by=answer.made_by,
    )
