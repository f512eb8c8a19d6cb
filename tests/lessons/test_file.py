import re
import tomllib
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdexplorer.errors import InputError
from gdexplorer.lessons.file import load_lesson, save_lesson_source
from gdexplorer.lessons.markup import Span, parse_paragraphs
from gdexplorer.lessons.schema import LessonRecord, migrate_lesson_record
from gdexplorer.lessons.validation import extract_numbers, validate_lesson
from gdexplorer.records import decode_record
from gdexplorer.scene.file import parse_scene_settings
from gdexplorer.scene.scene import Scene

FORMAT_1 = Path(__file__).with_name("format-1.gdlesson")
SOURCE = FORMAT_1.read_text(encoding="utf-8")


def write_edited_lesson(directory, old, new):
    assert old in SOURCE
    path = directory / "write_edited_lesson.gdlesson"
    path.write_text(SOURCE.replace(old, new, 1), encoding="utf-8")
    return path


def test_load_lesson_format_1_fixture_keeps_every_value():
    lesson = load_lesson(FORMAT_1)
    first, second, last = lesson.pages
    assert (lesson.title, first.question) == ("A kept lesson", "Where will it end?")
    assert (first.scene.function, first.scene.start, first.scene.selected_run.step_size) == (
        "x^2",
        (8,),
        0.25,
    )
    assert first.scene.view.hidden_controls == ("function", "loss", "more")
    assert first.scene.view.panel == "step"
    assert second.scene.data.get_column("petal_width").values[:2].tolist() == [9, 0.2]
    assert last.challenge.solution.selected_run.step_size == 0.45
    assert validate_lesson(lesson) == []


def test_save_lesson_source_same_bytes_and_loads_with_bom(tmp_path):
    copy = tmp_path / "copy.gdlesson"
    save_lesson_source(load_lesson(FORMAT_1).source, copy)
    assert copy.read_bytes() == FORMAT_1.read_bytes()
    copy.write_text(SOURCE, encoding="utf-8-sig", newline="\r\n")
    assert load_lesson(copy).pages[0].title == "Halving"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 99", "newer version"),
        ("format = 1", "", "no format number"),
        ('title = "Halving"', 'title = "Halving', "line 13"),
        ('title = "Halving"', "", "Page 1: “title” is missing"),
        ('ask = "Where', r'ask = "$\mu$ Where', "single quotes"),
        ("ask = ", "aks = ", "Did you mean “ask”"),
        ('"x^2"', '"x^^2"', "Page 1"),
        ('"x^2"', "\"__import__('os').getcwd()\"", "Page 1"),
        ('data = "iris"', 'data = "../data/iris.csv"', "Page 2: There is no data set"),
        ("start = [8]", "start = [8, 1]", "Page 1"),
        ("within = 5", 'within = "5"', "The challenge: Goal 1: “within” must be a whole number"),
        ("Slow = { step_size = 0.1 }", "Slow = 1", "Page 1: “Slow” must be a group of settings"),
        ('"parameters", "step"', '"parameter"', "Did you mean “parameters”"),
        ("row = 1,", "row = 151,", "Page 2: .* “row”"),
        ("petal_width = 9", "petal_width = nan", "“petal_width” must be finite"),
        ("loss < 1e-6", "lost < 1e-6", "The challenge: .* Did you mean “loss”"),
        ("loss < 1e-6", "loss", "one comparison"),
        ('"converged"', '"won"', "no outcome"),
        ("within = 5", "within = 5, at = 1", "only one of"),
        ('may_change = ["step_size"]', "may_change = []", "may_change"),
        ("run = 1", "run = 2", "no such run"),
        ("$x^2$", r"$\def\a{\a\a}\a$", "cannot define"),
        ("$x^2$", "$" + "x" * 301 + "$", "300 characters"),
        ("$x^2$", "$" + r"{(\}" * 8 + "x" + ")}" * 8 + "$", "7 levels"),
        ("Be bold.", "a" * 2001, "2,000 characters"),
        ("format = 1", "format = 1\n" + "a." * 6000 + "a = 1", "10,000 characters"),
        ("format = 1", "format = 1\n" + "#\n" * 500_000, "1 MB"),
        ("start = [8]", "start = " + "[\n" * 5000, "damaged"),
        ("[challenge]", '[[page]]\ntitle = "a"\n' * 49 + "[challenge]", "1 to 50"),
    ],
    ids=lambda text: text[:20],
)
def test_load_lesson_invalid_value_names_the_cause(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load_lesson(write_edited_lesson(tmp_path, old, new))


def test_load_lesson_missing_or_utf16_file_is_rejected(tmp_path):
    path = tmp_path / "a.gdlesson"
    with pytest.raises(InputError, match="Could not read"):
        load_lesson(path)
    path.write_text(SOURCE, encoding="utf-16")
    with pytest.raises(InputError, match="UTF-8"):
        load_lesson(path)


TOKENS = list(re.finditer(r"\"[^\"\n]*\"|'[^'\n]*'|\[[^][\n]*\]|\{[^{}\n]*\}|[\w.]+", SOURCE))
INVALID_TOKENS = [
    "nan",
    "-inf",
    "-1",
    "0",
    "1e999",
    "9" * 400,
    "true",
    '""',
    '"<"',
    '"1<2"',
    "[]",
    "[[]]",
]
INVALID_TOKENS += [
    "{}",
    "[{}]",
    "{ a = 1 }",
    "1979-05-27",
    '"\\u0000"',
    '"$"',
    "2.5",
    "title",
    "edit",
    "",
]


@pytest.mark.parametrize("replacement", INVALID_TOKENS, ids=lambda replacement: replacement[:10])
@given(token=st.sampled_from(TOKENS))
def test_load_lesson_random_token_loads_or_raises_input_error(tmp_path_factory, token, replacement):
    path = tmp_path_factory.getbasetemp() / "fuzzed.gdlesson"
    path.write_text(SOURCE[: token.start()] + replacement + SOURCE[token.end() :], encoding="utf-8")
    try:
        lesson = load_lesson(path)
    except InputError as error:
        assert "fuzzed.gdlesson" in str(error)
    else:
        assert lesson.pages


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Where will it end?", "Will it end at 0.7?", "quotes 0.7, which is neither"),
        ("Where will it end?", "Are seven enough?", "quotes 7, which is neither"),
        ("start = [8]", "start = [10]", "quotes 0.5, but the run gives 0.625"),
        ("and ends at 0.5", "and ends", "0.5 is among the figures, but not in the text"),
        ("step_size = 0.45", "step_size = 0.6", "the solution does not win"),
        ("step_size = 0.45", "start = [0]", "That changes the start"),
        ("100, step_size = 0.01", "100, step_size = 0.5", "won without changing anything"),
    ],
    ids=lambda text: text[:20],
)
def test_validate_lesson_false_claim_is_reported(tmp_path, old, new, message):
    assert message in " ".join(
        validate_lesson(load_lesson(write_edited_lesson(tmp_path, old, new)))
    )


