import math

import numpy as np
import pytest

from gdexplorer.analysis.inspection.likelihood import compute_likelihood
from gdexplorer.data.datasets import load_data_set
from gdexplorer.problems.fit import Fit


@pytest.mark.parametrize(
    ("loss", "mean"), [("log-loss", 0.111403), ("log10-loss", 0.048382), ("hinge", 0.111403)]
)
def test_likelihood_iris_virginica_matches_statsmodels(loss, mean):
    width = load_data_set("iris").get_column("petal_width").values
    fit = Fit(width, np.arange(150) >= 100, loss)
    likelihood = compute_likelihood(fit, np.array([-21.1256, 12.9475]))
    assert likelihood.text == "5.53×10⁻⁸"
    assert likelihood.log10 == pytest.approx(-7.2572, abs=1e-4)
    assert likelihood.mean == pytest.approx(mean, abs=1e-6)


def test_likelihood_below_float_range_keeps_digits():
    row_count = 10_000
    likelihood = compute_likelihood(
        Fit(np.arange(row_count), np.arange(row_count) % 2), np.zeros(2)
    )
    assert likelihood.negative_log == pytest.approx(row_count * math.log(2))
    assert likelihood.text == "5.01×10⁻³⁰¹¹"  # 2 to the power of −10,000
