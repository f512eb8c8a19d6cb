import pickle

import numpy as np
import pytest

from gdexplorer.data.table import Column, Table
from gdexplorer.errors import InputError


@pytest.fixture
def table():
    return Table(
        "pets",
        (
            Column("Body mass (kg)", np.array([0.1 + 0.2, np.nan, 3])),
            Column("kind", np.array([1, 0, np.nan]), ("cat", "dog")),
            Column("age [y]", np.array([1, 2, 3]), error="On line 3, something."),
            Column("age [d]", np.array([4, 5, 6])),
        ),
    )


@pytest.mark.parametrize("key", ["Body mass (kg)", " body  MASS (kg)", "body_mass", 1, "1"])
def test_get_column_name_variants_and_position_find_column(table, key):
    assert table.get_column(key) is table.columns[0]


@pytest.mark.parametrize(
    ("key", "message"), [("kin_d", "“kind”"), ("age", "could be"), (0, "1 to 4"), ("5", "1 to 4")]
)
def test_get_column_unknown_key_raises_error_with_hint(table, key, message):
    with pytest.raises(InputError, match=message):
        table.get_column(key)


def test_table_edits_return_new_table(table):
    edited = table.with_cells(0, {"kind": 0}).with_row({"age [d]": 7}).without_row(1)
    assert edited.get_column("kind").get_cells() == ["cat", None, None]
    assert edited.get_column("age [d]").get_cells() == [4, 6, 7]
    assert table.get_column("kind").get_cells() == ["dog", "cat", None]
    assert len({table, edited, table}) == 2
    with pytest.raises(ValueError, match="read-only"):
        edited.columns[0].values[0] = 1
    for cells in ({"kind": 2}, {"age [d]": np.inf}):
        with pytest.raises(InputError, match="cannot hold"):
            table.with_row(cells)


def test_table_pickle_round_trip_keeps_cells_read_only(table):
    copy = pickle.loads(pickle.dumps(table))
    assert copy.get_column(2).get_cells() == ["dog", "cat", None]
    assert copy.get_column(3).error == "On line 3, something."
    assert not copy.columns[0].values.flags.writeable
