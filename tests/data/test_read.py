import codecs
import csv
import io
import locale

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gdexplorer.data import limits
from gdexplorer.data.options import NO_HEADER, ReadOptions, TableFormatError, parse_read_options
from gdexplorer.data.read import read_table, read_text
from gdexplorer.data.selection import select_columns
from gdexplorer.errors import InputError

POINTS = [[1.5, 2.0], [-3.0, 4.25], [5.0, 6.5]]
BODY = "1.5,2\n-3,4.25\n5,6.5\n"
ALIGNED_BODY = BODY.replace(",", " ")
DECIMAL_COMMA_BODY = "1,5;2\n-3;4,25\n5;6,5\n"
XY = ("x", "y")
NUMBERED = ("column 1", "column 2")

FORMS = {
    "plain": ("x,y\n" + BODY, XY),
    "no header": (BODY, NUMBERED),
    "old Mac": (("x,y\n" + BODY).replace("\n", "\r"), XY),
    "csv.writer on Windows": (("x,y\n" + BODY).replace("\n", "\r\r\n"), XY),
    "tabs": (("x,y\n" + BODY).replace(",", "\t"), XY),
    "tabs typed to line up": ("x\t\ty\n1.5\t2\n-3\t\t4.25\n5\t\t6.5", XY),
    "decimal commas": ("x;y\n" + DECIMAL_COMMA_BODY, XY),
    "decimal commas, no header": (DECIMAL_COMMA_BODY, NUMBERED),
    "decimal commas and tabs": (DECIMAL_COMMA_BODY.replace(";", "\t"), NUMBERED),
    "decimal commas and spaces": ("x y\n" + DECIMAL_COMMA_BODY.replace(";", " "), XY),
    "decimal commas, spaces, no header": ("1,5 2,0\n-3,0 4,25\n5,0 6,5", NUMBERED),
    "quoted decimal commas": ('x,y\n"1,5",2\n-3,"4,25"\n5,"6,5"', XY),
    "sep line": ("sep=;\nx;y\n" + DECIMAL_COMMA_BODY, XY),
    "extra spaces": (' x , y \n 1.5 , 2\n"-3" ,\u00a04.25 \n5, "6.5"\n', XY),
    "Unicode minus": ("x,y\n" + BODY.replace("-", "−"), XY),
    "prices": ("x,y\n$1.50,2 €\n($3.00),4.25 €\n$5,6.5 €", XY),
    "units in cells": ("x,y\n1.5 cm,2kg\n-3 cm,4.25kg\n5 cm,6.5kg", XY),
    "percentages": ("x,y\n150%,2\n-300%,4.25\n500 %,6.5", XY),
    "title": ("Survey 2024\n\nx,y\n" + BODY, XY),
    "title with a comma": ("Survey, spring term\nx,y\n" + BODY, XY),
    "title with a date": ("Run 2, 5 March 2021\n\nx y\n" + ALIGNED_BODY, XY),
    "title and no header": ("Survey,\n" + BODY, NUMBERED),
    "title with an open quote": ('# "Survey\nx,y\n' + BODY, XY),
    "export details": ("Exported by,Ann\nSamples,3\n\nx,y\n" + BODY, XY),
    "units row": ("x,y\ncm,[kg]\n" + BODY, ("x (cm)", "y (kg)")),
    "one unit": ("x,y\n,kg\n" + BODY, ("x", "y (kg)")),
    "dashes for no units": ("x,y\n-,-\n" + BODY, XY),
    "group row": ("Measured,\nx,y\n" + BODY, XY),
    "comments": ("# a, b\nx,y\n1.5,2\n#9,9\n-3,4.25\n% no\n5,6.5\n# 3 rows", XY),
    "savetxt": ("# x y\n" + ALIGNED_BODY, XY),
    "savetxt with commas": ("# x,y\n" + BODY, XY),
    "total": ("x,y\n" + BODY + "Total,12.75\nMean,4.25\n", XY),
    "notes": ("x,y\n" + BODY + "Source: survey, 2020\n\nn,3\nAsk Ann,\n", XY),
    "repeated header": ("x,y\n1.5,2\nx,y\n-3,4.25\n\nX, Y\n5,6.5", XY),
    "subheadings": ("x,y\nGroup A,\n1.5,2\nGroup B,\n-3,4.25\n5,6.5", XY),
    "empty rows and columns": ("x,y,,\n1.5,2,,\n,,,\n-3,4.25,,\n5,6.5,,\n,,,", XY),
    "trailing separators": ("x,y\n" + BODY.replace("\n", ",\n"), XY),
    "a remark beside a row": ("x,y\n1.5,2\n-3,4.25,check this\n5,6.5", XY),
    "aligned": ("   x     y\n ---- -----\n 1.5     2\n  -3  4.25\n   5   6.5\n3 rows in all", XY),
    "aligned, names of two words": ("my x   my y\n" + ALIGNED_BODY, ("my x", "my y")),
    "aligned, units": ("t (s) h (m)\n" + ALIGNED_BODY, ("t (s)", "h (m)")),
    "NIST": (
        "Data:  1 Response\n       3 Observations\n\n b1 = 1  0.7  7.6E-01  1.8E-02\n"
        "Degrees of Freedom:   1\n\nData:  y   x\n 1.5E0  2E0\n -3E0  4.25E0\n 5E0  6.5E0\n",
        ("y", "x"),
    ),
    "Markdown": ("| x | y |\n|---|--:|\n| 1.5 | 2 |\n| -3 | 4.25 |\n| 5 | 6.5 |", XY),
    "code fence": ("```csv\nx,y\n" + BODY + "```\n", XY),
    "NumPy rows": ("[1.5 2. ]\n[-3.    4.25]\n[5.  6.5]\n", NUMBERED),
    "NumPy array": ("array([[ 1.5 ,  2.  ],\n   [-3.  ,  4.25],\n   [ 5.  ,  6.5 ]])", NUMBERED),
    "nested lists": ("[[1.5, 2], [-3, 4.25], [5, 6.5]]", NUMBERED),
    "tuples": ("(1.5, 2)\n(-3, 4.25)\n(5, 6.5)", NUMBERED),
    "pandas' numbered columns": ("0,1\n1.5,2.0\n-3.0,4.25\n5.0,6.5", ("0", "1")),
    "Python lists": ("import numpy as np\nx = [1.5, -3, 5]\ny = np.array([2, 4.25,\n 6.5])", XY),
    "MATLAB and R vectors": ("x = [1.5 -3 5];\ny <- c(2, 4.25, 6.5)", XY),
    "the same name twice": ("x,X\n" + BODY, ("x", "X #2")),
}


