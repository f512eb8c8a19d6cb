import json

import pytest

from gdexplorer.gui.model.settings import LessonProgress, Settings, load_settings, update_settings

FORMAT_1 = {
    "theme": "dark",
    "recent": ["/home/ann/lab.csv", "/home/ann/caf\udce9.gdscene"],
    "lessons": {"01-slope.gdlesson": {"page": 3, "is_solved": True}},
}


@pytest.fixture
def settings_file(app_home):
    app_home.mkdir(parents=True)
    return app_home / "settings.json"


def test_load_settings_format_1_file_is_read_whole(settings_file):
    settings_file.write_text(json.dumps(FORMAT_1))
    lessons = {"01-slope.gdlesson": LessonProgress(3, True)}
    assert load_settings() == Settings("dark", tuple(FORMAT_1["recent"]), lessons)


def test_update_settings_keeps_format_and_unknown_keys(settings_file):
    settings_file.write_text(json.dumps({"theme": "dark", "future": [1]}))
    update_settings(recent=FORMAT_1["recent"])
    update_settings(lessons={"01-slope.gdlesson": LessonProgress(3, True)})
    assert json.loads(settings_file.read_text()) == FORMAT_1 | {"future": [1]}


def test_load_settings_invalid_items_do_not_discard_valid_ones(settings_file):
    lessons = {"a": {"page": -1}, "b": {"page": 2, "is_solved": False}}
    settings_file.write_text(json.dumps({"theme": 3, "recent": [3, "x", "\0"], "lessons": lessons}))
    assert load_settings() == Settings("system", ("x",), {"b": LessonProgress(2, False)})


@pytest.mark.parametrize("text", ["", "[1", "[]", '{"recent": 3}', '{"recent": [3, null]}'])
def test_load_settings_corrupt_file_gives_defaults_and_is_rewritten(settings_file, text):
    settings_file.write_text(text)
    assert load_settings() == Settings()
    update_settings(theme="dark")
    assert load_settings().theme == "dark"
