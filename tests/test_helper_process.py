import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

import pytest

from gdexplorer.cancellation import CancellationToken
from gdexplorer.helper_process import HELPER_ARGUMENT, HelperProcess, HelperProcessError

ROOT = Path(__file__).parents[1]

# Connects to the test, which then sees the connection close when the helper process exits.
BLOCKING_CALL = """
import socket, time
connection = socket.create_connection(("127.0.0.1", {port}))
time.sleep(60)
"""


@pytest.fixture
def helper():
    helper = HelperProcess()
    yield helper
    helper.close()


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        yield server


def get_blocking_source(server):
    return BLOCKING_CALL.format(port=server.getsockname()[1])


def test_call_runs_in_one_other_process_and_ignores_its_output(helper):
    process_id = helper.call(os.getpid)
    assert helper.call(print, "not a pickle") is None
    assert helper.call(divmod, 7, 2) == (3, 1)
    assert helper.call(os.getpid) == process_id != os.getpid()


def test_call_exception_is_raised_in_caller(helper):
    with pytest.raises(ValueError, match="invalid literal"):
        helper.call(int, "x")
    with pytest.raises(TypeError, match="pickle"):
        helper.call(threading.Lock)


def test_call_after_crash_restarts_process(helper):
    with pytest.raises(HelperProcessError):
        helper.call(os._exit, 3)
    assert helper.call(abs, -2) == 2


def test_call_cancelled_token_interrupts_it(helper, server):
    token = CancellationToken()
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(helper.call, exec, get_blocking_source(server), {}, token=token)
        with server.accept()[0]:
            token.cancel()
            assert isinstance(future.exception(timeout=30), CancelledError)
    assert helper.call(time.sleep, 0) is None


def test_unguarded_script_runs_once_and_killing_it_ends_busy_helper(server, tmp_path):
    script, log = tmp_path / "script.py", tmp_path / "log.txt"
    script.write_text(
        "from gdexplorer.helper_process import HelperProcess\n"
        f"with open({str(log)!r}, 'a') as file: file.write('ran')\n"
        f"HelperProcess().call(exec, {get_blocking_source(server)!r}, dict())\n"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, script], env=environment) as parent:
        connection, _ = server.accept()
        parent.kill()
    with connection, pytest.raises((EOFError, ConnectionResetError)):
        connection.settimeout(30)
        if not connection.recv(1):
            raise EOFError
    assert log.read_text() == "ran"


def test_frozen_build_starts_its_own_entry_point_as_helper(helper, monkeypatch):
    interpreter, popen = sys.executable, subprocess.Popen

    def start_entry_point(command, **options):
        assert command == [interpreter, HELPER_ARGUMENT]
        return popen([interpreter, ROOT / "main.py", HELPER_ARGUMENT], **options)

    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(subprocess, "Popen", start_entry_point)
    assert helper.call(abs, -2) == 2
