"""`show`, which opens the window from Python."""

from gdexplorer.analysis.run import Run
from gdexplorer.api.inline import format_runs
from gdexplorer.api.shell import display_html, enable_qt_event_loop, is_in_notebook
from gdexplorer.errors import InputError
from gdexplorer.ranges import check_types
from gdexplorer.scene.from_run import create_scene_from_run, prepare_for_views


def show(run: Run | None = None, *other_runs: Run, block: bool | None = None) -> None:
    """Open the window, on a race of the runs that are given.

    In a notebook that has no display, the race is shown in the cell's output instead.

    Parameters
    ----------
    run, *other_runs
        Up to 12 results of `gradient_descent` or `diagnose`, on the same objective. A Python
        function is sampled in this process, from other threads, one call at a time.
    block
        Whether to return only once the window is closed. By default a script waits, and IPython
        keeps the window running between inputs. False needs IPython or a running Qt event loop.

    Raises
    ------
    InputError
        If an argument is not a run, or if the runs have different objectives.
    RuntimeError
        If there is no display, outside a notebook.
    """
    # Imported here, so that importing the package loads no Qt.
    from gdexplorer.gui.app.display import get_display_error

    check_types(block=block)
    runs = [*([] if run is None else [run]), *other_runs]
    for each in runs:
        if not isinstance(each, Run):
            raise InputError(
                f"Each run must be a result of gradient_descent or diagnose, not "
                f"{type(each).__name__}. Pass several as show(first, second).",
                "run",
            )
    scene = prepare_for_views(create_scene_from_run(*runs)) if runs else None
    if reason := get_display_error():
        if not (runs and is_in_notebook()):
            raise RuntimeError(reason)
        display_html(format_runs(runs))
        return

    from gdexplorer.gui.app import application

    application.get_application()  # before IPython makes one of its own
    has_event_loop = not block and (
        enable_qt_event_loop(application.process_events) or block is not None
    )
    (application.open_window if has_event_loop else application.show_window)(scene)
