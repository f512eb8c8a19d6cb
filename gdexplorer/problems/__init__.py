"""Optimization problems: formulas, Python functions, and fits of a model and a loss to data."""
