from dataclasses import replace

import pytest
from PySide6.QtCore import QPoint, Qt

from gdexplorer.gui.features.comparison.runs_table import Column
from gdexplorer.optimizers.registry import INTRODUCTORY_OPTIMIZERS
from gdexplorer.scene.scene import RunSetup, Scene

LEFT = Qt.MouseButton.LeftButton
SINGLE_RUN = Scene("x^2", start=(10.0,), iterations=10, runs=(RunSetup("gd", 0.2),))
THREE_RUNS = replace(SINGLE_RUN, runs=tuple(RunSetup("gd", step) for step in (1.1, 0.05, 0.5)))


@pytest.fixture
def show_runs(user):
    def show_runs(scene):
        user.load_scene(scene.with_view(panel="race"))
        return user.window.tabs.current_panel

    return show_runs


def get_column(panel, index):
    return [panel.table.item(row, index).text() for row in range(panel.table.rowCount())]


def click_name(user, panel, row, x):
    cell = panel.table.visualItemRect(panel.table.item(row, Column.NAME))
    user.qtbot.mouseClick(panel.table.viewport(), LEFT, pos=QPoint(x, cell.center().y()))
    user.wait_until_idle()


def sort_by_column(user, panel, index):
    header = panel.table.horizontalHeader()
    position = QPoint(header.sectionViewportPosition(index) + 20, 8)
    user.qtbot.mouseClick(header.viewport(), LEFT, pos=position)


def add_run(user, panel, title):
    next(action for action in panel.add_button.menu().actions() if action.text() == title).trigger()
    user.wait_until_idle()


def test_runs_table_by_default_ranks_by_loss_at_playhead(show_runs, user):
    panel = show_runs(THREE_RUNS)
    assert get_column(panel, Column.OUTCOME) == ["Converged", "Not there yet", "Diverged"]
    user.session.playhead.seek(1)
    assert get_column(panel, Column.NAME) == ["gd, step 0.5", "gd, step 0.05", "gd, step 1.1"]
    assert get_column(panel, Column.LOSS) == ["0", "81", "144"]


def test_runs_table_when_maximizing_ranks_highest_first(show_runs, user):
    panel = show_runs(replace(THREE_RUNS, function="-x^2", maximize=True))
    assert get_column(panel, Column.NAME)[0] == "gd, step 0.5"


@pytest.mark.parametrize("column", [Column.STEPS, Column.EVALUATIONS], ids=["steps", "evaluations"])
def test_runs_table_sorted_by_count_ranks_failed_run_last(show_runs, user, column):
    runs = tuple(RunSetup("gd", step) for step in (1e200, 0.1, 0.4))
    panel = show_runs(replace(SINGLE_RUN, runs=runs, iterations=1000))
    sort_by_column(user, panel, column)
    assert [row.style for row in panel.table.rows] == [2, 1, 0]


def test_runs_table_at_step_zero_hides_results(show_runs, user):
    panel = show_runs(THREE_RUNS)
    user.session.playhead.reset()
    assert get_column(panel, Column.NAME) == ["gd, step 1.1", "gd, step 0.05", "gd, step 0.5"]
    assert {*get_column(panel, Column.OUTCOME), *get_column(panel, Column.STEPS)} == {"?"}


def test_runs_table_click_selects_run_and_check_box_hides_it(show_runs, user):
    panel = show_runs(THREE_RUNS)
    click_name(user, panel, 0, x=80)
    assert user.session.selected_index == 2
    click_name(user, panel, 1, x=9)
    assert [track.style for track in user.session.get_tracks()] == [0, 2]
    assert user.session.selected_index == 2
    click_name(user, panel, 1, x=9)
    assert len(user.session.get_tracks()) == 3


def test_add_button_at_max_runs_is_disabled(show_runs, user):
    panel = show_runs(SINGLE_RUN)
    assert "Add a run" in panel.note.text()
    user.click("Race the first six")
    assert tuple(run.optimizer for run in user.session.scene.runs) == INTRODUCTORY_OPTIMIZERS
    assert user.session.scene.runs[0].step_size == 0.2
    add_run(user, panel, "Adam")
    assert user.session.scene.selected_run == RunSetup("adam")
    for _ in range(5):
        add_run(user, panel, "A copy of the selected run")
    assert len(set(get_column(panel, Column.NAME))) == 12
    assert not panel.add_button.isEnabled()


def test_remove_button_recolors_only_last_run_and_says_so(show_runs, user):
    panel = show_runs(THREE_RUNS)
    user.click("Remove")
    assert [run.step_size for run in user.session.scene.runs] == [0.5, 0.05]
    assert "colour" in panel.note.text()
    user.click("Remove")
    assert get_column(panel, Column.NAME) == ["gd"]
    assert not panel.remove_button.isVisible()


def test_own_start_button_toggles_separate_start(show_runs, user):
    show_runs(THREE_RUNS)
    user.click("Own start")
    user.session.edit(lambda scene: scene.with_start(0, (3.0,)))
    user.wait_until_idle()
    assert [run.points[0, 0] for run in user.session.progress.runs] == [3, 10, 10]
    user.click("Own start")
    assert [run.points[0, 0] for run in user.session.progress.runs] == [10, 10, 10]


def test_pin_button_adds_row_with_description(show_runs, user):
    panel = show_runs(SINGLE_RUN)
    user.click("Pin this run")
    user.session.edit(lambda scene: replace(scene, function="x^4", start=(1.0,)))
    user.wait_until_idle()
    assert get_column(panel, Column.NAME) == ["gd", "pinned"]
    assert get_column(panel, Column.LOSS)[1] == "0.00366"  # (10 × 0.6¹⁰)²
    assert panel.note.text() == "Pinned: gd, step 0.2, from (10), function x^2."
    user.click("Unpin this run")
    assert get_column(panel, Column.NAME) == ["gd"]
