"""Analyses of a whole view: critical points, basins of attraction and the step-size sweep."""
