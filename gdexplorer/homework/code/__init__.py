"""Checks of a student's own cost, gradient and descent loop, by calling them.

`signature` gives each argument a role, `conventions` lists the forms that the values may take, and
`program` selects the convention that explains the most. The `check_*` modules then compare numbers,
and `observation` finds the line at which a mistake happens.
"""
