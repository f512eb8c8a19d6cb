"""Background work: the task runner and the worker that streams iterates."""
