import json
from pathlib import Path

import pytest

from gdexplorer.cli.main import main
from gdexplorer.scene.file import load_scene


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, qapp):
    """Return a function that runs a command beside an assignment on x², with step size 0.25."""

    def run_command(command_line):
        with pytest.raises(SystemExit) as exit_info:
            main(command_line.split())
        return exit_info.value.code, "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    Path("roster.csv").write_text("name,email\nAda,a@example.org\nBen,\nCy,\n")
    run_command("run --function x^2 --start 4 --step-size 0.25 --iterations 4 --save hw.gdscene")
    assert run_command("assign hw.gdscene --roster roster.csv --to out")[0] == 0
    return run_command


def write_submission(name, factors):
    (start,) = load_scene(f"out/{name}.gdscene").start
    Path(f"{name.lower()}.csv").write_text("\n".join(str(start * each) for each in factors))


def test_assign_roster_gives_sheets_scenes_and_key(run):
    names = {f"{name}.{suffix}" for name in ("Ada", "Ben", "Cy") for suffix in ("pdf", "gdscene")}
    assert {path.name for path in Path("out").iterdir()} == {*names, "key.csv"}
    assert Path("out/Ada.pdf").read_bytes().startswith(b"%PDF")


def test_check_assignment_reports_scores_missing_and_unmatched(run):
    write_submission("Ada", [1, 1 / 2, 1 / 4, 1 / 8, 1 / 16])
    write_submission("Ben", [1, 1 / 2, 1 / 4, 1 / 5, 1 / 10])
    Path("di.csv").write_text("1\n2\n")
    assert run("check --assignment out --iterates ada.csv")[0] == 0
    command = "check --assignment out --iterates ada.csv ben.csv di.csv"
    status, output = run(f"{command} --json")
    report = json.loads(output)
    scores = [(each["name"], each["student"], each["score"]) for each in report["results"]]
    assert scores == [("ada.csv", "Ada", 1), ("ben.csv", "Ben", 0.5), ("di.csv", None, 0)]
    assert (status, report["missing"], report["unmatched"]) == (1, ["Cy"], ["di.csv"])
    assert "1 of 3 correct, 1 missing, 1 unmatched" in run(f"{command} --gradebook grades.csv")[1]
    assert '"Cy","","missing"' in Path("grades.csv").read_text(encoding="utf-8-sig")


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("assign hw.gdscene --roster absent.csv --to new", "no file"),
        ("assign hw.gdscene --roster roster.csv --to roster.csv", "Could not use the directory"),
        ("assign hw.gdscene --seed 1 --roster roster.csv --to out", "nothing was written"),
        ("check --assignment . --iterates roster.csv", "no key.csv"),
        ("check hw.gdscene --assignment out --iterates roster.csv", "only --iterates"),
    ],
    ids=["no-roster", "file-as-directory", "other-assignment", "no-key", "scene-too"],
)
def test_assignment_commands_invalid_input_exits_with_2(run, command_line, message):
    status, output = run(command_line)
    assert status == 2 and message in output
