"""Exports as coroutines on the GUI thread.

Only the GUI thread may paint widgets, so an export is a generator that does a few milliseconds of
work each time it is resumed, and hands everything else to a task runner. It yields the fraction
that is done, or 0 if that is unknown. Closing the generator cancels the export.
"""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import TypeVar

from PySide6.QtCore import QCoreApplication

from gdexplorer.cancellation import CancellationToken
from gdexplorer.errors import InputError
from gdexplorer.gui.tasks.runner import TaskRunner

_Result = TypeVar("_Result")
Steps = Generator[float, None, _Result]

_TASK_KEY = "export"


def await_task(
    tasks: TaskRunner, function: Callable[[CancellationToken], _Result], start_fraction: float = 0.0
) -> Steps[_Result]:
    """Run `function` on `tasks` and return its result. Shutting `tasks` down cancels it.

    The task's progress is yielded as a fraction between `start_fraction` and 1.
    """
    results: list[_Result] = []
    errors: list[InputError] = []
    token = tasks.submit(_TASK_KEY, function, results.append, errors.append)
    while tasks.is_busy(_TASK_KEY):
        yield start_fraction + (1 - start_fraction) * token.progress
    if errors:
        raise errors[0]
    return results[0]


def run_to_completion(steps: Steps[_Result]) -> _Result:
    """Resume `steps` until it returns, processing events in between. For use with no window."""
    with closing(steps):
        while True:
            try:
                next(steps)
            except StopIteration as stop:
                return stop.value
            QCoreApplication.processEvents()
            time.sleep(0.001)  # releases the GIL to the tasks
