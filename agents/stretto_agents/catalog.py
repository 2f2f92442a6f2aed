"""What the bundled teams offer. Importing this loads no agent, so a launcher can read it freely."""

from pathlib import Path

WORKFLOWS: dict[str, Path] = {
    "research": Path(__file__).parent / "research" / "workflow.yaml",
}

ROLES: dict[str, str] = {
    "research-planning": "stretto_agents.research.planner:agent",
    "source-research": "stretto_agents.research.researcher:agent",
    "findings-analysis": "stretto_agents.research.analyst:agent",
    "quote-review": "stretto_agents.research.reviewer:agent",
}
"""For each skill, the `module:attribute` of the agent that offers it."""
