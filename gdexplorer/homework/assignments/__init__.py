"""Assignments: a variant of one run for each student of a roster, and the grading of each."""