def test_extract_numbers_mixed_notation_finds_each():
    text = (
        r"−1.5, 100,000 and $5.5 \times 10^{-8}$ at $(-2, 7)$, $\theta_0 x^3 - 9$, $10^{-6}$. Four."
    )
    assert set(map(float, extract_numbers(text))) == {-1.5, 1e5, 5.5e-8, -2, 7, 9, 1e-6, 4}


def test_parse_paragraphs_other_markup_stays_text():
    assert parse_paragraphs("A **b**\n$x^*$ \\$1\n\n<i>[c](d)</i> $") == [
        [
            *(Span("plain", "A "), Span("bold", "b"), Span("plain", " "), Span("math", "x^*")),
            *(Span("plain", " "), Span("plain", "$"), Span("plain", "1")),
        ],
        [Span("plain", "<i>[c](d)</i> $")],
    ]


def test_load_lesson_format_1_omitted_keys_mean_plain_unscaled_descent(tmp_path):
    options = 'Slow = { data = "iris", runs = [{}] }'
    first, second, _ = load_lesson(
        write_edited_lesson(tmp_path, "Slow = { step_size = 0.1 }", options)
    ).pages
    chosen = parse_scene_settings(first.choices["Pace"]["Slow"], first.scene)
    for scene in (second.scene, chosen):
        assert scene.standardize is False and scene.selected_run.optimizer == "gd"
    assert first.scene.selected_run.optimizer == "gd"


def test_load_lesson_format_2_fixture_leaves_omitted_keys_automatic():
    lesson = load_lesson(FORMAT_1.with_name("format-2.gdlesson"))
    automatic, plain = (page.scene for page in lesson.pages)
    assert (automatic.standardize, automatic.runs) == (Scene().standardize, Scene().runs)
    assert plain.standardize is False and plain.selected_run.optimizer == "gd"
    assert validate_lesson(lesson) == []


def test_lesson_record_encoded_again_gives_the_document():
    document = tomllib.loads(SOURCE)
    record = decode_record(document, LessonRecord)
    del document["page"][0]["figures"]["4"]["run"]  # a default value is not written
    assert msgspec.json.decode(msgspec.json.encode(record)) == document
    migrate_lesson_record(record)
    assert (record.format, record.scene.optimizer) == (2, "gd")
