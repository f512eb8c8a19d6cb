"""A child process that runs pure-Python functions, so that they do not hold this process's GIL.

`multiprocessing` is not used because its spawn method imports the caller's `__main__`, which
would run a script that calls `gdexplorer.show` a second time. Calls and results are pickled over
the child's standard input and output.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import IO, TypeVar, TypeVarTuple

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken

# The frozen build has no interpreter to start, so it starts itself with this argument.
HELPER_ARGUMENT = "--helper-process"

# The child has a lower priority, so that it does not take a core from the GUI thread.
if sys.platform == "win32":
    _CREATION_FLAGS = subprocess.CREATE_NO_WINDOW | subprocess.BELOW_NORMAL_PRIORITY_CLASS
else:
    _CREATION_FLAGS = 0
_NICENESS = 5

_Result = TypeVar("_Result")
_Arguments = TypeVarTuple("_Arguments")


class HelperProcessError(RuntimeError):
    """The child process could not be started, or exited before it returned a result."""


class HelperProcess:
    """One child process, started by the first call and restarted if it has exited.

    Calls run one at a time, so unrelated kinds of work should each have an instance.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def call(
        self,
        function: Callable[[*_Arguments], _Result],
        *arguments: *_Arguments,
        token: CancellationToken = NEVER_CANCELLED,
    ) -> _Result:
        """Return `function(*arguments)`, computed in the child process.

        This blocks, so the GUI thread must not call it. An exception that `function` raises is
        raised here.

        Parameters
        ----------
        function : callable
            A top-level function of an importable module.
        *arguments
            Picklable values.
        token : CancellationToken
            Cancelling it kills the child process.

        Raises
        ------
        CancelledError
            If `token` was cancelled.
        HelperProcessError
            If the child process failed.
        """
        request = pickle.dumps((function, arguments))
        result: _Result
        with self._lock:
            try:
                process = self._get_running_process()
                assert process.stdin and process.stdout
                with token.on_cancel(process.kill):
                    process.stdin.write(request)
                    process.stdin.flush()
                    result, raised = pickle.load(process.stdout)
                token.raise_if_cancelled()
            except BaseException as error:  # An unread response would answer the next call.
                self.close()
                token.raise_if_cancelled()
                if isinstance(error, OSError | EOFError | pickle.UnpicklingError):
                    raise HelperProcessError(f"The helper process failed: {error}") from error
                raise
        if raised is not None:
            raise raised
        return result

    def close(self) -> None:
        """Kill the child process, if there is one."""
        process, self._process = self._process, None
        atexit.unregister(self.close)
        if process:
            with suppress(OSError), process:
                process.kill()

    def _get_running_process(self) -> "subprocess.Popen[bytes]":
        if self._process is None or self._process.poll() is not None:
            self.close()
            is_frozen = getattr(sys, "frozen", False)
            self._process = subprocess.Popen(
                [sys.executable, *([HELPER_ARGUMENT] if is_frozen else ["-P", "-m", __name__])],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                process_group=0,  # Ctrl+C must reach only the parent.
                creationflags=_CREATION_FLAGS,
            )
            atexit.register(self.close)
        return self._process


def serve_requests() -> None:
    """Run calls in the child process until its standard input closes.

    The operating system closes that pipe however the parent ends. Calls run on a second thread,
    so the child notices even during a call.
    """
    if sys.platform != "win32":
        os.nice(_NICENESS)
    requests, responses = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # A print must not corrupt a response.
    executor = ThreadPoolExecutor(1)
    try:
        while True:
            executor.submit(_send_response, responses, *pickle.load(requests))
    finally:
        os._exit(0)


def _send_response(
    responses: IO[bytes], function: Callable[..., object], arguments: tuple[object, ...]
) -> None:
    try:
        try:
            response = pickle.dumps((function(*arguments), None))
        except Exception as error:
            response = pickle.dumps((None, error))
        responses.write(response)
        responses.flush()
    except BaseException:  # Without a response the parent would block forever.
        os._exit(1)


if __name__ == "__main__":
    serve_requests()
