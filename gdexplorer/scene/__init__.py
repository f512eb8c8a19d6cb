"""The scene: its value, edits, undo history, resolution of defaults, execution and file format."""
