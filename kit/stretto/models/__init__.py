"""Roles: judgement by a model or by rules, under a task's contract.

Only `loop` and what it imports need pydantic-ai, and they are loaded when a model is configured.
"""
