"""Access to the IPython shell that is running this process. IPython is not a dependency."""

import sys
from collections.abc import Callable
from contextlib import suppress

_POLL_SECONDS = 0.004


def _get_shell() -> object:
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def is_in_notebook() -> bool:
    """Return whether the shell is a Jupyter kernel, whose front end can display HTML."""
    return hasattr(_get_shell(), "kernel")


def display_html(html: str) -> None:
    """Add `html` to the output of the notebook's current cell."""
    sys.modules["IPython"].display.display_html(html, raw=True)


def enable_qt_event_loop(process_events: Callable[[], bool]) -> bool:
    """Have an interactive shell process Qt's events between inputs, and return whether it does.

    `process_events` handles the pending events, and returns whether a window is still open.
    """
    shell = _get_shell()

    def is_qt_enabled() -> bool:
        return str(getattr(shell, "active_eventloop", None)).startswith("qt")

    if is_qt_enabled():
        return True
    if is_in_notebook():
        # With ipykernel 7's own Qt loop, a cell that is queued behind another may never run.
        _poll_in_kernel(process_events)
        return True
    enable_gui = getattr(shell, "enable_gui", None)
    if enable_gui and getattr(getattr(shell, "parent", None), "interact", True):
        with suppress(ImportError, NotImplementedError):  # a shell that has no event loops
            enable_gui("qt")
    return is_qt_enabled()


def _poll_in_kernel(process_events: Callable[[], bool]) -> None:
    """Call `process_events` from the kernel's asyncio loop, until it returns False."""
    loop = sys.modules["asyncio"].get_event_loop()

    def poll_events() -> None:
        if process_events():
            loop.call_later(_POLL_SECONDS, poll_events)

    loop.call_soon(poll_events)
