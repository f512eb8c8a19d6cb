"""Tests of the `run` and `list` commands."""

import pytest


def test_run_iris_from_distant_start_reaches_least_squares_solution(run_json):
    result = run_json(
        *[
            "--data",
            "iris",
            "--start",
            "100,0.4158",
            "--step-size",
            "0.001",
            "--iterations",
            "100,000",
        ]
    )
    run = result["runs"][0]
    assert (result["rows_used"], result["rows_dropped"]) == (150, 0)
    assert run["parameters"] == pytest.approx({"θ0": -0.363076, "θ1": 0.415755}, abs=1e-6)
    assert (run["loss"], run["stable_step_size"]) == pytest.approx((0.042067, 0.055412), abs=1e-6)
    assert (run["optimizer"], run["outcome"], run["accuracy"]) == ("gd", "converged", None)


def test_run_log_loss_selects_class_columns(run_json):
    run = run_json("--loss", "log-loss")["runs"][0]
    assert list(run["parameters"].values()) == pytest.approx([-21.1256, 12.9475], abs=1e-3)
    assert run["accuracy"] == 0.96


def test_run_json_overflow_is_null(run_json):
    run = run_json(
        *["--function", "x^2", "--start", "-1", "--step-size", "5", "--iterations", "1000"]
    )["runs"][0]
    assert (run["loss"], run["outcome"]) == (None, "diverged")


def test_run_saved_race_repeats_and_accepts_overrides(run_json, tmp_path):
    scene = tmp_path / "race.gdscene"
    race = [
        "--function",
        "ravine",
        "--noise",
        "0.1",
        "--optimizer",
        "adam",
        "--optimizer",
        "momentum:momentum=0.5",
    ]
    first = run_json(*race, "--save", scene)
    assert [run["optimizer"] for run in first["runs"]] == ["adam", "momentum:momentum=0.5"]
    assert run_json(scene) == first
    assert [run["iterations"] for run in run_json(scene, "--iterations", 3)["runs"]] == [3, 3]


def test_run_table_with_missing_value_reports_dropped_row(run_command, tmp_path):
    table = tmp_path / "marks.csv"
    table.write_text("Hours;Score\n1;3,5\n2;NA\n3;7,5\n5;11,5\n")
    status, out, _ = run_command("run", table, "--x", "hours", "--y", "2")
    assert status == 0
    assert "3 rows used; 1 dropped" in out
    assert "θ0 = 1.5   intercept\n  θ1 = 2     Hours\n" in out


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ("--function rosenbrok", "rosenbrock"),
        ("--function (x+1", "bracket"),
        ("--function x^2 --step-size nan", "step size"),
        ("--function x^2 --step-size -1", "step size"),
        ("--function x^2 --start 1,2", "start"),
        ("--function x^2 --start one", "start"),
        ("--function x^2 --iterations 1e8", "10 million"),
        ("--function x^2 --loss mae", "function or data"),
        ("--function x^2 --data iris", "function or data"),
        ("--function x^2" + " --optimizer gd" * 13, "12"),
        ("--data iris --maximize", "maximized"),
        ("--data irs", "iris"),
        ("--data iris --y species --loss mse", "virginica"),
        ("missing.gdscene", "missing.gdscene"),
        ("--steps 3", "--step-size"),
    ],
)
def test_run_invalid_input_exits_with_status_2(run_command, arguments, expected_text):
    status, out, err = run_command("run", *arguments.split())
    assert (status, out) == (2, "")
    assert expected_text in err


@pytest.mark.parametrize(
    ("kind", "name", "min_count"),
    [
        ("functions", "beale", 20),
        ("data", "moons", 10),
        ("losses", "hinge", 8),
        ("optimizers", "lion", 19),
    ],
)
def test_list_prints_name_first(run_command, kind, name, min_count):
    names = [line.split()[0] for line in run_command("list", kind)[1].splitlines()]
    assert name in names
    assert len(names) >= min_count


def test_run_automatic_choices_appear_in_json_and_summary(run_command, run_json):
    notes = run_json("--data", "engel")["notes"]
    assert any("standardized" in note for note in notes)
    summary = run_command("run", "--data", "engel")[1]
    assert all(note in summary for note in notes)


def test_run_diverged_lists_the_tried_fixes(run_command, run_json):
    arguments = ["--function", "x^2", "--start", "10", "--step-size", "1.1"]
    assert "Fix: Use step 0.5. Converges" in run_command("run", *arguments)[1]
    assert run_json(*arguments)["runs"][0]["fixes"][0]["label"] == "Use step 0.5"
