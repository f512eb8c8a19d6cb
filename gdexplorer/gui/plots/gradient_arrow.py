"""The gradient at one point of a contour plot: its arrow, its two components and their labels."""

import math

import numpy as np
from PySide6.QtCore import QPointF

from gdexplorer.gui.plots.drawing import make_pen
from gdexplorer.gui.plots.items import ItemGroup
from gdexplorer.gui.plots.path_mask import PathMask
from gdexplorer.gui.theme import themes
from gdexplorer.number_text import format_number

# In pixels.
_TYPICAL_LENGTH, _MAX_LENGTH, _MIN_LENGTH_AT_EDGE = 80, 120, 30
_MIN_LABELED_LENGTH = 24  # the labels of a shorter arrow go to a corner of the view


def compute_arrow_length(norm: float, typical_norm: float) -> float:
    """Return the length in pixels for a gradient of this `norm`.

    It follows the square root, because the norms along one path span many powers of ten.
    """
    return min(_TYPICAL_LENGTH * math.sqrt(norm / (typical_norm or norm)), _MAX_LENGTH)


def draw_gradient(
    group: ItemGroup,
    point: np.ndarray,
    gradient: np.ndarray,
    typical_norm: float,
    names: tuple[str, str, str],
    paths: PathMask,
    labels_components: bool,
) -> None:
    """Add `gradient` at `point`. `names` are those of x, y and f. No label covers `paths`."""
    theme, transform = themes.current, group.view_transform
    tail, magnitude = transform.to_visible_point(*point), np.abs(gradient).max()
    if tail is None or not 0 < magnitude < math.inf:
        return
    dx, dy = (gradient / magnitude * transform.pixels_per_unit).tolist()
    dx, dy = dx / math.hypot(dx, dy), dy / math.hypot(dx, dy)
    # Shorten the arrow near an edge, to keep its head in view.
    max_length = min(
        ((transform.width - tail.x() if dx > 0 else tail.x()) - 4) / max(abs(dx), 1e-9),
        ((transform.height - tail.y() if dy > 0 else tail.y()) - 4) / max(abs(dy), 1e-9),
    )
    length = theme.scale * compute_arrow_length(math.hypot(*gradient), typical_norm)
    length = min(length, max(max_length, theme.px(_MIN_LENGTH_AT_EDGE)))
    vector = QPointF(dx, dy) * length
    tip = tail + vector
    x_tip, y_tip = QPointF(tip.x(), tail.y()), QPointF(tail.x(), tip.y())
    if is_long := length >= theme.px(_MIN_LABELED_LENGTH):
        guides = np.array([[*corner.toTuple(), *tip.toTuple()] for corner in (x_tip, y_tip)])
        group.add_segments(guides, make_pen(theme.text, 1, 0.45, dashed=True))
        for component_tip in (x_tip, y_tip):
            group.add_arrow(tail, component_tip, make_pen(theme.muted, 1.5))
    group.add_arrow(tail, tip, make_pen(theme.text, 2.6))
    for fraction in (0.35, 0.65, 0.9):
        group.reserve_area(tail + vector * fraction, 4)

    x_sign, y_sign = math.copysign(1, dx), math.copysign(1, dy)
    x, y, value = (name.partition(" (")[0] for name in names)  # "θ₁ (slope)" gives θ₁
    value = value if len(value) <= 2 else "f"
    if is_long:
        group.add_label(f"∇{value}", tip, (x_sign, y_sign), theme.text, gap=2, avoid=paths)
    if not labels_components:
        return
    y_side = (-x_sign, 0 if abs(vector.y()) > theme.px(25) else y_sign)
    unplaced = []
    for name, component, anchor, side in zip(
        (x, y), gradient, (x_tip, y_tip), ((x_sign, -y_sign), y_side), strict=True
    ):
        text = f"∂{value}/∂{name} = {format_number(component, 3)}"
        if not (is_long and group.add_label(text, anchor, side, avoid=paths)):
            unplaced.append(text)
    rect = transform.rect
    for corner in (rect.topLeft(), rect.topRight(), rect.bottomRight(), rect.bottomLeft()):
        if not unplaced or group.add_label(",  ".join(unplaced), corner, avoid=paths):
            break