def get_rows(table):
    return np.column_stack([column.values for column in table.columns]).tolist()


def read_cells(text, key):
    column = read_text(text).get_column(key)
    assert not column.error
    return column.get_cells()


@pytest.mark.parametrize("form", FORMS)
def test_read_text_each_form_gives_same_points(form):
    text, names = FORMS[form]
    table = read_text(text)
    assert (table.column_names, get_rows(table)) == (names, POINTS)
    assert not any(column.error or column.labels for column in table.columns)


@pytest.mark.parametrize(
    "text",
    [
        '"","x","y"\n"1",1.5,2\n"2",-3,4.25\n"3",5,6.5',
        '"x","y"\n"1",1.5,2\n"2",-3,4.25\n"3",5,6.5',
        '"x" "y"\n"Mazda RX4" 1.5 2\n"Fiat 128" -3 4.25\n"Valiant" 5 6.5',
        "     x     y\n0  1.5  2.00\n1 -3.0  4.25\n2  5.0  6.50\n\n[3 rows x 2 columns]",
        "city  x  y\nNew York  1.5  2\nRome  -3  4.25\nSan Luis Obispo  5  6.5",
        "name,x,y\n#1,1.5,2\n#2,-3,4.25\n#3,5,6.5\nTotal,3.5,12.75\nAverage,1.2,4.25",
        "#,x,y\n1,1.5,2\n2,-3,4.25\n3,5,6.5",
        "day\tx\ty\nJan 5 2020\t1.5\t2\nJan 6 2020\t-3\t4.25\nJan 7 2020\t5\t6.5",
        ",Survey,\n,,\n,x,y\n,1.5,2\n,-3,4.25\n,5,6.5",
    ],
)
def test_read_text_row_names_count_as_column_but_are_not_selected(text):
    table = read_text(text)
    selection = select_columns(table)
    assert (selection.x_names, selection.y_name, table.get_column(2).name) == (("x",), "y", "x")
    assert np.column_stack([selection.x, selection.y]).tolist() == POINTS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_read_table_default_encodings_decode_names(tmp_path, encoding):
    path = tmp_path / "prices.csv"
    path.write_text("Größe;Preis\n1,5;2 €\n-3;4,25 €\n5;6,5 €\n", encoding=encoding)
    table = read_table(path)
    assert (table.name, table.column_names, get_rows(table)) == (
        "prices.csv",
        ("Größe", "Preis"),
        POINTS,
    )


