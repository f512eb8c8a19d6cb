"""The diagnosis of a finished run: its outcome, the cause, and an explanation."""
