import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdexplorer.data.read import read_table
from gdexplorer.errors import InputError
from gdexplorer.lessons.capture import add_challenge, add_page, set_solution
from gdexplorer.lessons.draft import Draft
from gdexplorer.lessons.draft_checks import Location, find_draft_errors
from gdexplorer.lessons.file import parse_lesson
from gdexplorer.lessons.markup import parse_paragraphs
from gdexplorer.lessons.registry import get_bundled_lessons
from gdexplorer.scene.edits import EXAMPLES
from gdexplorer.scene.plan import make_plan
from gdexplorer.scene.scene import Scene

COMMENTED = """# For week 3
format = 2
title = "T"  # rename later

# About A
[[page]]
title = "A"
say = '''
[[page]]
'''  # not a heading

[page.scene]
function = "x^2"  # the simplest
iterations = 3

# About B
[[page]]
title = "B"

[scene]
function = "bowl"
"""
PARABOLA = Scene("x^2", start=(8.0,), iterations=4).with_options(step_size=0.25)
FORMAT_1 = (Path(__file__).parent / "format-1.gdlesson").read_text("utf-8")


def compute_paths(scene):
    return [run.path for run in make_plan(replace(scene, iterations=5)).execute()]


def assert_page_replays(draft, scene):
    draft = add_page(draft, 0, scene, ["landscape"])
    page_scene = parse_lesson(draft.source, "a").pages[0].scene
    for actual, expected in zip(
        compute_paths(page_scene), compute_paths(make_plan(scene).resolved), strict=True
    ):
        np.testing.assert_array_equal(actual, expected)
    assert (page_scene.pinned is None) == (scene.pinned is None)
    return draft


@pytest.mark.parametrize("name", get_bundled_lessons())
def test_draft_unedited_lesson_keeps_its_text(name):
    source = get_bundled_lessons()[name].path.read_text("utf-8")
    assert Draft.from_source(source, name).source == source


def test_draft_moved_and_edited_pages_keep_their_comments():
    draft = Draft.from_source(COMMENTED, "a").with_pages_swapped(0, 1)
    draft = draft.with_values(1, {"say": "New", "ask": "Why?", "scene": {"function": "x^4"}})
    source = draft.with_values(None, {"title": "U", "summary": "S"}).source
    assert '# About B\n[[page]]\ntitle = "B"' in source and "# About A\n[[page]]" in source
    assert all(each in source for each in ("# For week", "# rename", "# not a", "# the simplest"))
    assert tomllib.loads(source)["page"] == [
        {"title": "B"},
        {"title": "A", "say": "New", "ask": "Why?", "scene": {"function": "x^4"}},
    ]
    source = draft.without_page(0).source
    assert "About B" not in source and tomllib.loads(source)["scene"] == {"function": "bowl"}


def test_draft_inline_pages_are_rejected():
    with pytest.raises(InputError, match="heading"):
        Draft.from_source('format = 2\npage = [{ title = "A" }]', "a")


@given(st.text(st.sampled_from("'\"\\\n\r\t\x00\x7f #[]$aθ\u2028"), min_size=1))
def test_draft_any_text_is_read_back(text):
    values = {"title": text, "say": text, "goal": [{"say": text}] * 6}
    draft = Draft.from_source(Draft().with_page(0, values).source, "a")
    [page] = draft.pages
    assert (page["title"], page["goal"]) == (text, values["goal"])
    assert page["say"].split() == text.split()


@pytest.mark.parametrize(
    "scene",
    [
        *list(EXAMPLES.values())[:4],
        Scene("ravine").with_options(optimizer=["adam", "momentum"], step_size=0.1),
        Scene("bowl").with_options(bounds=((0.5, None), (None, None)), step_size=0.4),
        Scene("x^2", maximize=True, noise=0.5, seed=3, pinned=PARABOLA),
    ],
)
@pytest.mark.parametrize(
    "source",
    [
        "format = 2\ntitle = 'T'",
        FORMAT_1,
        "format = 2\ntitle = 'T'\n[scene]\ndata = 'iris'\nstart = [3, 3]\nbatch_size = 5\nl2 = 1",
    ],
    ids=["empty", "format 1", "common settings"],
)
def test_add_page_any_scene_replays_exactly(source, scene):
    assert_page_replays(Draft.from_source(source, "a"), scene)


def test_add_page_own_table_with_missing_cells_is_stored_once(tmp_path):
    rows = [f"{row},{'' if row == 3 else row * 2.5},name {row % 3}" for row in range(400)]
    (tmp_path / "t.csv").write_text("\n".join(["hours,mark,group", *rows]))
    scene = Scene(data=read_table(tmp_path / "t.csv"), x=("hours",), y="mark", iterations=5)
    draft = assert_page_replays(assert_page_replays(Draft(), scene), replace(scene, loss="mae"))
    draft = assert_page_replays(draft, PARABOLA)
    assert draft.source.count("997.5") == 1 and max(map(len, draft.source.splitlines())) < 120


def test_find_draft_errors_each_mistake_is_at_its_key():
    draft = add_challenge(add_page(Draft(), 0, PARABOLA, ["landscape"]), PARABOLA, ["landscape"])
    goals = [{"say": "Near.", "test": "|x| < 0.1"}, {"say": "Low.", "test": "los < 1"}]
    broken = draft.with_values(1, {"goal": goals}).with_values(0, {"say": "$x", "title": "t" * 81})
    errors = find_draft_errors(broken)
    assert errors.keys() == {
        *(Location(0, "say"), Location(0, "title"), Location(1, "goal", 1)),
        *(Location(1, "solution"), Location(1, "may_change")),
    }
    draft = draft.with_values(1, {"goal": goals[:1]})
    errors = find_draft_errors(set_solution(draft, PARABOLA.with_options(step_size=0.1)))
    assert errors == {Location(1, "solution"): "The solution does not win."}
    draft = set_solution(draft, PARABOLA.with_options(step_size=0.5))
    assert not find_draft_errors(draft)
    assert (draft.pages[1]["solution"], draft.pages[1]["may_change"]) == (
        {"step_size": 0.5},
        ["step_size"],
    )
    assert Location(1, "controls") in find_draft_errors(draft.with_values(1, {"controls": []}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a *b $c$* d", ["plain:a |italic:b |math:c|plain: d"]),
        ("2*x*y and 3 * 4 * 5", ["plain:2*x*y and 3 * 4 * 5"]),
        ("Try:\n- a\n  b\n- c", ["plain:Try:", "marker:•|plain:a b", "marker:•|plain:c"]),
        ("1. a\n2. b", ["marker:1.|plain:a", "marker:2.|plain:b"]),
        ("at step\n24. So $a\n- b$", ["plain:at step 24. So |math:a - b"]),
    ],
)
def test_parse_paragraphs_lists_and_italics(text, expected):
    paragraphs = parse_paragraphs(text)
    assert [
        "|".join(f"{span.kind}:{span.text}" for span in spans) for spans in paragraphs
    ] == expected
