"""The reviewer: checks each quote against its source, and writes the report."""

import asyncio

from pydantic import BaseModel

from stretto import Agent, Task
from stretto_agents.findings import Findings
from stretto_agents.research.inquiry import Question
from stretto_agents.research.report import write_report
from stretto_agents.research.verifying import verify_quotes

agent = Agent("research-reviewer", description="Checks quotes against their sources.")


class Submission(BaseModel):
    question: Question
    draft: Findings


@agent.skill("quote-review")
async def review(submission: Submission, task: Task) -> Findings:
    """The draft with only the quotes that are in the attached files, and a Markdown report."""
    question, draft = submission.question, submission.draft
    await task.progress(f"Checking the quotes ({len(draft.evidence)})")
    findings = await asyncio.to_thread(verify_quotes, question, draft, task.files)
    report = write_report(question, findings)
    await task.attach("report.md", report.encode(), media_type="text/markdown")
    return findings
