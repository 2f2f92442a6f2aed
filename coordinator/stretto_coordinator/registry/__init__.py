"""Who offers which skill, who may, and who is healthy."""
