"""The planner: splits a question into lines of inquiry."""

from pydantic import BaseModel

from stretto import Agent, Task
from stretto_agents.research.inquiry import Inquiry, Question
from stretto_agents.research.planning import plan_inquiries

agent = Agent("research-planner", description="Splits a question into lines of inquiry.")


class Request(BaseModel):
    question: Question


class Plan(BaseModel):
    inquiries: list[Inquiry]
    made_by: str = "rules"


@agent.skill("research-planning")
async def plan(request: Request, task: Task) -> Plan:
    """Lines of inquiry that can be researched side by side."""
    return Plan(inquiries=plan_inquiries(request.question))
