from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from PySide6.QtCore import QSizeF

from gdexplorer.analysis.backpropagation.graph import build_computation_graph
from gdexplorer.formula.text import format_text
from gdexplorer.gui.features.graph.diagram import Diagram
from gdexplorer.gui.features.graph.layout import MIN_COLUMN_GAP, arrange_blocks
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import FormulaProblem
from tests.formula.oracle import generate_trees


def check_layout(diagram):
    """Assert that no blocks overlap, and that edges run left to right and cross no block."""
    random = np.random.RandomState(0)
    sizes = [QSizeF(random.randint(60, 140), random.choice([23, 40, 57])) for _ in diagram.blocks]
    arrangement = arrange_blocks(diagram.layering, sizes, MIN_COLUMN_GAP, 12)
    rects = arrangement.rects
    assert not any(first.intersects(second) for first, second in combinations(rects, 2))
    for (source, target), curve in zip(diagram.edges, arrangement.curves, strict=True):
        assert rects[source].right() < rects[target].left()
        points = [curve.pointAtPercent(fraction) for fraction in np.linspace(0.02, 0.98, 25)]
        others = [rect for index, rect in enumerate(rects) if index not in (source, target)]
        assert not any(rect.contains(point) for rect in others for point in points)
    return rects


@settings(max_examples=60, deadline=None, derandomize=True)
@given(generate_trees(["add", "sub", "mul", "sin", "max"]), generate_trees(["add", "mul", "exp"]))
def test_arrange_blocks_of_generated_formula_has_no_overlap(first, second):
    text = f"f(x, y) = {format_text(first + second + first * second + second * second)}"
    graph = build_computation_graph(FormulaProblem(text))
    for open_groups in ((), {vertex.group for vertex in graph.vertices}):
        check_layout(Diagram(graph, open_groups))


@pytest.mark.parametrize("seed", range(4))
def test_arrange_blocks_of_partly_open_network_has_no_overlap(seed):
    fit = Fit(np.eye(6), [0, 1, 2] * 2, "log-loss", "network", hidden=(4, 1, 3))
    graph, random = build_computation_graph(fit), np.random.RandomState(seed)
    groups = sorted({vertex.group[:depth] for vertex in graph.vertices for depth in (1, 2)})
    check_layout(Diagram(graph, [group for group in groups if random.rand() < 0.7]))


def test_arrange_blocks_puts_units_in_order_from_top():
    graph = build_computation_graph(Fit(np.eye(2), [0, 1], model="network", hidden=5))
    diagram = Diagram(graph, [("Layer 1",)])
    pairs = zip(diagram.titles, check_layout(diagram), strict=True)
    tops = [rect.top() for title, rect in pairs if title.startswith("Unit")]
    assert len(tops) == 5
    assert tops == sorted(tops)
