from dataclasses import replace

import pytest

from gdexplorer.gui.features.inspector.math_view import MathSpan
from gdexplorer.optimizers.registry import OPTIMIZERS
from gdexplorer.scene.edits import OPENING_SCENE
from gdexplorer.scene.scene import Scene

PARABOLA = Scene("x^2", start=(10.0,), iterations=10).with_every_run(step_size=0.2)
RAVINE = Scene("0.1x^2 + 2y^2", start=(-5.0, -2.0), iterations=50).with_every_run(step_size=0.1)


@pytest.fixture
def inspect_step(user):
    def inspect_step(scene, index, **run):
        user.load_scene(scene.with_every_run(**run).with_view(panel="step"))
        user.session.playhead.seek(index)
        panel = user.window.tabs.current_panel
        user.qtbot.waitUntil(lambda: not panel.is_throttled)
        user.wait_until_idle()
        return panel

    return inspect_step


def get_document_text(panel):
    spans = [span for line in panel.math_view.paragraphs for phrase in line for span in phrase]
    return " ".join(span.latex if isinstance(span, MathSpan) else span.text for span in spans)


def test_inspector_paused_substitutes_values_into_rule(inspect_step):
    panel = inspect_step(PARABOLA, 1)
    assert panel.heading.text() == "Step 2"
    assert r"x \leftarrow x - \mu g = 6 - 0.2 \cdot 12 = 3.6" in get_document_text(panel)
    assert panel.arrows == []
    assert panel.math_view.verticalScrollBar().maximum() == 0


def test_inspector_at_step_zero_hides_results(inspect_step):
    panel = inspect_step(RAVINE, 0)
    assert "−8" in get_document_text(panel)
    assert get_document_text(panel).count("?") == 2
    assert "1.2" not in get_document_text(panel)
    assert panel.arrows == []


def test_inspector_after_rapid_seeks_shows_full_detail(inspect_step, user):
    panel = inspect_step(PARABOLA, 1)
    for index in (4, 3, 2):
        user.session.playhead.seek(index)
    user.qtbot.waitUntil(lambda: r"3.6 - 0.2 \cdot 7.2 = 2.16" in get_document_text(panel))


def test_arrows_with_momentum_join_tip_to_tail_until_panel_is_hidden(inspect_step, user):
    panel = inspect_step(RAVINE.with_view(axes=(1, 0)), 1, optimizer="momentum")
    step, momentum, gradient = panel.arrows
    assert step.dashed
    assert momentum.tail == pytest.approx((-1.2, -4.9))
    assert momentum.tip == gradient.tail == pytest.approx((-0.48, -4.81))
    assert gradient.tip == pytest.approx(step.tip) == (0, -4.712)
    with user.qtbot.waitSignal(user.session.overlay_arrows_changed) as emitted:
        user.session.set_view(panel="race")
    assert emitted.args == ["step", []]


def test_inspector_with_long_rule_shows_selected_variable(inspect_step, user):
    panel = inspect_step(RAVINE, 1, optimizer="adam")
    user.select_option("Variable", "y")
    assert r"y \leftarrow y - " in get_document_text(panel)
    assert panel.heading.text().startswith("Step 2 takes y to −1.800")


def test_inspector_with_line_search_shows_trials_and_matrix(inspect_step):
    text = get_document_text(inspect_step(PARABOLA, 1, optimizer="backtracking", step_size=1.5))
    assert "a = 1.5 100 > 24.985 too long a = 0.75 6.25 ≤ 24.9925 accepted" in text
    assert r"B = \begin{pmatrix}{0.5}\end" in get_document_text(
        inspect_step(PARABOLA, 1, optimizer="bfgs")
    )


def test_inspector_with_any_optimizer_shows_displacement(inspect_step):
    for optimizer in [*OPTIMIZERS, "k = 0.5; start v = x; v = k*v + g; x = x - step*v"]:
        panel = inspect_step(RAVINE, 1, optimizer=optimizer)
        assert r"\Delta x" in get_document_text(panel), optimizer


@pytest.mark.parametrize("formula", ["sqrt(x)", "exp(x^2)", "0*x"])
def test_inspector_at_non_finite_or_stationary_end_shows_rule(inspect_step, formula):
    panel = inspect_step(replace(PARABOLA, function=formula), 99, step_size=100.0)
    assert r"x \leftarrow" in get_document_text(panel)


def test_inspector_when_maximizing_shows_negated_gradient(inspect_step):
    panel = inspect_step(replace(PARABOLA, function="3 - (x - 1)^2", maximize=True), 1)
    assert "−f" in panel.note.text()
    assert "g = -df/dx = 10.8" in get_document_text(panel)


def test_sample_table_with_mini_batch_sums_to_gradient(inspect_step, user):
    panel = inspect_step(replace(OPENING_SCENE, standardize=True, l2=0.1), 2, batch_size=16)
    assert "standardized" in panel.note.text()
    user.click("Rows")
    model = user.find_widget("Per-row gradients").model()
    assert model.rowCount() == 18
    assert [model.index(row, 0).data() for row in (0, 1)] == ["Sum", "L2"]
    total, *contributions = (
        float(model.index(row, 6).data().replace("−", "-")) for row in range(18)
    )
    assert sum(contributions) == pytest.approx(total, rel=1e-3)
