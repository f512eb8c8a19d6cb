"""A quick sample of the generated cases. `oracle.py` runs any number of them."""

import pytest

from tests.analysis.diagnosis.oracle import FORMULAS, check_case


@pytest.mark.parametrize("formula", FORMULAS[::2])
@pytest.mark.parametrize("optimizer", ["gd", "bfgs", "newton"])
def test_diagnose_generated_problem_in_random_units_agrees_with_scipy(formula, optimizer):
    for seed in range(5):
        diagnosis, contradiction = check_case(seed, formulas=[formula], optimizers=[optimizer])
        assert contradiction is None, f"seed {seed}: {diagnosis.explanation}"
