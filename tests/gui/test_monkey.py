import subprocess
import sys
from pathlib import Path


def test_window_random_actions_cause_no_failure():
    command = [sys.executable, "-m", "tests.gui.monkey", "1", "500"]
    process = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert process.stdout.endswith("\n0 failures\n"), process.stdout + process.stderr
    assert process.returncode == 0, process.stderr
