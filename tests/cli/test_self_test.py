import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gdexplorer.cli.self_test import _CHECKS

ROOT = Path(__file__).parents[2]


def run_without_display(directory, *arguments):
    display_variables = ("QT_QPA_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY")
    environment = {key: value for key, value in os.environ.items() if key not in display_variables}
    command = [sys.executable, "main.py", *arguments]
    return subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, encoding="utf-8"
    )


def test_self_test_missing_data_file_fails_only_that_check(tmp_path):
    for name in ("gdexplorer", "resources", "docs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "main.py", tmp_path)
    (tmp_path / "resources" / "data" / "engel.csv").unlink()
    process = run_without_display(tmp_path, "self-test")
    assert process.returncode == 1
    assert process.stderr.startswith("FAIL data sets")
    assert "engel.csv" in process.stderr
    assert process.stdout.endswith(f"\n{len(_CHECKS) - 1} passed, 1 failed\n")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_open_without_display_exits_with_message():
    process = run_without_display(ROOT)
    assert process.returncode == 2
    assert "no display" in process.stderr
