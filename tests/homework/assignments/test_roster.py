from pathlib import PurePosixPath, PureWindowsPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from gdexplorer.errors import InputError
from gdexplorer.homework.assignments.matching import StudentMatcher
from gdexplorer.homework.assignments.roster import name_students, parse_roster, read_roster

NAMES = ["Ada Lovelace", "Zoë O'Neil", "007"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Ada Lovelace\nZoë O'Neil\n007\n", "utf-8"),
        ("Name\r\nAda  Lovelace\r\n\r\n Zoë O'Neil \r\n007", "utf-8-sig"),
        ("student_name,id\nAda Lovelace,1\nZoë O'Neil,2\n007,3\n", "cp1252"),
        ("Class 4b;\n;\nSchüler;E-Mail\nAda Lovelace;a,b\nZoë O'Neil;\n007;c\n", "utf-8"),
        ("\tName\tSection\n\tAda Lovelace\tA\n\tZoë O'Neil\tB\n\t007\tB\n", "utf-16"),
        ('sep=|\n"Ada Lovelace"|1\nZoë O\'Neil|2\n007|3\n', "utf-8"),
    ],
    ids=["bare", "heading", "columns", "title", "indented", "directive"],
)
def test_read_roster_any_layout_gives_first_column(text, encoding, tmp_path):
    (tmp_path / "roster.csv").write_bytes(text.encode(encoding))
    assert read_roster(tmp_path / "roster.csv") == NAMES


@pytest.mark.parametrize(
    "text",
    ['"Lovelace, Ada"\n"Ng, Li"', "Name\nLovelace, Ada\nNg, Li", "Lovelace, Ada;1\nNg, Li;2"],
)
def test_read_roster_comma_in_name_is_kept(text, tmp_path):
    (tmp_path / "roster.csv").write_text(text)
    assert read_roster(tmp_path / "roster.csv") == ["Lovelace, Ada", "Ng, Li"]


def test_read_roster_workbook_gives_first_column(tmp_path):
    workbook = Workbook()
    for name in ["Student", *NAMES, 1234]:
        workbook.active.append([name, "x"])
    workbook.save(tmp_path / "roster.xlsx")
    assert read_roster(tmp_path / "roster.xlsx") == [*NAMES, "1234"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("Name\n", "no names"), ("x" * 300, "not a list of names"), ("a\n" * 2001, "limit is 2,000")],
    ids=["empty", "long", "many"],
)
def test_parse_roster_invalid_text_raises_input_error(text, message):
    with pytest.raises(InputError, match=message):
        parse_roster(text)


def test_name_students_unsafe_and_clashing_names_get_own_stems():
    expected = {
        "../../etc/passwd": "__.._etc_passwd",
        "C:\\boot": "C__boot",
        "con": "_con",
        "NUL.txt": "_NUL.txt",
        "Ann Jr.": "Ann Jr_",
        "Zoë": "Zoë",
        "ZOE\u0308": "ZOË (2)",
        "zoë (2)": "zoë (2) (2)",
        "a/b": "a_b",
        "a:b": "a_b (2)",
        "=1+1": "_1+1",
        "a\u202eb": "ab",
    }
    assert dict(name_students(list(expected))) == expected


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.text("aAßs./\\: \0\u0301éCON1~", min_size=1, max_size=5) | st.text(), max_size=12)
)
def test_name_students_any_names_give_distinct_path_components(names):
    stems = [student.stem for student in name_students(names)]
    assert len({stem.casefold() for stem in stems}) == len({s.upper() for s in stems}) == len(names)
    for stem in stems:
        name = f"{stem}.gdscene"
        assert PurePosixPath(name).parts == PureWindowsPath(name).parts == (name,)
        assert name.partition(".")[0].strip().upper() not in ("CON", "NUL", "")
        assert len(name.encode()) < 255


@pytest.mark.parametrize(
    ("path", "stems"),
    [
        ("Ada Lovelace.csv", ["Ada Lovelace"]),
        ("hw2_ada_lovelace.txt", ["Ada Lovelace"]),
        ("lovelaceada_LATE_4471_889_iterates.csv", ["Ada Lovelace"]),
        ("Ada Lovelace_881_assignsubmission_file_/run.csv", ["Ada Lovelace"]),
        ("JoseNunez2.csv", ["José Núñez"]),
        ("ann-lee.csv", ["Ann Lee"]),
        ("ann final.csv", ["Ann"]),
        ("joanne.csv", []),
        ("s1.csv", ["s1"]),
        ("s13.csv", []),
        ("hw1_s12.csv", ["s12"]),
        ("s1 (2).csv", ["s1"]),
        ("hw_lee_ann.csv", ["Lee Ann"]),
        ("李明作业/李明.csv", ["李明"]),
        ("bo (2).csv", ["Bo (2)"]),
        ("bo_hw.csv", ["Bo", "Bo (2)"]),
        ("ann and ada lovelace.csv", ["Ann", "Ada Lovelace"]),
    ],
    ids=lambda value: ascii(value) if isinstance(value, str) else "",
)
def test_find_students_platform_names_match_their_student(path, stems):
    names = [
        "Ada Lovelace",
        "José Núñez",
        "Ann",
        "Ann Lee",
        "Lee Ann",
        "s1",
        "s12",
        "李明",
        "Bo",
        "Bo",
    ]
    matcher = StudentMatcher(name_students(names))
    assert [student.stem for student in matcher.find_students(path)] == stems
