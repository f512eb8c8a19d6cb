"""Tests of the `predict` command, and of derived features in the other commands."""

import csv
import json
import math
import runpy

import numpy as np
import pytest

from gdexplorer.data.datasets import load_data_set

# price = 10 + 2 area, plus 5 in the north and 7 in the west
TRAINING = "area,region,price\n1,east,12\n2,east,14\n1,north,17\n3,north,21\n4,west,25\n"
COLUMNS = ("--x", "area", "--x", "region", "--y", "price")


@pytest.fixture
def training_path(tmp_path):
    path = tmp_path / "flats.csv"
    path.write_text(TRAINING)
    return path


@pytest.fixture
def predict(run_command, tmp_path, training_path):
    """Return a function from the new rows to the status, the printed text and the written rows."""

    def invoke(text, *options, fit=None):
        source, target = tmp_path / "new.csv", tmp_path / "out.csv"
        source.write_text(text, "utf-8")
        fit = fit or (training_path, *COLUMNS)
        arguments = *fit, "--rows-from", source, "--to", target, *options
        status, out, err = run_command("predict", *arguments)
        if not target.exists():
            return status, out + err, None
        with target.open(encoding="utf-8-sig", newline="") as file:
            return status, out + err, list(csv.reader(file))

    return invoke


def test_predict_spreadsheet_dialect_is_read_like_training_table(predict):
    status, _, rows = predict("New flats\n\nRegion;AREA\nWest;1,5\n north ;1 000,25\n")
    assert (status, rows[0]) == (0, ["Region", "AREA", "prediction"])
    assert [row[1] for row in rows[1:]] == ["1.5", "1000.25"]
    assert [float(row[2]) for row in rows[1:]] == pytest.approx([20, 2015.5])


def test_predict_unseen_level_or_missing_value_keeps_row_with_empty_prediction(predict):
    status, text, rows = predict("area,region\n1,south\nNA,east\n2,\n5,east\n")
    assert [row[2] and round(float(row[2])) for row in rows[1:]] == ["", "", "", 20]
    assert status == 0
    assert "Predicted 1 of 4 rows" in text
    assert "line 2: the fit has not seen “south” in “region”" in text
    assert "line 3: “area” is missing" in text
    assert "line 4: “region” is missing" in text


def test_predict_copies_text_and_disables_formulas(predict):
    cells = [["007", "=1+1", "A/5"], ["12345678901234567890", "Zoë", "12"], ["3", "NA", "-4"]]
    lines = ["id,@name,ticket,area,region", *(",".join([*row, "1", "east"]) for row in cells)]
    _, _, rows = predict("\n".join(lines))
    cells[0][1] = "'=1+1"
    assert [row[:3] for row in rows] == [["id", "'@name", "ticket"], *cells]


def test_predict_levels_that_look_numeric_match_by_text(predict, training_path):
    training_path.write_text("doors,y\n02,1.5\n4,2.5\nmore,4.5\nmany,5.5\nmore,4.5\nNone,0.5\n")
    fit = training_path, "--x", "doors", "--y", "y"
    _, _, rows = predict("id,doors\n1,4\n2,02\n3,None\n", fit=fit)
    assert [float(row[2]) for row in rows[1:]] == pytest.approx([2.5, 1.5, 0.5])


def test_predict_table_without_header_is_matched_by_position(predict):
    _, text, rows = predict("1.5,west\n2.5,east\n")
    assert [float(row[2]) for row in rows[1:]] == pytest.approx([20, 15])
    assert "taken in order" in text


def test_predict_single_column_with_decimal_commas_is_one_column(predict):
    fit = "--data", "noisy-line", "--data-noise", "0"
    _, _, rows = predict("x\n1,5\n2\n-0,25\n", fit=fit)
    assert [float(row[1]) for row in rows[1:]] == pytest.approx([4, 5, 0.5])


def test_predict_existing_prediction_column_is_kept(predict):
    _, text, rows = predict("area,region,prediction\n1,east,99\n")
    assert (rows[0][2:], rows[1][2]) == (["prediction", "prediction #4"], "99")
    assert "the new one is “prediction #4”" in text


def test_predict_softmax_writes_probability_per_class(predict):
    fit = "--data", "iris", "--x", "petal_length", "--y", "species", "--iterations", "0"
    _, _, rows = predict("petal_length\n2\n", "--start", "0,0,0,1,1,0", fit=fit)
    names = ["setosa", "versicolor", "virginica"]
    assert rows[0] == ["petal_length", "prediction", *(f"probability_{name}" for name in names)]
    assert rows[1][1] == "versicolor"
    expected = np.exp([0, 2, 1]) / (1 + math.e**2 + math.e)
    assert list(map(float, rows[1][2:])) == pytest.approx(expected)


