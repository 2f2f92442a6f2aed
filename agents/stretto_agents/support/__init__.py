"""The support team: specialists propose a refund, and one agent pays it."""
