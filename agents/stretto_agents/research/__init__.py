"""The research team: it answers a question with quotes from the files that it is given."""
