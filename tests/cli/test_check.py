import json
import re
import shlex
from pathlib import Path

import pytest

from gdexplorer.cli.main import main

# Each step multiplies x − 1 by 0.9, and y by 0.5.
BOWL = "--function '(x-1)^2 + 5y^2' --start 4,3 --step-size 0.05 --iterations 2"
SUBMISSIONS = {
    "ada.csv": "4,3\n3.7,1.5\n3.43,0.75",
    "ben.csv": "",
    "cy.csv": "4,3\n4.3,4.5\n4.63,6.75",
}


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Return a function that runs the command beside a class directory: (status, output)."""
    monkeypatch.chdir(tmp_path)
    Path("class").mkdir()
    for name, text in SUBMISSIONS.items():
        Path("class", name).write_text(text)

    def run(command_line):
        with pytest.raises(SystemExit) as exit_info:
            main(["check", *shlex.split(command_line)])
        return exit_info.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("answer", "mistakes"),
    [
        ("--gradient '2x - 2; 10y'", []),
        ("--gradient '-2(x - 1); -10y'", ["sign"]),
        ("--final 3.43,0.75", []),
        ("--final 3.7,1.5", ["off-by-one"]),
        ("--final -3.141,2.718", ["other"]),
        ("--iterates class/ada.csv", []),
        ("--gradient 'dy = 10y; dx = 2x - 2'", []),
        ("--final 'y = 0.75, x = 3.43'", []),
    ],
    ids=str,
)
def test_check_exit_status_shows_whether_correct(check, answer, mistakes):
    status, output = check(f"{BOWL} {answer} --json")
    (result,) = json.loads(output)["results"]
    assert (status, result["mistakes"]) == (1 if mistakes else 0, mistakes)
    assert result["correct"] == (not mistakes) and result["explanation"]


@pytest.mark.parametrize(
    "files", ["class", "class/*.csv", "class/ada.csv class/ben.csv class/cy.csv"]
)
def test_check_several_files_gives_a_result_each(check, files):
    status, output = check(f"{BOWL} --iterates {files} --json")
    keys = ("name", "readable", "mistakes", "first_wrong_step")
    assert [[row[key] for key in keys] for row in json.loads(output)["results"]] == [
        ["ada.csv", True, [], None],
        ["ben.csv", False, ["other"], None],
        ["cy.csv", True, ["sign"], 1],
    ]
    assert status == 1


def test_check_scene_file_sets_the_run_and_summary_counts(check):
    scene = {"format": 1, "function": "(x-1)^2 + 5y^2", "start": [4, 3], "step_size": 0.05}
    Path("set.gdscene").write_text(json.dumps(scene))
    *rows, last = check("--iterates class set.gdscene")[1].splitlines()
    assert rows[2].startswith("cy.csv   Mistake: sign. Step 1 is the first that is wrong")
    assert last == "1 of 3 correct, 1 not checked."


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("", "one thing to check"),
        ("--final 1,2 --gradient 'x; y'", "one thing to check"),
        ("--final 1", "2, not 1"),
        ("--gradient '2x +; y'", "position"),
        ("--iterates class/ben.csv", "empty"),
        ("--iterates nobody.csv", "no file"),
    ],
)
def test_check_invalid_input_exits_2_with_message(check, answer, message):
    status, output = check(f"{BOWL} {answer}")
    assert status == 2 and message in output


@pytest.mark.parametrize(
    ("option", "mistakes"), [("--iterations 9", ["incomplete"]), ("", [])], ids=["set", "open"]
)
def test_check_short_table_is_incomplete_only_if_iterations_are_set(check, option, mistakes):
    _, output = check(f"{BOWL.replace('--iterations 2', option)} --iterates class/ada.csv --json")
    assert json.loads(output)["results"][0]["mistakes"] == mistakes


def test_check_omitted_settings_assume_plain_unscaled_descent(check):
    Path("houses.csv").write_text("area,price\n1000,210\n1500,290\n2200,455\n3000,590")
    gradient = "2 mean(θ0 + θ1 x - y); 2 mean((θ0 + θ1 x - y) x)"
    assert check(f"houses.csv --gradient '{gradient}'")[0] == 0
    # From zero, one plain step is proportional to (mean(y), mean(xy)) = (386.25, 854000).
    _, output = check("houses.csv --iterations 1 --final 9,9")
    intercept, slope = map(
        float, re.search(r"be \((.+?),\s(.+?)\)", " ".join(output.split())).groups()
    )
    assert slope / intercept == pytest.approx(854_000 / 386.25, rel=1e-4)
