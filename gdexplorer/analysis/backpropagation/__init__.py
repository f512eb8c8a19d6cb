"""Backpropagation through one objective or one row of a fit, vertex by vertex."""