def test_read_table_utf8_with_many_symbols_is_not_cp1252(tmp_path):
    path = tmp_path / "signs.csv"
    path.write_text("x,y\n" + "−1,−2\n−3,−4\n" * 3000, encoding="utf-8")
    assert get_rows(read_table(path))[:2] == [[-1, -2], [-3, -4]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('a,b\n"1,234.5",1\n"2,000",2\n12,3', [1234.5, 2000, 12]),
        ('a,b\n"250,000",1\n"1,250",2\n980,3', [250000, 1250, 980]),
        ("a;b\n1.234,5;1\n2.000;2\n12;3", [1234.5, 2000, 12]),
        ("a;b\n1.234;1,5\n2.000;2", [1234, 2000]),
        ("a;b\n1,234;1,5\n2,000;2", [1.234, 2]),
        ("a;b\n1 234,5;1\n2\u202f000;2", [1234.5, 2000]),
        ("a;b\n1'234.5;1\n2’000;2", [1234.5, 2000]),
        ('a,b\n"12,34,567",1\n"1,000",2', [1234567, 1000]),
        ("a\tb\n$1,234\t1\n$2,000\t2", [1234, 2000]),
        ("a,b\n1.234,1\n2.000,2", [1.234, 2]),
        ("a b\n1.0D+02 1\n1e-3 2", [100, 0.001]),
    ],
    ids=str,
)
def test_read_text_grouped_digits_give_expected_values(text, expected):
    assert read_cells(text, "a") == expected


@pytest.mark.parametrize(
    "marker", ["", "NA", "n/a", "?", "NaN", "-", "null", "#DIV/0!", ".", "None", ":", ".."]
)
def test_select_columns_missing_markers_drop_and_count_rows(marker):
    selection = select_columns(read_text(f"x,y\n{marker},1\n2,3\n\n4,{marker}\n6,7.5\n8\n"))
    assert (selection.y.tolist(), selection.dropped_row_count) == ([3, 7.5], 3)


@pytest.mark.parametrize(
    ("text", "fragments"),
    [
        ("x,y\n1,2\n12..5,3\n4,5", ["line 3", "12..5"]),
        ("x,y\nabc,2\n3,4", ["line 2", "abc"]),
        ("x,y\n1,2\n3,4\nabc,5", ["line 4", "abc"]),
        ("x,y\n1,2\n3,4\nabout 5,6", ["line 4", "about 5"]),
        ("x,y\n1,2\n3,4\n\n5,6o", ["line 5", "6o"]),
        ("x,y\n1,2\n\nabc,3\n4,5\n6,7", ["line 4", "abc"]),
        ("x,y\nabc,2\n\n3,4\n5,6", ["line 2", "abc"]),
        ("x,y\nabc,def\n1,2\n3,4\n5,oops", ["line 5", "oops"]),
        ("1..5,2\n3,4\n5,6", ["line 1", "1..5"]),
        ("x,y\n1,0\n2,1\n3,l\n4,0", ["line 4", "“l”"]),
        ("x,y\n1,2\n1_0,3\n4,5", ["line 3", "1_0"]),
        ("x,y\n1,2\n10²,3\n4,5", ["line 3", "10²"]),
        ("x,y\n1,2\n3,inf\n4,5", ["line 3", "infinite"]),
        ("x,y\n1,2\n3,1e999\n4,5", ["line 3", "infinite"]),
        ("x\ty\n1,234\t1\n2,345\t2", ["line 2", "1,234", "thousands"]),
        ("x;y\n1.234;1\n2.345;2", ["line 2", "1.234", "thousands"]),
        ("x;y\n1.5;1\n2,345;2", ["line 3", "2,345", "thousands"]),
        ("x;y\n1.5;1\n2,5;2", ["line 3", "2,5", "decimal separator"]),
        ("x,y\n5%,1\n0.3,2", ["line 3", "unit"]),
        ("x,y\n5 cm,1\n3 m,2", ["line 3", "unit"]),
        ("x,y\n1,2\n3,4,5\n6,7", ["Line 3", "3 cells"]),
        ("x,y\n1,5,2,5\n3,5,4,5", ["Line 2", "4 cells"]),
        ("x,y\n1,2,5\n2,4,5", ["Line 2", "3 cells"]),
        ("x,y,z\n1,2,a\n3,4,000,b\n6,7,c", ["Line 3", "4 cells"]),
        ("a b c\n1 2 3\n4   6\n7 8 9", ["Line 3", "NA"]),
        ("a b\n4\n1 2\n7 8", ["Line 2", "NA"]),
        ('x,y\n1,2\n"3,4\n5,6\n7,8', ["Line 3", "quote"]),
        ("x,y\n1,2\n3,4\n\nu,v\n5,6\n7,8\n9,1", ["line 5"]),
        ("area\tprice\n1.200\t250\n2.400\t490\n950\t200", ["line 2", "1.200", "thousands"]),
        ("x = [1, 2, 3]\ny = [4, 5]", ["lists", "“x” has 3", "“y” has 2"]),
        ("x = [1, 2, 3]\ny = [4, 5o, 6]", ["item 2", "5o"]),
        ("", ["empty"]),
        ("# nothing\n\n", ["empty"]),
        ("x,y\n", ["no rows"]),
        ("<!DOCTYPE html>\n<p>1,2</p>", ["no table"]),
    ],
    ids=lambda value: value if isinstance(value, str) else value[0],
)
def test_read_text_malformed_input_raises_error_naming_cause(text, fragments):
    with pytest.raises(InputError) as raised:
        select_columns(read_text(text))
    assert all(fragment in str(raised.value) for fragment in fragments), raised.value


