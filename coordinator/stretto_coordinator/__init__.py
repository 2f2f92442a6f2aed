"""The coordinator: it runs workflows across agents, and keeps the ledger of every run."""
