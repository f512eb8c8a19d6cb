import statistics

import numpy as np
import pytest

from gdexplorer.data.options import TableFormatError
from gdexplorer.data.read import read_text

X, Y = [1, 2, 3, 4], [3, 5, 6, 9]
TABLE = "name,x,y\na,1,3\nb,2,5\nc,3,6\nd,4,9\n"
STATISTICS = {
    "Total": sum,
    "Total (all)": sum,
    "Grand total:": sum,
    "Class average": statistics.mean,
    "Mean": statistics.mean,
    "Median": statistics.median,
    "Max": max,
    "Minimum": min,
    "Count": len,
    "SD": statistics.stdev,
    "Std dev": statistics.pstdev,
    "Variance": statistics.variance,
}


def read_x(text, **arguments):
    return read_text(text, **arguments).get_column("x").get_cells()


def format_rows(rows):
    return "x,y\n" + "\n".join(",".join(map(str, row)) for row in rows)


@pytest.mark.parametrize("separator", ",\t ")
@pytest.mark.parametrize("label", STATISTICS)
def test_labeled_row_with_matching_numbers_is_skipped_with_note(label, separator):
    numbers = [f"{STATISTICS[label](values):.2f}" for values in (X, Y)]
    table = read_text(TABLE.replace(",", separator) + separator.join([label, *numbers]))
    assert table.get_column("x").get_cells() == X
    assert table.get_column("name").labels == tuple("abcd")
    assert table.notes[0].startswith("Skipped line 6")


@pytest.mark.parametrize("label", ["Max", "Min", "SD", "Count", "Median"])
def test_name_like_label_with_other_numbers_is_data(label):
    table = read_text(f"{TABLE}{label},4,2")
    assert (table.get_column("y").get_cells(), table.notes) == ([*Y, 2], ())


@pytest.mark.parametrize("label", ["Total", "Sum", "Mean", "Average", "Class average"])
def test_total_label_with_other_numbers_raises_error_with_resolutions(label):
    text = f"{TABLE}{label},7,2"
    with pytest.raises(TableFormatError, match=r"line 6.*--skip-rows 6.*--keep-rows 6") as raised:
        read_text(text)
    assert "“x” is 7 and" in str(raised.value)
    assert [read_x(text, options=o) for _, o in raised.value.resolutions] == [X, [*X, 7]]


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace("c,", "Subtotal,3,8\nc,") + "Subtotal,7,15\nTotal,10,23",
        TABLE.replace("a,", "Total,10,23\na,"),
        TABLE.replace("d,", "Max,") + "Total,10,23",
        TABLE.replace("b,", "Total Recall,"),
        TABLE + "\nSummary\nMean,2.5,5.75\nStd dev,1.29,2.5\nSource: a survey",
        "n,name,x,y\n1,a,1,3\n2,b,2,5\n3,c,3,6\n4,d,4,9\n,Total,10,23",
    ],
    ids=["subtotals", "total first", "Max and total", "title", "block", "row numbers"],
)
def test_mixed_summaries_and_names_leave_only_data(text):
    assert read_x(text) == X


def test_name_among_data_that_equals_maximum_is_data():
    assert read_x("name,x\nAnn,1\nBob,5\nMax,5\nZoe,2") == [1, 5, 5, 2]


def test_unknown_label_below_summary_raises_error():
    with pytest.raises(TableFormatError, match="line 7 follows a summary"):
        read_text(TABLE + "Mean,2.5,5.75\nSkew,0,0.56")


@pytest.mark.parametrize(
    "text",
    [
        "x;y\n1,004;5\n2,004;3\n4,0;9\n\n7,01;17",
        "year,x,y\n2001,1,5\n2002,2,3\n2003,4,9\n,7,17",
        "x,y\n120,510\n230,\n410,930\n370,350\n1130,1790",
        "x,y\n" + "".join(f"{n},{2 * n}\n" for n in [*range(1, 11), 55]).strip(),
        "kind,x,y\ncat,130,520\nant,210,370\ncat,440,910\nboth,780,1800",
        "x,y\n1.25,53.17\n2.71,31.42\n7.35,96.05\n3.77,60.21",
    ],
)
def test_unlabeled_summary_beyond_coincidence_is_skipped_with_note(text):
    table, expected = read_text(text), read_text(text.rsplit("\n", 1)[0])
    for column, expected_column in zip(table.columns, expected.columns, strict=True):
        assert column.get_cells() == expected_column.get_cells()
        assert column.labels == expected_column.labels
    assert table.notes[-1].startswith(f"Skipped line {len(text.splitlines())}:")


@pytest.mark.parametrize("text", ["x,y\n1,2\n3,3\n5,4\n9,9", "x,y\n1,5\n2,3\n4,9\n7,17"])
def test_unlabeled_sums_of_small_numbers_raise_error(text):
    with pytest.raises(TableFormatError, match="line 5 equals the sum"):
        read_text(text)


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2], [2, 4], [3, 6], [6, 12]],
        [[1, 3], [2, 5], [3, 8]],
        [[0, 0, 0, 0], [0, 1, 3, 1], [1, 0, 2, 4], [1, 1, 5, 5]],
        [[-1, -3], [1, 3], [-2, 1], [2, -1], [0, 0]],
        [[2**n, -(2**n) + n] for n in range(40)],
        [[1, 5], [2, 3], [4, 9], [7, 16]],
    ],
    ids=["proportional", "two terms", "zeros", "centered", "doubling", "one column"],
)
def test_unlabeled_row_matching_by_coincidence_is_data(rows):
    table = read_text(format_rows(rows).removeprefix("x,y\n"))
    assert np.column_stack([column.values for column in table.columns]).tolist() == rows


def test_random_small_tables_never_lose_a_row():
    rng = np.random.default_rng(0)
    for _ in range(400):
        rows = rng.integers(0, 10, (rng.integers(2, 7), 2)).tolist()
        try:
            assert read_text(format_rows(rows)).row_count == len(rows)
        except TableFormatError:
            assert np.sum(rows[:-1], axis=0).tolist() == rows[-1]