def test_select_columns_error_in_unused_column_is_ignored():
    table = read_text("x,y,z\n1,2,3\n4,5,oops\n7,8.5,9")
    assert select_columns(table, ["x"], "y").y.tolist() == [2, 5, 8.5]


def test_read_text_error_in_later_chunk_names_line():
    text = "x,y\n" + "1.5,2\n" * 30_000 + "3,4x\n5,6\n"
    assert "line 30002" in read_text(text).get_column("y").error


def test_read_text_labels_differing_in_case_or_spacing_are_merged():
    text = 'x,kind\n1,Yes\n2, yes \n3,NO\n4,NA\n5,"no"\n6,None\n7,"two\nlines"'
    assert read_cells(text, "kind") == ["Yes", "Yes", "NO", None, "NO", "None", "two lines"]


def test_read_text_recurring_average_label_is_class():
    text = "grade,x\naverage,1\ngood,2\naverage,3\n"
    assert read_cells(text, "grade") == ["average", "good", "average"]


def test_read_text_metadata_above_labeled_rows_is_skipped():
    text = "Samples,3\n\nkind,x\na,1\nb,2\na,3"
    assert read_cells(text, "x") == [1, 2, 3]


def test_read_text_label_without_number_is_missing_value():
    assert read_cells("who,x\nAnn,\nBo,2\nCy,3\nDi,", "x") == [None, 2, 3, None]


@pytest.mark.parametrize("separator", ",;\t ")
def test_read_text_dated_title_above_short_table_is_skipped(separator):
    text = "Run 2, 5 March 2021\n\n" + "who x\nAnn 1\nBo 2".replace(" ", separator)
    assert read_cells(text, "x") == [1, 2]


def test_read_text_consecutive_years_are_header():
    assert read_text("land,2019,2020\nA,1,2\nB,3,4").get_column("2020").get_cells() == [2, 4]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4\n3.5", [4, 3.5]),
        ("theta\n4\n3.5\n", [4, 3.5]),
        ("my x\n4\n3.5\n", [4, 3.5]),
        ("x\n4\n3,5\n2,25\n", [4, 3.5, 2.25]),
        ("[4.]\n[3.5]", [4, 3.5]),
    ],
    ids=str,
)
def test_read_text_single_column_gives_values(text, expected):
    assert get_rows(read_text(text)) == [[value] for value in expected]


def test_read_text_title_and_total_are_described():
    table = read_text("Title\nx;y\n" + DECIMAL_COMMA_BODY + "Summe;12,75")
    notes = " ".join([table.format_description, *table.notes])
    for fragments in ("semicolons", "decimal comma", "names are on line 2", "line 1", "line 6"):
        assert fragments in notes


