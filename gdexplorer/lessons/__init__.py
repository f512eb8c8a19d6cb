"""Lessons: pages of text and scenes, with a final challenge. A lesson is data and runs no code."""
