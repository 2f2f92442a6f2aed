"""Compares workflows on a set of cases: what they answer, how they got there, what it cost."""
