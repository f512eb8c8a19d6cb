"""Exports that need no window: the iterates as CSV, and a standalone NumPy script."""
