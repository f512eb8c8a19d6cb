import numpy as np
import pytest

from gdexplorer.data.read import read_text
from gdexplorer.data.selection import select_columns
from gdexplorer.data.table import Column, Table
from gdexplorer.errors import InputError

PETS = read_text(
    """id,mass,legs,tame,kind,height,remark
    1,4.5,4,yes,cat,25.5,
    2,30,4,yes,Guide dog,60,
    3,NA,4,no,fox,40,shy
    4,6,4,no,fox,38,
    5,3.5,4,yes,cat,23,"""
)


def make_table(*y):
    return Table("t", (Column("x", np.arange(len(y))), Column("y", np.array(y))))


def test_select_columns_default_omits_ids_constants_and_text():
    selection = select_columns(PETS)
    assert (selection.x_names, selection.y_name, selection.is_classification) == (
        ("mass",),
        "height",
        False,
    )
    assert (selection.row_indexes.tolist(), selection.dropped_row_count) == ([0, 1, 3, 4], 1)


def test_select_columns_default_target_suits_loss_and_positive_class():
    assert select_columns(PETS, classes=True).y_name == "tame"
    assert select_columns(PETS, positive="fox").y_name == "kind"
    assert select_columns(PETS, ["height"]).y_name == "tame"


def test_select_columns_column_named_y_is_target():
    assert select_columns(read_text("y,x\n1,2\n3,5\n4,7")).y_name == "y"


def test_select_columns_id_is_feature_if_only_candidate():
    assert select_columns(read_text("id,mass\n1,2\n2,5\n3,7")).x_names == ("id",)


def test_select_columns_positive_class_encodes_one_against_rest():
    selection = select_columns(PETS, ["height", "tame"], "kind", " guide  DOG")
    assert (selection.y.tolist(), selection.x[:, 1].tolist()) == ([0, 1, 0, 0, 0], [1, 1, 0, 0, 1])
    assert selection.class_names == ("not Guide dog", "Guide dog")
    added = PETS.with_row({"kind": selection.class_values[1]})
    assert added.get_column("kind").get_cells()[-1] == "Guide dog"


@pytest.mark.parametrize(
    ("y", "options", "expected", "is_classification"),
    [
        ((0, 1), {}, [0, 1], True),
        ((1, -1), {}, [1, 0], True),
        ((2, 4, 4), {}, [2, 4, 4], False),
        ((2, 4, 4, 2), {}, [0, 1, 1, 0], True),
        ((2, 4, 4, 2), {"positive": "2"}, [1, 0, 0, 1], True),
        ((0.5, 4, 4, 0.5), {}, [0.5, 4, 4, 0.5], False),
        ((1, -1), {"classes": False}, [1, -1], False),
        ((1, 0), {"classes": False}, [1, 0], True),
        ((1, 2, 3), {"classes": False, "positive": "2.0"}, [0, 1, 0], True),
    ],
    ids=str,
)
def test_select_columns_numeric_target_infers_task(y, options, expected, is_classification):
    selection = select_columns(make_table(*y), **options)
    assert (selection.y.tolist(), selection.is_classification) == (expected, is_classification)


@pytest.mark.parametrize(
    ("options", "field", "message"),
    [
        ({"y": "height", "classes": True}, "y", "class"),
        ({"y": "legs", "classes": True}, "y", "one class"),
        ({"y": "kind", "classes": False}, "positive", "cat, fox, Guide dog"),
        ({"y": "kind", "positive": "fix"}, "positive", "“fox”"),
        ({"x": ["mas"]}, "x", "“mass”"),
        ({"x": ["mass", "2"]}, "x", "twice"),
        ({"x": ["mass"], "y": "mass"}, "x", "both"),
        ({"x": ["mass"], "y": "remark"}, "data", "No row"),
    ],
    ids=str,
)
def test_select_columns_invalid_choice_raises_error_with_field(options, field, message):
    with pytest.raises(InputError, match=message) as raised:
        select_columns(PETS, **options)
    assert raised.value.field == field


def test_select_columns_wide_table_is_limited_to_1000_features():
    wide = Table("t", tuple(Column(f"c{n}", np.array([n, 0.5])) for n in range(1020)))
    assert select_columns(wide).x.shape == (2, 1000)
    with pytest.raises(InputError, match="1,000"):
        select_columns(wide, wide.column_names[:1001])


def test_select_columns_infinite_value_raises_error():
    with pytest.raises(InputError, match="infinite"):
        select_columns(make_table(1, np.inf))


def test_select_columns_notes_list_choices_dropped_rows_and_encodings():
    assert select_columns(PETS).notes == (
        "Chose “height” as y.",
        "Left out of x: “id”, “legs”, “tame”, “kind”, “remark”.",
        "Dropped 1 row with a missing value: line 4.",
    )
    assert select_columns(PETS, ["tame"], "kind", "fox").notes == (
        "In “tame”, “yes” is coded as 1 and “no” as 0.",
        "In “kind”, “fox” is coded as 1 and “not fox” as 0.",
    )


@pytest.mark.parametrize(
    ("y", "notes"),
    [((0, 1), ()), ((2, 4, 4, 2), ("In “y”, “4” is coded as 1 and “2” as 0.",))],
    ids=["0 and 1", "2 and 4"],
)
def test_select_columns_numeric_classes_are_noted_if_recoded(y, notes):
    assert select_columns(make_table(*y), ["x"], "y").notes == notes


def test_select_columns_default_features_omit_unreadable_column_with_note():
    table = read_text("PersonId,age,code,y\n1,22,AB 1171,0\n2,38,17599,1\n3,26,31012,1")
    selection = select_columns(table)
    assert (selection.x_names, len(selection.y)) == (("age",), 3)
    assert "line 2, “AB 1171”" in selection.notes[-1]


def test_select_columns_default_target_omits_mixed_text():
    codes = ["A1", "B2", "C3", "4", "5", "6", "7"]
    table = read_text("a,b,code\n" + "\n".join(f"{n},{n * n},{c}" for n, c in enumerate(codes)))
    assert select_columns(table).y_name == "b"


def test_select_columns_default_features_leave_complete_rows():
    table = read_text("a,b,y\n1,,1.5\n2,,2.5\n3,4,\n,5,3.5\n,7,4.5")
    assert select_columns(table).x_names == ("a",)


@pytest.mark.parametrize(
    "template", ["2024-03-0{}", "0{}/03/2024", "{}.3.2024", "Jan {} 2020", "{}-Mar-24", "1{}:30"]
)
@pytest.mark.parametrize("options", [{}, {"x": ["day"]}, {"x": ["v"], "y": "day"}], ids=str)
def test_select_columns_date_column_raises_error_about_dates(template, options):
    table = read_text("day,v\n" + "\n".join(f"{template.format(n)},{n}.5" for n in range(1, 5)))
    with pytest.raises(InputError, match="“day” holds dates"):
        select_columns(table, **options)


def test_select_columns_numeric_name_takes_precedence_over_position():
    table = read_text(",0,1\n0,1.5,7.5\n1,2.5,9.5")
    selection = select_columns(table, ["2"], "1")
    assert (selection.x[:, 0].tolist(), selection.y.tolist()) == ([1.5, 2.5], [7.5, 9.5])
