"""The only truth about runs: its tables, its queries, and the files that it refers to."""
