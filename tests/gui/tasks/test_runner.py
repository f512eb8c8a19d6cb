import threading
import time

import pytest
from PySide6.QtCore import QTimer

from gdexplorer.errors import InputError
from gdexplorer.gui.tasks.runner import Policy, TaskRunner


@pytest.fixture
def runner(qapp):
    runner = TaskRunner()
    yield runner
    runner.shutdown()


def raise_input_error(token):
    raise InputError("No.")


def test_submit_generator_delivers_each_value_in_order_on_gui_thread(qtbot, runner):
    values, results = [(1, 2), None, {3: 4}], []
    runner.submit(
        "a",
        lambda token: (value for value in values),
        lambda result: results.append((result, threading.current_thread())),
    )
    qtbot.waitUntil(lambda: runner.is_idle)
    assert results == [(value, threading.main_thread()) for value in values]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        pytest.param({}, [30, 31], id="latest"),
        pytest.param({"keep_first": True}, [0, 30, 31], id="keep_first"),
        pytest.param({"policy": Policy.FIFO}, [0, 1, 10, 11, 20, 21, 30, 31], id="fifo"),
    ],
)
def test_submit_same_key_follows_policy(qtbot, runner, options, expected):
    results = []
    for base in (0, 10, 20, 30):
        runner.submit("a", lambda _, b=base: (b + n for n in (0, 1)), results.append, **options)
    qtbot.waitUntil(lambda: runner.is_idle)
    assert results == expected


def test_submit_blocked_keys_do_not_delay_another_and_can_be_cancelled(qtbot, runner):
    gate, results = threading.Event(), []
    for key in "abcdef":
        runner.submit(key, lambda token: gate.wait(10), results.append)
    runner.submit("fast", lambda token: "fast", results.append)
    qtbot.waitUntil(lambda: results == ["fast"])
    for key in "abcde":
        runner.cancel(key)
    gate.set()
    qtbot.waitUntil(lambda: runner.is_idle)
    assert results == ["fast", True]


def test_delivery_slow_callbacks_are_interleaved_with_other_events(qtbot, runner):
    events = []

    def handle_slowly(result):
        events.append(result)
        QTimer.singleShot(0, lambda: events.append("input"))
        time.sleep(0.03)  # The simulated cost of the callback.

    runner.submit("a", lambda token: (n for n in range(3)), handle_slowly)
    qtbot.waitUntil(lambda: len(events) == 6)
    assert events == [0, "input", 1, "input", 2, "input"]


def test_on_error_receives_input_error_without_raising(qtbot, runner):
    errors = []
    runner.submit("a", raise_input_error, on_error=errors.append)
    qtbot.waitUntil(lambda: runner.is_idle)
    assert [str(error) for error in errors] == ["No."]


def test_unexpected_error_is_reported_and_raised_and_queue_continues(qtbot, runner):
    errors, results = [], []
    with qtbot.captureExceptions() as raised:
        runner.submit("a", lambda token: 1 / 0, on_error=errors.append, policy=Policy.FIFO)
        runner.submit("a", lambda token: "next", results.append, policy=Policy.FIFO)
        qtbot.waitUntil(lambda: runner.is_idle)
    assert [type(error.__cause__) for error in errors] == [ZeroDivisionError]
    assert [error_type for error_type, *_ in raised] == [ZeroDivisionError]
    assert results == ["next"]


def test_cancel_stops_task_at_its_next_progress_report(qtbot, runner):
    gate, steps = threading.Event(), []

    def report_twice(token):
        token.report_progress(0.5)
        gate.wait(10)
        token.report_progress(1.0)
        steps.append("finished")

    token = runner.submit("a", report_twice, steps.append, steps.append)
    qtbot.waitUntil(lambda: token.progress == 0.5)
    runner.cancel("a")
    gate.set()
    runner.wait_until_idle("a")
    assert (steps, runner.is_idle) == ([], True)


def test_status_changed_carries_description_while_task_runs(runner):
    statuses = []
    runner.status_changed.connect(lambda key, description: statuses.append(description))
    for description in ("first", "second"):
        runner.submit("a", lambda token: None, policy=Policy.FIFO, description=description)
    runner.wait_until_idle("a", "waiting")
    assert statuses == ["first", "waiting", "second", ""]


def test_shutdown_finishes_fifo_tasks_and_cancels_others(runner):
    writes = []
    for index in range(3):
        runner.submit(
            "write",
            lambda token, i=index: writes.append((i, token.is_cancelled)),
            policy=Policy.FIFO,
        )
    token = runner.submit("draw", lambda token: None)
    runner.shutdown()
    assert writes == [(0, False), (1, False), (2, False)]
    assert token.is_cancelled
