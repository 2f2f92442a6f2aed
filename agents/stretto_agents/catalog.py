"""What the bundled teams offer. Importing this loads no agent, so a launcher can read it freely."""

from pathlib import Path

WORKFLOWS: dict[str, Path] = {
    "research": Path(__file__).parent / "research" / "workflow.yaml",
    "research-supervised": Path(__file__).parent / "research" / "supervised.yaml",
    "research-solo": Path(__file__).parent / "research" / "solo.yaml",
}

SUITES: dict[str, Path] = {
    "research": Path(__file__).parent / "research" / "suite" / "suite.yaml",
}

ROLES: dict[str, str] = {
    "research-planning": "stretto_agents.research.planner:agent",
    "source-research": "stretto_agents.research.researcher:agent",
    "findings-analysis": "stretto_agents.research.analyst:agent",
    "quote-review": "stretto_agents.research.reviewer:agent",
    "research-supervision": "stretto_agents.research.lead:agent",
    "solo-research": "stretto_agents.research.solo:agent",
}
"""For each skill, the `module:attribute` of the agent that offers it."""
