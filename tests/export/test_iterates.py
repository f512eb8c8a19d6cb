import csv
import re
from concurrent.futures import CancelledError

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdexplorer.cancellation import NEVER_CANCELLED, CancellationToken
from gdexplorer.export.iterates import make_column_names, write_iterates
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene


def export_rows(path, token=NEVER_CANCELLED, **options):
    plan = make_plan(Scene().with_options(**options))
    trajectories = [
        plan.create_descent(index).compute_trajectory() for index in range(len(plan.configs))
    ]
    write_iterates(path, plan, trajectories, token)
    with path.open(newline="") as file:
        return list(csv.reader(file)), trajectories


def test_write_iterates_parabola_matches_closed_form(tmp_path):
    rows, _ = export_rows(
        tmp_path / "a.csv", function="x^2", start=(4,), step_size=0.25, iterations=2
    )
    assert rows == [
        ["optimizer", "iteration", "x", "loss", "gradient_norm"],
        ["gd", "0", "4.0", "16.0", "8.0"],
        ["gd", "1", "2.0", "4.0", "4.0"],
        ["gd", "2", "1.0", "1.0", "2.0"],
    ]


def test_write_iterates_several_runs_keep_full_precision_in_original_units(tmp_path):
    names = ["gd", "adam:beta1=0.5,beta2=0.9"]
    (header, *rows), trajectories = export_rows(
        tmp_path / "a.csv", optimizer=names, standardize=True, iterations=4500, tolerance=0
    )
    assert header == ["optimizer", "iteration", "theta0", "theta1", "loss", "gradient_norm"]
    for name, trajectory in zip(names, trajectories, strict=True):
        numbers = np.array([row[1:] for row in rows if row[0] == name], dtype=float)
        assert numbers[:, 0].tolist() == list(range(4501))
        assert (numbers[:, 1:3] == trajectory.path).all()


def test_write_iterates_undefined_value_gives_empty_cell(tmp_path):
    rows, _ = export_rows(tmp_path / "a.csv", function="sqrt(x)", start=(1,), step_size=4)
    assert rows[-1] == ["gd", "1", "-1.0", "", ""]


def test_write_iterates_cancelled_keeps_existing_file(tmp_path):
    class CancelledMidway(CancellationToken):
        def report_progress(self, fraction):
            if fraction > 0.3:
                self.cancel()
            super().report_progress(fraction)

    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(CancelledError):
        export_rows(path, CancelledMidway(), function="x", step_size=1, iterations=9000)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@given(st.lists(st.text(min_size=1) | st.sampled_from(["loss", "θ", "theta", "=1+1"]), max_size=6))
def test_make_column_names_any_variables_give_distinct_identifiers(variables):
    names = make_column_names(variables)
    assert len({*names, "optimizer", "iteration", "loss", "gradient_norm"}) == len(variables) + 4
    assert all(re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) for name in names)
