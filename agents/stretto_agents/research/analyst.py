"""The analyst: makes one result of the researchers' findings."""

import asyncio

from pydantic import BaseModel

from stretto import Agent, Task
from stretto_agents.findings import Findings
from stretto_agents.research.inquiry import InquiryFindings, Question
from stretto_agents.research.merging import merge_findings

agent = Agent("research-analyst", description="Merges findings and shows where sources disagree.")


class Research(BaseModel):
    question: Question
    findings: list[InquiryFindings]


@agent.skill("findings-analysis")
async def analyse(research: Research, task: Task) -> Findings:
    """One conclusion from several lines of inquiry, without repeats, with every disagreement."""
    return await asyncio.to_thread(merge_findings, research.question, research.findings)
