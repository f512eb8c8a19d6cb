"""Reusable plots that take NumPy arrays and know nothing of the engine or the session."""