def test_read_table_past_limit_raises_error(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="2 million rows"):
        read_text("1,2\n" * 2_100_000)
    path = tmp_path / "huge.csv"
    with path.open("wb") as stream:
        stream.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match="200 MB"):
        read_table(path)
    monkeypatch.setattr(limits, "MAX_ROWS", 3)
    assert read_text("x,y\n" + BODY).row_count == 3
    with pytest.raises(InputError, match="rows"):
        read_text("x,y\n" + BODY + "7,8")


def test_read_table_unreadable_file_raises_error_naming_cause(tmp_path):
    (tmp_path / "picture.csv").write_bytes(b"\x89PNG\r\n\x1a\n\x00\x81\x8d" * 9)
    (tmp_path / "bom.csv").write_bytes(codecs.BOM_UTF8)
    expected = {
        "none.csv": "no file",
        "": "directory",
        "picture.csv": "no table",
        "bom.csv": "empty",
    }
    for name, fragments in expected.items():
        with pytest.raises(InputError, match=fragments):
            read_table(tmp_path / name)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.data(), st.integers(1, 4), st.sampled_from(",\t "), st.booleans())
def test_read_text_written_floats_round_trip_exactly(data, width, separator, has_header):
    row = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=width, max_size=width)
    rows = data.draw(st.lists(row, min_size=1, max_size=5))
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([list("abcd"[:width])] * has_header + rows)
    assert get_rows(read_text(text.getvalue())) == rows


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([*'12,;\t .-"#[]|\n\n\n', "x", "NA", "Total", "1,234", "\r"])))
def test_read_text_arbitrary_text_gives_table_or_input_error(tokens):
    try:
        table = read_text("".join(tokens))
    except InputError as error:
        assert error.field == "data"
    else:
        assert table.row_count > 0


TYPO_ROWS = {
    "number and class": ("hours,result", "{},fail"),
    "name and number": ("name,score", "Ann,{}"),
    "two numbers": ("x,y", "{},7"),
    "number and missing value": ("x,y,z", "{},NA,1"),
}


@pytest.mark.parametrize("index", [0, 3, 6])
@pytest.mark.parametrize("typo", ["<1", "about 6", "3..5", "abc", "did not attend"])
@pytest.mark.parametrize("form", TYPO_ROWS)
def test_read_text_typo_in_any_row_gives_same_error(form, typo, index):
    header, template = TYPO_ROWS[form]
    rows = [template.format(typo if row == index else row + 0.5) for row in range(7)]
    table = read_text("\n".join([header, *rows]))
    [error] = [column.error for column in table.columns if column.error]
    assert error.startswith(f"On line {index + 2}, “{typo}” in the column")
    assert (table.column_names, table.row_count) == (tuple(header.split(",")), 7)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("<1,fail\n2,fail\n3,pass\n4,pass", 1),
        ("x\n<1\n2\n3\n4", 2),
        ("x\n1\n2\n3\nabout 4", 5),
        ("x,y\n\n1,2\n\n3,4\n\n5,6\n\nabc,8", 9),
    ],
)
def test_read_text_typo_at_edge_of_unusual_layout_names_line(text, line):
    assert f"line {line}," in read_text(text).get_column(1).error


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Country,Code,1990,2020\nA,AA,10,12\nB,BB,20,19", "Country,Code,1990,2020"),
        ("1990,2020\n10,12\n20,19", "1990,2020"),
        ("Country,2020\nA,10\nB,20", "Country,2020"),
        ("Country,2020,2010,Change\nA,2500,1500,9\nB,1200,2300,8", "Country,2020,2010,Change"),
        ("Source,Bank,\n\nCountry,1999,2000,\nA,,1.5,\nB,,2.5,", "Country,1999,2000"),
    ],
)
def test_read_text_years_unlike_columns_are_header(text, names):
    table = read_text(text)
    assert (table.column_names, table.row_count) == (tuple(names.split(",")), 2)
    assert "as column names" in table.notes[0]


@pytest.mark.parametrize(
    "text",
    [
        "Ann,1950,2010\nBob,1948,2001\nCy,1961,2019",
        "2019,5\n2020,6\n2021,8",
        "Ann,2000\nBob,3500\nCy,1200",
        "0 1\n0.1 1.105\n0.2 1.2214",
        "0,1\n0.5,1.6\n1.0,2.7",
    ],
)
def test_read_text_first_row_like_columns_is_data(text):
    assert read_text(text).row_count == 3


