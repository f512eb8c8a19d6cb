"""Layered layout of the graph from left to right (Sugiyama, Tagawa and Toda, 1981).

`fast_sugiyama` assigns the columns, reduces the crossings and aligns the blocks. It treats every
block as a point, so `arrange_blocks` then spaces them by their real sizes.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from fast_sugiyama import from_edges
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QPainterPath

MIN_COLUMN_GAP = 30.0
_ROW_GAP = 7.0
_PORT_SPREAD = 0.6  # the part of a block's height over which its incoming edges are spread

Edge = tuple[int, int]  # from one block's index to another's


@dataclass(frozen=True)
class Layering:
    """The order of the blocks, and of the waypoints through which long edges cross a column.

    Attributes
    ----------
    columns
        The points of each column from the top down. Those below the block count are blocks.
    heights
        The library's vertical coordinate of each point, in rows.
    routes
        The points of each edge, from its source to its target.
    """

    columns: list[list[int]]
    heights: dict[int, float]
    routes: list[list[int]]


@dataclass(frozen=True)
class Arrangement:
    """A rectangle for each block and a curve for each edge, within `size` from the origin."""

    rects: list[QRectF]
    curves: list[QPainterPath]
    size: QSizeF


def compute_layering(block_count: int, edges: Sequence[Edge]) -> Layering:
    """Order blocks that are numbered in the order of evaluation. An edge may be repeated."""
    sources, sink = {source for source, _ in edges}, block_count - 1
    # An unused variable is attached to the objective, so that the graph is connected.
    unique = sorted({*edges, *((block, sink) for block in range(sink) if block not in sources)})
    if not unique:
        return Layering([[0]], {0: 0.0}, [])
    ((positions, _, _, segments),) = from_edges(unique, vertex_spacing=1, dummy_vertices=True)
    heights = {int(point): float(x) for point, (x, _) in positions}
    ranks: dict[float, list[int]] = {}
    for point, (_, rank) in positions:
        ranks.setdefault(-rank, []).append(int(point))
    links = [(int(source), int(target)) for source, target in segments or ()]
    # The layout is as good upside down, so prefer the side on which earlier blocks are higher.
    pairs = [pair for rank in ranks.values() for pair in pairwise(sorted(rank))]
    if sum(heights[a] - heights[b] for a, b in pairs if b < block_count) > 0:
        heights = {point: -height for point, height in heights.items()}
    _sort_interchangeable_points(heights, links)
    columns = [sorted(ranks[rank], key=heights.__getitem__) for rank in sorted(ranks)]

    successors, routes = dict(links), {}
    for source, target in links:
        if source < block_count:
            route = [source, target]
            while route[-1] >= block_count:
                route.append(successors[route[-1]])
            routes[source, route[-1]] = route
    return Layering(columns, heights, [routes[edge] for edge in edges])


def arrange_blocks(
    layering: Layering, sizes: Sequence[QSizeF], column_gap: float, row_pitch: float
) -> Arrangement:
    """Position blocks of these `sizes` without overlaps, and route every edge around them.

    `row_pitch` is the preferred distance between neighbors in a column. Taller blocks get more.
    """
    rects: dict[int, QRectF] = {}
    left = 0.0
    for column in layering.columns:
        width = max(sizes[point].width() for point in column if point < len(sizes))
        heights = [sizes[point].height() if point < len(sizes) else 0.0 for point in column]
        centers = _separate_centers(
            [row_pitch * layering.heights[each] for each in column], heights
        )
        for point, center, height in zip(column, centers, heights, strict=True):
            rects[point] = QRectF(left, center - height / 2, width, height)
        left += width + column_gap
    top = min(rect.top() for rect in rects.values())
    rects = {point: rect.translated(0, -top) for point, rect in rects.items()}

    port_counts, ports = Counter(route[-1] for route in layering.routes), Counter[int]()
    curves: dict[int, QPainterPath] = {}
    for index, route in sorted(enumerate(layering.routes), key=lambda r: rects[r[1][-2]].y()):
        target = route[-1]
        ports[target] += 1
        offset = _PORT_SPREAD * ((ports[target] - 0.5) / port_counts[target] - 0.5)
        port = rects[target].translated(0, offset * rects[target].height())
        curves[index] = _build_curve([*(rects[point] for point in route[:-1]), port])
    size = QSizeF(left - column_gap, max(rect.bottom() for rect in rects.values()))
    blocks = [rects[block] for block in range(len(sizes))]
    return Arrangement(blocks, [curves[index] for index in range(len(curves))], size)


def _sort_interchangeable_points(heights: dict[int, float], links: Sequence[Edge]) -> None:
    """Put points with the same neighbors, such as a layer's units, in order from the top down."""
    neighbors: dict[int, set[int]] = {point: set() for point in heights}
    for source, target in links:
        neighbors[source].add(target)
        neighbors[target].add(-1 - source)  # keeps sources apart from targets
    classes: dict[frozenset[int], list[int]] = {}
    for point in sorted(heights):
        classes.setdefault(frozenset(neighbors[point]), []).append(point)
    for points in classes.values():
        heights.update(zip(points, sorted(heights[point] for point in points), strict=True))


def _separate_centers(targets: Sequence[float], heights: Sequence[float]) -> list[float]:
    """Return centers near the ascending `targets` that leave `_ROW_GAP` between neighbors.

    Pushing down from the top and pushing up from the bottom each give valid centers, and so does
    their mean.
    """
    distances = ((upper + lower) / 2 + _ROW_GAP for upper, lower in pairwise(heights))
    offsets = np.array(list(accumulate(distances, initial=0.0)))
    slack = np.array(targets) - offsets
    lowered, raised = np.maximum.accumulate(slack), np.minimum.accumulate(slack[::-1])[::-1]
    return list((lowered + raised) / 2 + offsets)


def _build_curve(rects: Sequence[QRectF]) -> QPainterPath:
    """Join `rects` by curves that bend only between the columns."""
    curve = QPainterPath(QPointF(rects[0].right(), rects[0].center().y()))
    for rect in rects[1:]:
        start, end = curve.currentPosition(), QPointF(rect.left(), rect.center().y())
        middle = (start.x() + end.x()) / 2
        curve.cubicTo(QPointF(middle, start.y()), QPointF(middle, end.y()), end)
        if rect is not rects[-1]:
            curve.lineTo(rect.right(), end.y())
    return curve
