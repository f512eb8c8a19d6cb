import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image
from pypdf import PdfReader

from gdexplorer.cli.main import main

MAIN = Path(__file__).parents[2] / "main.py"
TABLE = "hours,mark\n1,2\n2,3\n4,4\n"


@pytest.fixture
def gdexplorer(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command in an empty directory: (status, standard error)."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        with pytest.raises(SystemExit) as ended:
            main(line.split())
        return ended.value.code, capsys.readouterr().err

    return run


def test_export_table_writes_csv_and_script(gdexplorer):
    Path("marks.csv").write_text(TABLE)
    for name in ("run.CSV", "run.py"):
        assert gdexplorer(f"export marks.csv --iterations 3 --to {name}") == (0, "")
    last_row = Path("run.CSV").read_text().splitlines()[-1].split(",")
    printed = subprocess.run([sys.executable, "run.py"], capture_output=True, text=True).stdout
    final = [float(number) for number in printed.strip("[]\n").split(",")]
    assert final == pytest.approx([float(cell) for cell in last_row[2:4]], rel=1e-12)


@pytest.mark.parametrize(
    ("line", "expected_message"),
    [
        ("--to run.docx", ".webp"),
        ("--to run", ".csv"),
        ("--to nowhere/run.png", "no directory"),
        (f"--to {'a' * 300}.csv", "Could not write"),
        ("--function sinus(x) --to run.gif", "sinus"),
        ("--function bowl --optimizer newton --to run.py", "first-order"),
        ("--function bowl --batch-size 4 --to run.csv", "Mini-batches"),
    ],
)
def test_export_bad_input_exits_2_and_writes_nothing(gdexplorer, line, expected_message):
    status, message = gdexplorer(f"export {line}")
    assert (status, list(Path().iterdir())) == (2, [])
    assert expected_message in message


@pytest.mark.parametrize("source", ["marks.csv", "--data ./marks.csv", "marks.gdscene"])
def test_export_to_source_table_is_rejected(gdexplorer, source):
    Path("marks.csv").write_text(TABLE)
    gdexplorer("run marks.csv --iterations 3 --save marks.gdscene")
    status, message = gdexplorer(f"export {source} --to marks.csv")
    assert (status, Path("marks.csv").read_text()) == (2, TABLE)
    assert "would replace" in message


@pytest.mark.parametrize("with_answers", [False, True])
def test_export_lesson_to_pdf_writes_handout(gdexplorer, tmp_path, qapp, with_answers):
    path = tmp_path / "a.pdf"
    assert gdexplorer("export step-size --to a.pdf" + " --answers" * with_answers)[0] == 0
    pages = PdfReader(path).pages
    text = " ".join(" ".join(page.extract_text() for page in pages).split())
    assert all(
        each in text for each in ("1. Too timid", "Will it reach the bottom?", "6. Your turn")
    )
    assert ("it is still at 3.49" in text) == ("One solution" in text) == with_answers
    assert sum(len(page.images) for page in pages) == 6


@pytest.mark.parametrize("arguments", ["step-size --step-size 1", "--function bowl --answers"])
def test_export_handout_with_unsuitable_options_is_rejected(gdexplorer, tmp_path, arguments):
    status, error = gdexplorer(f"export {arguments} --to a.pdf")
    assert status == 2 and "handout" in error and not list(tmp_path.iterdir())


def test_export_figure_without_display_succeeds_silently(tmp_path):
    bare = {key: value for key, value in os.environ.items() if "DISPLAY" not in key}
    command = [sys.executable, MAIN, "export", "--function", "bowl", "--dark", "--to", "a.png"]
    done = subprocess.run(
        command, cwd=tmp_path, env=bare | {"QT_QPA_PLATFORM": "xcb"}, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.size == (1920, 1080)
        assert max(picture.getpixel((0, 0))) < 60


@pytest.mark.parametrize("name", ["run.csv", "run.gif"])
def test_export_killed_midway_keeps_existing_file(tmp_path, name):
    target = tmp_path / name
    target.write_text("earlier")
    long_run = ["--iterations", "5000000", "--tolerance", "0"]
    with subprocess.Popen([sys.executable, MAIN, "export", *long_run, "--to", target]) as process:
        while not list(tmp_path.glob(".*.part.*")):
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    assert target.read_text() == "earlier"
