"""The researcher: follows one line of inquiry through the sources."""

import asyncio

from stretto import Agent, Task
from stretto_agents.research.inquiry import Inquiry, InquiryFindings
from stretto_agents.research.searching import search_sources

agent = Agent("researcher", description="Finds the passages in documents that answer a question.")


@agent.skill("source-research")
async def research(inquiry: Inquiry, task: Task) -> InquiryFindings:
    """Exact quotes from the attached Markdown, text, reStructuredText, HTML, PDF and DOCX files."""
    await task.progress(f"Searching the sources ({len(task.files)})")
    return await asyncio.to_thread(search_sources, inquiry, task.files)
