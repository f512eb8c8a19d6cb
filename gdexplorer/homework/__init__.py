"""Grading of a student's gradient, final point, iterates or code.

A mistake is identified by simulation: each common mistake is applied to the assigned run as a
`Mutation`, and the simplest one that reproduces the student's numbers is reported.
"""