@pytest.mark.parametrize("text", ["A,1950,2010\nB,1200,3000\nC,2500,900", "0,1\n7.5,3.1\n1.5,2.2"])
def test_read_text_ambiguous_first_row_offers_both_readings(text):
    with pytest.raises(TableFormatError, match=r"line 1.*--header-row") as raised:
        read_text(text)
    tables = [read_text(text, options=options) for _, options in raised.value.resolutions]
    assert [table.row_count for table in tables] == [2, 3]


def test_read_text_header_row_option_skips_rows_above():
    table = read_text("a;b\n7;8\n\n10,20\n" + BODY, options=ReadOptions(header_row=4))
    assert (table.column_names, get_rows(table)) == (("10", "20"), POINTS)
    assert table.notes == ("Skipped lines 1 and 2 above the data.",)


def test_read_text_no_header_option_reads_names_as_data():
    table = read_text("Title\n1990,2020\n" + BODY, options=ReadOptions(header_row=NO_HEADER))
    assert (table.column_names, get_rows(table)) == (NUMBERED, [[1990, 2020], *POINTS])


def test_read_text_header_row_past_end_raises_error():
    with pytest.raises(TableFormatError, match="line 9"):
        read_text(BODY, options=ReadOptions(header_row=9))


def test_read_text_skip_rows_option_removes_and_notes_rows():
    text = "x,y\n1.5,2\n1,2,3,4\noops,1\n9,9\n-3,4.25\n5,6.5\n7,7"
    table = read_text(text, options=parse_read_options(skip_rows="3-5, 8, 99"))
    assert (get_rows(table), table.notes) == (POINTS, ("Skipped lines 3-5 and 8 as requested.",))


def test_read_text_keep_rows_option_overrides_comment():
    text = "name,x\nAnn,1\n# Bob,2\nCy,3"
    table = read_text(text, options=parse_read_options(keep_rows="3"))
    assert table.get_column("x").get_cells() == [1, 2, 3]


@pytest.mark.parametrize(("decimal", "expected"), [(",", [1200, 950]), (".", [1.2, 950])], ids=str)
def test_read_text_decimal_option_resolves_thousands(decimal, expected):
    table = read_text("a\tb\n1.200\t1\n950\t2", options=parse_read_options(decimal=decimal))
    assert (table.columns[0].error, table.columns[0].get_cells()) == ("", expected)


@pytest.mark.parametrize(
    "arguments",
    [
        {"encoding": "klingon"},
        {"encoding": "base64"},
        {"header_row": "0"},
        {"skip_rows": "9-5"},
        {"skip_rows": "1-999999999999"},
        {"keep_rows": "last"},
        {"skip_rows": "3", "keep_rows": "2-4"},
        {"decimal": ";"},
    ],
    ids=str,
)
def test_parse_read_options_invalid_value_raises_error_with_field(arguments):
    with pytest.raises(InputError) as raised:
        parse_read_options(**arguments)
    assert raised.value.field == next(iter(arguments))


@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r", "shift_jis", "utf-16-be", "mac-cyrillic"])
def test_read_table_encoding_option_decodes_names(tmp_path, encoding):
    path = tmp_path / "flats.csv"
    path.write_text("Площадь;Цена\n" + DECIMAL_COMMA_BODY, encoding=encoding)
    table = read_table(path, parse_read_options(encoding=encoding))
    assert (table.column_names, get_rows(table)) == (("Площадь", "Цена"), POINTS)
    assert len(table.notes) == (not encoding.startswith("utf"))


@pytest.mark.parametrize("encoding", ["cp1251", "utf-8"])
def test_read_table_system_code_page_is_default_after_utf8(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(locale, "getencoding", lambda: "cp1251")
    path = tmp_path / "flats.csv"
    path.write_text("Площадь;Цена\n" + DECIMAL_COMMA_BODY, encoding=encoding)
    table = read_table(path)
    assert table.column_names == ("Площадь", "Цена")
    assert ("cp1251" in " ".join(table.notes)) == (encoding == "cp1251")


def test_read_text_row_with_label_past_header_names_the_line():
    text = ',a,b\n0,"1,234",yes\n1,"2,2000",no\n7,' + "2," * 200 + "yes,17\n"
    with pytest.raises(TableFormatError, match="Line 4 has 203 cells"):
        read_text(text)
