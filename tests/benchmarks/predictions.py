"""Benchmarks of derived features, data frames and predictions, against scikit-learn and pandas."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import PolynomialFeatures

import gdexplorer as gd
from gdexplorer.data.expansion import build_expansion
from gdexplorer.data.options import ReadOptions
from gdexplorer.data.read import read_table
from gdexplorer.export.predictions import write_predictions
from tests.benchmarks.measure import measure_best_seconds, report_scaling, report_speedup

SIZES = 10_000, 100_000


def make_frame(row_count):
    random = np.random.RandomState(0)
    frame = pd.DataFrame(random.standard_normal((row_count, 4)).round(5), columns=list("abcy"))
    return frame.assign(region=random.choice(["east", "north", "south", "west"], row_count))


def create_fit(frame):
    return gd.Fit(frame.drop(columns="y"), frame["y"], degree=2)


def benchmark_polynomial():
    x = np.random.RandomState(0).standard_normal((100_000, 5))
    expansion, peer = build_expansion(tuple("abcde"), degree=3), PolynomialFeatures(3).fit(x)
    ours, theirs = (
        measure_best_seconds(lambda f=f: f(x), 3) for f in (expansion.apply, peer.transform)
    )
    report_speedup("55 polynomial features of 100,000 rows", ours, "scikit-learn", theirs)


def benchmark_predictions(directory):
    frames = {size: make_frame(size) for size in SIZES}
    run = gd.gradient_descent(create_fit(frames[SIZES[0]]))
    for size, frame in frames.items():
        frame.to_csv(directory / f"{size}.csv", index=False)

    def predict_file(size):
        table = read_table(directory / f"{size}.csv", ReadOptions(keeps_source_cells=True))
        write_predictions(directory / "out.csv", run, table)

    for title, work in {
        "gd.Fit of a frame with a text column": lambda size: create_fit(frames[size]),
        "run.predict of that frame": lambda size: run.predict(frames[size]),
        "Reading, predicting and writing a file": predict_file,
    }.items():
        report_scaling(title, lambda n, work=work: measure_best_seconds(lambda: work(n), 2), SIZES)


def main():
    benchmark_polynomial()
    with tempfile.TemporaryDirectory() as directory:
        benchmark_predictions(Path(directory))
