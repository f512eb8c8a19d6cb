import pytest

from gdexplorer.gui.model.requests import Load, RequestState
from gdexplorer.gui.model.session import Session
from gdexplorer.scene.scene import Scene

PARABOLA = Scene(function="x^2", start=(10.0,), iterations=10).with_every_run(step_size=0.2)


@pytest.fixture
def session(qtbot):
    session = Session(PARABOLA)
    session.start()
    qtbot.waitUntil(lambda: session.is_idle, timeout=30_000)
    yield session
    session.shutdown()


def test_request_state_accepts_earlier_edits_but_not_earlier_loads():
    state = RequestState()
    loaded, edited = state.begin(PARABOLA, Load(should_play=True)), state.begin(PARABOLA)
    assert state.accepts(loaded) and state.pending_load is loaded.load
    state.displayed = loaded
    assert not state.is_current and state.pending_load is None
    reloaded = state.begin(PARABOLA, Load(should_play=False))
    assert not state.accepts(edited) and state.pending_load is reloaded.load


def test_request_state_roll_back_rejects_results_of_abandoned_load():
    state = RequestState()
    state.displayed = state.begin(PARABOLA, Load(should_play=True))
    abandoned = state.begin(PARABOLA, Load(should_play=True))
    state.roll_back()
    assert state.is_current and not state.accepts(abandoned)


def test_load_emits_loaded_once_and_edit_does_not(qtbot, session):
    events = []
    session.loaded.connect(lambda: events.append("loaded"))
    session.plan_changed.connect(lambda: events.append("plan"))
    session.load(PARABOLA.with_every_run(step_size=0.1), play=False)
    qtbot.waitUntil(lambda: session.is_idle)
    session.edit(PARABOLA)
    qtbot.waitUntil(lambda: session.is_idle)
    assert events == ["loaded", "plan", "plan"]
    assert session.run.points[-1] == pytest.approx([10 * 0.6**10])


def test_load_valid_then_invalid_scene_leaves_result_that_matches_scene(qtbot, session):
    with qtbot.waitSignal(session.validation_failed, timeout=30_000):
        session.load(Scene(function="himmelblau"))
        session.load(Scene(function="sinus(x"))
    qtbot.waitUntil(lambda: session.is_idle, timeout=30_000)
    assert session.scene == session.progress.plan.scene == PARABOLA
