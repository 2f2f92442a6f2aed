"""The workflow file: its model, its expressions, and the checks before a run."""
