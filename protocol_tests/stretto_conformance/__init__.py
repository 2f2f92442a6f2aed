"""Checks any A2A 1.0 agent over the wire. Start at `suite.run`.

Nothing is imported here, since pytest loads `pytest_plugin` into every suite.
"""
