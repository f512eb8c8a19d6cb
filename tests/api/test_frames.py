"""Tests of `Fit` on data frames, which must agree with the command on a file."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gdexplorer as gd
from gdexplorer.data.read import read_text
from gdexplorer.scene.from_run import create_scene_from_run
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene

TEXT = """age,port,member,fare,fate
22,S,False,7.25,lost
38,C,True,71.5,saved
,S,True,7.9,saved
35,s,False,53.1,saved
35,,False,8.05,lost
54,Q,True,51.9,lost
2,Q,False,21.1,saved
27,C,True,11.1,
14,C,False,30.1,lost
"""
X_NAMES = ["age", "port", "member"]
READERS = {
    "pandas": pd.read_csv,
    "pandas nullable": lambda file: pd.read_csv(file).convert_dtypes(),
    "pandas categorical": lambda file: pd.read_csv(file, dtype={"port": "category"}),
    "pandas text": lambda file: pd.read_csv(file, dtype=str),
    "polars": pl.read_csv,
    "polars categorical": lambda file: pl.read_csv(file).cast({"port": pl.Categorical}),
}


@pytest.mark.parametrize("read", READERS.values(), ids=READERS)
@pytest.mark.parametrize("target", ["fare", "fate"])
def test_fit_frame_equals_fit_of_file(read, target):
    frame = read(io.StringIO(TEXT))
    actual = gd.Fit(frame[X_NAMES], frame[target])
    expected = make_plan(Scene(data=read_text(TEXT), x=tuple(X_NAMES), y=target)).problem
    assert actual.feature_names == ("age", "port=Q", "port=S", "member=True")
    assert (actual.loss, actual.class_names) == (expected.loss, expected.class_names)
    assert (actual.x.tolist(), actual.y.tolist()) == (expected.x.tolist(), expected.y.tolist())
    assert actual.x[:3].tolist() == [[22, 0, 1, 0], [38, 0, 0, 1], [35, 0, 1, 0]]


def test_gradient_descent_frame_notes_name_dropped_rows():
    frame = pd.read_csv(io.StringIO(TEXT))
    run = gd.gradient_descent(gd.Fit(frame[X_NAMES], frame["fare"]), iterations=1)
    assert "Dropped 2 rows with a missing value: row positions 2 and 4." in run.notes


def test_fit_target_by_name_chooses_numeric_columns():
    fit = gd.Fit(pl.read_csv(io.StringIO(TEXT)), "fate", positive="lost")
    assert (fit.feature_names, fit.class_names) == (("age", "fare"), ("saved", "lost"))


def test_fit_frame_names_are_available_to_formula():
    frame = pd.DataFrame({"dose": [1.0, 2, 4, 8]})
    run = gd.gradient_descent(gd.Fit(frame, 3 * frame["dose"] ** 0.5, model="a*dose^b"))
    assert run.parameters == pytest.approx({"a": 3, "b": 0.5})


def test_fit_lists_with_text_are_read_like_frame():
    fit = gd.Fit([[1, "b"], [2, "a"], [None, "a"], [3, "c"]], ["no", "yes", "no", "maybe"])
    assert (fit.feature_names, fit.class_names) == (("x1", "x2=b", "x2=c"), ("maybe", "no", "yes"))
    assert fit.x.tolist() == [[1, 1, 0], [2, 0, 0], [3, 0, 1]]


FRAME = pd.DataFrame({"a": [1.0, 2, 3], "b": [2.0, 1, 5]})


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (FRAME, FRAME["b"], "both an x column and y"),
        (FRAME, [1, 2], "one value for each of the 3 rows"),
        (FRAME, FRAME, "y must be one column"),
        (FRAME, "c", "no column “c”"),
        (FRAME.iloc[:0], [], "is empty"),
        (FRAME.assign(a=[1, np.inf, 2]), [1, 2, 4], "infinite"),
        (FRAME.assign(a=["1.5", "2.5", "3.5x"]), [1, 2, 4], "row position 2, “3.5x”"),
        (FRAME.assign(a=pd.date_range("2020-01-01", periods=3)), [1, 2, 4], "dates"),
        (pl.LazyFrame({"a": [1, 2, 3]}), pl.Series([1, 2, 4]), "not LazyFrame"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_fit_invalid_frame_raises_error(x, y, message):
    with pytest.raises(gd.InputError, match=message):
        gd.Fit(x, y)


@pytest.mark.parametrize("seed", [0, 5])
@pytest.mark.parametrize("columns", [["age"], ["age", "port"]], ids=str)
def test_create_scene_from_run_derived_features_repeat_run(columns, seed):
    frame = pd.read_csv(io.StringIO(TEXT))
    x = frame[columns] if len(columns) > 1 else frame["age"].fillna(9).to_numpy()
    options = {"degree": 2, "features": ["ln(x1)"], "holdout": 0.3, "standardize": True}
    fit = gd.Fit(x, frame["fare"].to_numpy(), seed=seed, **options)
    run = gd.gradient_descent(fit, step_size=0.05, iterations=5)
    (repeated,) = make_plan(create_scene_from_run(run)).execute()
    assert repeated.path == pytest.approx(run.path)


def test_fit_dict_of_columns_imports_no_frame_library():
    script = (
        "import sys, gdexplorer as gd; gd.Fit({'a': ['u', 'v', 'w']}, [1, 2, 4]);"
        "print({'pandas', 'polars'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