def test_predict_ambiguous_new_rows_name_their_own_option(predict):
    text = "area;region\n1.500;east\n"
    status, message, rows = predict(text)
    assert (status, rows) == (2, None)
    assert "--new-decimal" in message
    assert float(predict(text, "--new-decimal", ",")[2][1][2]) == pytest.approx(3010)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("area,zone\n1,east\n", (), "lack the column “region”"),
        ("area,region\n1,east\n2,east\n3x,east\n", (), "line 4, “3x”"),
        ("area,region\n1,south\n", (), "No row can be predicted"),
        ("area,region\n1,east\n", ("--step-size", "5"), "diverged"),
    ],
)
def test_predict_invalid_input_writes_nothing(predict, text, options, message):
    status, printed, rows = predict(text, *options)
    assert (status, rows) == (2, None)
    assert message in printed


@pytest.mark.parametrize("target_name", ["flats.csv", "new.csv", "link.csv"])
@pytest.mark.parametrize("from_scene", [False, True])
def test_predict_never_overwrites_source_table(run_command, training_path, target_name, from_scene):
    source, link = training_path.with_name("new.csv"), training_path.with_name("link.csv")
    source.write_text(TRAINING)
    link.symlink_to(source)
    fit = training_path, *COLUMNS
    if from_scene:
        run_command("run", *fit, "--save", training_path.with_suffix(".gdscene"))
        fit = (training_path.with_suffix(".gdscene"),)
    target = training_path.with_name(target_name)
    status, _, err = run_command("predict", *fit, "--rows-from", source, "--to", target)
    assert (status, "would replace it" in err) == (2, True)
    assert source.read_text() == training_path.read_text() == TRAINING


def test_run_json_reports_features_coefficients_and_metrics(run_json, training_path):
    report = run_json(training_path, *COLUMNS)
    assert report["features"] == ["area", "region=north", "region=west"]
    (run,) = report["runs"]
    expected = {"intercept": 10, "area": 2, "region=north": 5, "region=west": 7}
    assert run["coefficients"] == pytest.approx(expected)
    expected = {"row_count": 5, "r2": 1, "rmse": 0}
    assert run["metrics"]["training"] == pytest.approx(expected, abs=1e-8)


def test_run_json_diverged_fit_is_strict_json(run_json):
    (run,) = run_json("--data", "iris", "--step-size", "1e200", "--holdout", "0.2")["runs"]
    assert run["metrics"]["held_out"] == {"row_count": 30, "r2": None, "rmse": None}


SINE = "--data", "sine", "--rows", "25", "--data-noise", "0.1", "--degree", "2"


def test_run_saved_scene_keeps_sampling_and_features(run_json, tmp_path):
    path = tmp_path / "sine.gdscene"
    report = run_json(*SINE, "--feature", "sin(x)", "--save", path)
    x, y = (column.values for column in load_data_set("sine", 0, 25, 0.1).columns)
    expected = np.linalg.lstsq(np.c_[x**0, x, x**2, np.sin(x)], y)[0]
    assert list(report["runs"][0]["parameters"].values()) == pytest.approx(expected)
    assert run_json(path)["runs"][0]["parameters"] == report["runs"][0]["parameters"]
    assert run_json(path, "--rows", "9")["rows_used"] == 9
    assert run_json(path, "--data", "noisy-line")["rows_used"] == 40


def test_export_script_with_derived_features_repeats_run(run_command, run_json, tmp_path, capsys):
    options = "--data", "penguins", "--x", "island", "--x", "bill_depth_mm", "--y", "body_mass_g"
    options += "--degree", "2", "--feature", "ln(x2)", "--standardize"
    options += "--step-size", "0.05", "--iterations", "20"
    expected = list(run_json(*options)["runs"][0]["parameters"].values())
    run_command("export", *options, "--to", tmp_path / "fit.py")
    runpy.run_path(str(tmp_path / "fit.py"), run_name="__main__")
    assert json.loads(capsys.readouterr().out) == pytest.approx(expected)
    assert "island=Dream" in (tmp_path / "fit.py").read_text("utf-8")


@pytest.mark.parametrize(("last_factor", "status"), [("x^2", 0), ("x2", 0), ("2x", 1)])
def test_check_polynomial_gradient_in_original_column(run_command, last_factor, status):
    gradient = f"2 mean(h - y); 2 mean((h - y) x); 2 mean((h - y)*{last_factor})"
    assert run_command("check", *SINE, "--gradient", gradient)[0] == status


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--data", "iris", "--rows", "10"), "only to a synthetic data set"),
        (("--data", "sine", "--rows", "1e9"), "from 4 to 100,000"),
        (("--data", "sine", "--degree", "2", "--model", "a*x"), "write the terms"),
        (("--data", "penguins", "--x", "island", "--y", "year", "--model", "a*x"), "3 levels"),
    ],
)
def test_run_inapplicable_data_option_is_rejected(run_command, options, message):
    status, _, err = run_command("run", *options)
    assert (status, message in err) == (2, True)
