"""The task runner: functions run on a thread pool, and their results reach the GUI thread."""

import time
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import Any

from PySide6.QtCore import QEventLoop, QObject, Qt, QTimer, Signal

from gdexplorer.cancellation import CancellationToken
from gdexplorer.errors import InputError

_ResultCallback = Callable[[Any], object]

# Threads start on demand and a key uses at most one, so slow keys never block fast ones.
_MAX_THREADS = 32
_DELIVERY_BUDGET_SECONDS = 0.004  # Per iteration of the event loop.


class Policy(Enum):
    """What submitting a task does to earlier tasks with the same key."""

    LATEST = auto()
    """They are cancelled. For results that depend on the current input, such as a picture."""
    FIFO = auto()
    """They finish first, even at shutdown. For side effects, such as writing a file."""


@dataclass(eq=False)
class _Task:
    key: str
    function: Callable[[CancellationToken], object]
    on_result: _ResultCallback | None
    on_error: Callable[[InputError], object] | None
    policy: Policy
    description: str
    token: CancellationToken = field(default_factory=CancellationToken)
    future: Future[None] | None = None
    has_delivered: bool = False


class TaskRunner(QObject):
    """Runs tasks in the background, one at a time for each key.

    Only the GUI thread may call its methods, and all callbacks and signals run on that thread.

    Attributes
    ----------
    status_changed : Signal(str, str)
        A key and the description of its running task, which is empty once that task has ended.
    """

    became_idle = Signal()
    status_changed = Signal(str, str)
    _queue_emptied = Signal(str)
    _callback_posted = Signal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._pool = ThreadPoolExecutor(_MAX_THREADS, "task")
        self._queues: dict[str, deque[_Task]] = {}  # The first task of each queue is running.
        self._callbacks: deque[Callable[[], None]] = deque()
        self._is_shut_down = False
        self._start_timer = QTimer(self, interval=1, singleShot=True)
        self._start_timer.timeout.connect(self._start_tasks)
        self._delivery_timer = QTimer(self, interval=0, singleShot=True)
        self._delivery_timer.timeout.connect(self._run_callbacks)
        self._callback_posted.connect(self._run_callbacks, Qt.ConnectionType.QueuedConnection)

    @property
    def is_idle(self) -> bool:
        """Whether every task has ended and its results have been delivered."""
        return not self._queues

    def is_busy(self, key: str) -> bool:
        """Return whether a task with `key` has yet to end."""
        return key in self._queues

    def has_pending(self, key: str) -> bool:
        """Return whether a task with `key` is waiting for an earlier one to end."""
        return len(self._queues.get(key, ())) > 1

    def submit(
        self,
        key: str,
        function: Callable[[CancellationToken], object],
        on_result: _ResultCallback | None = None,
        on_error: Callable[[InputError], object] | None = None,
        *,
        policy: Policy = Policy.LATEST,
        keep_first: bool = False,
        description: str = "",
    ) -> CancellationToken:
        """Run `function(token)` on a pool thread. A cancelled task calls neither callback.

        Parameters
        ----------
        key : str
            Identifies the tasks that `policy` orders.
        function : callable
            Must not touch widgets. It may raise `CancelledError`.
        on_result : callable, optional
            Receives the return value or, if that is a generator, each value that it yields.
        on_error : callable, optional
            Receives the `InputError` that `function` raises. Any other exception is passed as
            the `__cause__` of an `InputError`, and is then raised on the GUI thread.
        policy : Policy
            What happens to earlier tasks with `key`.
        keep_first : bool
            With `Policy.LATEST`, let the running task deliver one result before it is cancelled,
            so that results keep arriving during a drag that submits continuously.
        description : str
            Text for `status_changed`.

        Returns
        -------
        CancellationToken
            The task's token, which also holds its progress.
        """
        task = _Task(key, function, on_result, on_error, policy, description)
        if self._is_shut_down:
            task.token.cancel()
        elif key not in self._queues:
            self._queues[key] = deque([task])
            self.status_changed.emit(key, description)
            # Start after the current frame: sharing the GIL slows painting severalfold.
            QTimer.singleShot(0, self._start_timer, self._start_timer.start)
        else:
            queue = self._queues[key]
            if policy is Policy.LATEST:
                self._cancel_pending(queue)
                if queue[0].has_delivered or not keep_first:
                    queue[0].token.cancel()
            queue.append(task)
        return task.token

    def cancel(self, key: str) -> None:
        """Cancel every task with `key`, without waiting for the running one to stop."""
        if queue := self._queues.get(key):
            self._cancel_pending(queue)
            queue[0].token.cancel()
            self.status_changed.emit(key, "")

    def wait_until_idle(self, key: str, description: str = "") -> None:
        """Process events, except user input, until every task with `key` has ended."""
        loop = QEventLoop()
        self._queue_emptied.connect(loop.quit)
        while self.is_busy(key):
            self.status_changed.emit(key, description)
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)

    def shutdown(self) -> None:
        """Finish the FIFO tasks, cancel the others, and wait. Later tasks are ignored."""
        self._is_shut_down = True
        for key, queue in self._queues.items():
            if queue[0].policy is Policy.LATEST:
                self.cancel(key)
        self._start_tasks()
        self._pool.shutdown()
        for queue in self._queues.values():
            for task in list(queue)[1:]:
                self._run_task(task)
        self._queues.clear()
        self._callbacks.clear()
        self._queue_emptied.emit("")

    def _cancel_pending(self, queue: deque[_Task]) -> None:
        while len(queue) > 1:
            queue.pop().token.cancel()

    def _start_tasks(self) -> None:
        for queue in self._queues.values():
            self._start_task(queue[0])

    def _start_task(self, task: _Task) -> None:
        task.future = task.future or self._pool.submit(self._run_task, task)

    def _run_task(self, task: _Task) -> None:
        """Run `task` on a pool thread."""
        try:
            returned = task.function(task.token)
            for result in returned if isinstance(returned, Generator) else [returned]:
                task.token.raise_if_cancelled()
                self._post_callback(partial(self._deliver_result, task, result))
        except BaseException as error:
            self._post_callback(partial(self._finish_task, task, error))
        else:
            self._post_callback(partial(self._finish_task, task, None))

    def _post_callback(self, callback: Callable[[], None]) -> None:
        self._callbacks.append(callback)
        self._callback_posted.emit()

    def _run_callbacks(self) -> None:
        """Run callbacks within a time budget, so that input is handled between slow ones."""
        if self._delivery_timer.isActive():
            return
        deadline = time.perf_counter() + _DELIVERY_BUDGET_SECONDS
        try:
            while self._callbacks and time.perf_counter() < deadline:
                self._callbacks.popleft()()
        finally:
            if self._callbacks or time.perf_counter() >= deadline:
                self._delivery_timer.start()

    def _is_superseded(self, task: _Task) -> bool:
        return task.policy is Policy.LATEST and self.has_pending(task.key)

    def _deliver_result(self, task: _Task, result: object) -> None:
        if not task.token.is_cancelled:
            task.has_delivered = True
            if self._is_superseded(task):
                task.token.cancel()
            if task.on_result:
                task.on_result(result)

    def _finish_task(self, task: _Task, error: BaseException | None) -> None:
        is_obsolete = task.token.is_cancelled or self._is_superseded(task)
        queue = self._queues[task.key]
        queue.popleft()
        if queue:
            self._start_task(queue[0])
        else:
            del self._queues[task.key]
        self.status_changed.emit(task.key, queue[0].description if queue else "")
        try:
            if error and not isinstance(error, CancelledError):
                _report_error(task, error, is_obsolete)
        finally:
            if not queue:
                self._queue_emptied.emit(task.key)
            if self.is_idle:
                self.became_idle.emit()


def _report_error(task: _Task, error: BaseException, is_obsolete: bool) -> None:
    """Pass `error` to the task's `on_error`, and raise it unless it is a handled `InputError`."""
    reported = error
    if not isinstance(reported, InputError):
        reported = InputError("An unexpected error stopped it.")
        reported.__cause__ = error
    if task.on_error and not is_obsolete:
        task.on_error(reported)
    if reported is not error or not (task.on_error or is_obsolete):
        raise error
