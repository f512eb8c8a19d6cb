import subprocess
import sys

import numpy as np
import pytest

from gdexplorer.data.datasets import DATA_SETS, load_data_set
from gdexplorer.data.selection import select_columns
from gdexplorer.errors import InputError


@pytest.mark.parametrize("name", DATA_SETS)
def test_load_data_set_default_columns_are_selectable(name):
    data_set, table = DATA_SETS[name], load_data_set(name)
    assert table is load_data_set(name, seed=0)
    assert select_columns(table, data_set.x, data_set.y, data_set.positive).x_names == data_set.x
    if data_set.classification_columns:
        assert select_columns(
            table, *data_set.classification_columns, classes=True
        ).is_classification


def test_load_data_set_sizes_and_iris_line_match_publications():
    sizes = {"iris": 150, "penguins": 344, "engel": 235, "stackloss": 21}
    assert {name: load_data_set(name).row_count for name in sizes} == sizes
    iris = select_columns(load_data_set("iris"), ["petal_length"], "petal_width")
    assert np.polyfit(iris.x[:, 0], iris.y, 1) == pytest.approx([0.415755, -0.363076], abs=1e-6)


def test_load_data_set_xor_is_truth_table():
    xor = select_columns(load_data_set("xor", seed=5))
    assert (xor.x.tolist(), xor.y.tolist()) == ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])


def test_load_data_set_seed_changes_only_synthetic_sets():
    assert (
        load_data_set("moons", 1).get_column(1).get_cells()
        != load_data_set("moons", 2).get_column(1).get_cells()
    )
    assert load_data_set("iris", 1) is load_data_set("iris", 2)


def test_load_data_set_misspelled_name_suggests_correction():
    with pytest.raises(InputError, match="“penguins”"):
        load_data_set("pinguins")


def test_load_data_set_imports_no_file_libraries():
    script = (
        "import sys; from gdexplorer.data.datasets import load_data_set;"
        "load_data_set('iris'); print({'charset_normalizer', 'python_calamine'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("name", [name for name in DATA_SETS if DATA_SETS[name].sampling])
@pytest.mark.parametrize("row_count", [4, 7, 1001])
def test_load_data_set_row_count_and_noise_apply_to_every_synthetic_set(name, row_count):
    exact, noisy = (load_data_set(name, 3, row_count, noise) for noise in (0.0, 0.5))
    assert exact.row_count == noisy.row_count == row_count
    if row_count > 1000:
        column = "x2" if "x2" in exact.column_names else "y"
        errors = noisy.get_column(column).values - exact.get_column(column).values
        assert errors.std() == pytest.approx(0.5, rel=0.1)


def test_load_data_set_without_noise_lies_on_documented_curves():
    x, y = (column.values for column in load_data_set("sine", noise=0).columns)
    assert y == pytest.approx(np.sin(x), abs=5e-4)
    x, y = (column.values for column in load_data_set("noisy-line", noise=0).columns)
    assert y == pytest.approx(1 + 2 * x, abs=1e-12)
    x1, x2, y = (column.values for column in load_data_set("spirals", noise=0).columns)
    first_arm, second_arm = (x1 + 1j * x2)[y == 0], (x1 + 1j * x2)[y == 1]
    assert first_arm == pytest.approx(-second_arm)
    assert np.ptp(np.unwrap(np.angle(first_arm))) / (2 * np.pi) == pytest.approx(1.75, abs=0.01)


def test_load_data_set_digits_matches_scikit_learn():
    from sklearn.datasets import load_digits

    values = np.column_stack([column.values for column in load_data_set("digits").columns])
    assert np.array_equal(values, np.column_stack(load_digits(return_X_y=True)))
