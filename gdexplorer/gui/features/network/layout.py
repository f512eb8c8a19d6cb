"""The geometry of the network diagram, in pixels."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QFontMetricsF

from gdexplorer.gui.features.network.state import Target
from gdexplorer.gui.features.network.unit_maps import MAX_DRAWN_UNITS, MapKind, UnitMapper
from gdexplorer.gui.theme import themes

# Sizes are in pixels, before the theme's scale.
BUTTON_ROW_HEIGHT, HEADING_HEIGHT = 22, 20
BAR_HEIGHT, TEXT_ROW_HEIGHT, READOUT_HEIGHT = 24, 17, 24
_MAX_TILE_SIZE, _MIN_ROW_PITCH, _MIN_MOSAIC_PITCH = 68, 23, 12
_MAX_MOSAIC_WIDTH = 280
_MIN_GAP = 48  # between columns, before a mosaic may take any of it
_MIN_LABEL_WIDTH, _MAX_LABEL_WIDTH = 56, 96
_MAX_SINGLE_EDGES = 1200  # more are slow to draw and cannot be told apart, so they become bands
_MAX_LABELED_EDGES, _MIN_LABELED_GAP = 12, 120
_LABEL_FRACTIONS = (0.8, 0.68, 0.56, 0.44, 0.32, 0.2)  # of an edge's length
_PICK_DISTANCE = 7


@dataclass(frozen=True, eq=False)
class Column:
    """The tiles of the inputs or of one layer.

    A column with too many nodes for one stack `is_collapsed` into a mosaic, which may have fewer
    `tiles` than `node_count`.
    """

    node_count: int
    tiles: list[QRectF]
    rect: QRectF
    is_collapsed: bool


class NetworkLayout:
    """The columns and edges of a network inside `rect`.

    Attributes
    ----------
    body
        The area of the columns, between their headings and their statistics.
    segments, targets, parameters
        For each edge that is drawn singly: (x1, y1, x2, y2), its `Target` and its weight's index.
    bands
        The layers, by index, whose weights are drawn together as one band.
    """

    def __init__(self, mapper: UnitMapper, rect: QRectF) -> None:
        px, self.mapper, self.rect = themes.current.px, mapper, rect
        top = px(BUTTON_ROW_HEIGHT + HEADING_HEIGHT + 2)
        bottom = px(BAR_HEIGHT + 2 * TEXT_ROW_HEIGHT + READOUT_HEIGHT + 6)
        texts = [
            text for node in mapper.input_nodes[:20] for text in (node.label, node.column_name)
        ]
        left = px(14) + max(_measure_labels(texts), px(_MIN_LABEL_WIDTH))
        right = px(16) + _measure_labels(list(mapper.output_labels))
        self.body = rect.adjusted(left, top, -right, -bottom)
        counts = [len(mapper.input_nodes), *(layer.unit_count for layer in mapper.fit.model.layers)]
        self.columns = _arrange_columns(counts, self.body)

        self.bands: list[int] = []
        self.targets: list[Target] = []
        has_many_edges = sum(a * b for a, b in pairwise(counts)) > _MAX_SINGLE_EDGES
        for index, (tail, head) in enumerate(pairwise(self.columns)):
            is_image = index == 0 and mapper.kind is MapKind.IMAGE
            is_dense = has_many_edges and tail.node_count * head.node_count > 100
            if is_image or is_dense or tail.is_collapsed or head.is_collapsed:
                self.bands.append(index)
            else:
                rows, sources = range(head.node_count), self._get_source_tiles(index)
                self.targets += [Target(index + 1, row, j) for row in rows for j in sources]
        self.segments = self.get_segments(self.targets)
        self.parameters = np.array([t.get_parameter(mapper.fit) for t in self.targets], dtype=int)

    @property
    def min_pitch(self) -> float:
        """The smallest distance between the centers of two columns."""
        return min(b.rect.center().x() - a.rect.center().x() for a, b in pairwise(self.columns))

    def get_tile(self, target: Target) -> QRectF | None:
        """Return the tile of the target's node, or None if its mosaic omits it."""
        tiles = self.columns[target.column].tiles
        return tiles[target.row] if target.row < len(tiles) else None

    def get_edges(self, target: Target) -> list[Target]:
        """Return the target if it is a weight, or else the weights into and out of its node."""
        column, row, source = target
        if source is not None:
            return [target] if source in self._get_source_tiles(column - 1) else []
        edges = [Target(column, row, j) for j in self._get_source_tiles(column - 1) if column]
        index = row if column else self.mapper.input_nodes[row].index
        if column + 1 < len(self.columns) and index is not None:
            heads = range(len(self.columns[column + 1].tiles))
            edges += [Target(column + 1, head, index) for head in heads]
        return edges

    def get_segments(self, targets: list[Target]) -> np.ndarray:
        """Return (x1, y1, x2, y2) for each weight, from its input's tile to its unit's."""
        tails = {column: self._get_source_tiles(column - 1) for column in {t[0] for t in targets}}
        segments = []
        for column, row, source in targets:
            assert source is not None
            tail, head = tails[column][source], self.columns[column].tiles[row]
            segments.append((tail.right(), tail.center().y(), head.left(), head.center().y()))
        return np.array(segments).reshape(-1, 4)

    def find_target(self, position: QPointF) -> Target | None:
        """Return the node at `position`, or else the nearest edge within a few pixels."""
        for index, column in enumerate(self.columns):
            if column.rect.adjusted(-1, -1, 1, 1).contains(position):
                tiles = (tile.adjusted(-1, -1, 1, 1) for tile in column.tiles)
                row = next((row for row, tile in enumerate(tiles) if tile.contains(position)), None)
                return None if row is None else Target(index, row)
        distances = _compute_distances(self.segments, position)
        if len(distances) and distances.min() <= themes.current.px(_PICK_DISTANCE):
            return self.targets[int(distances.argmin())]
        return None

    @cached_property
    def label_rects(self) -> dict[int, QRectF]:
        """A rectangle for the value of each edge, by index, in layers with room for all."""
        px, rects = themes.current.px, dict[int, QRectF]()
        for column in range(1, len(self.columns)):
            edges = [index for index, target in enumerate(self.targets) if target.column == column]
            gap = self.columns[column].rect.left() - self.columns[column - 1].rect.right()
            if len(edges) <= _MAX_LABELED_EDGES and gap >= px(_MIN_LABELED_GAP):
                # Labels go at the end where the edges are further apart.
                is_fan_in = self.columns[column].node_count == 1
                rects |= self._position_labels(edges, _LABEL_FRACTIONS[:: -1 if is_fan_in else 1])
        return rects

    def _position_labels(self, edges: list[int], fractions: tuple[float, ...]) -> dict[int, QRectF]:
        """Put each label at the first of `fractions` that is free. If one fails, return none."""
        px, rects = themes.current.px, dict[int, QRectF]()
        for edge in edges:
            others = self.segments[[other for other in edges if other != edge]]
            tail, head = (QPointF(*end) for end in self.segments[edge].reshape(2, 2).tolist())
            for fraction in fractions:
                rect = QRectF(0, 0, px(44), px(18))
                rect.moveCenter(tail + (head - tail) * fraction)
                is_clear = (_compute_distances(others, rect.center()) > px(8)).all()
                if is_clear and not any(map(rect.intersects, rects.values())):
                    rects[edge] = rect
                    break
            else:
                return {}
        return rects

    def _get_source_tiles(self, layer: int) -> dict[int, QRectF]:
        """Return the tile of each input of `layer` that has one, by the input's index."""
        tiles = self.columns[layer].tiles
        if layer:
            return dict(enumerate(tiles))
        pairs = zip(self.mapper.input_nodes, tiles, strict=False)
        return {node.index: tile for node, tile in pairs if node.index is not None}


def _arrange_columns(counts: list[int], body: QRectF) -> list[Column]:
    """Spread a column for each of `counts` across `body`, with equal gaps."""
    px, height = themes.current.px, max(body.height(), 1.0)
    pitch = max(body.width(), 1.0) / len(counts)
    max_stack = max(int(height / px(_MIN_ROW_PITCH)), 2)
    max_size = min(px(_MAX_TILE_SIZE), 0.5 * pitch)
    # Hidden layers share a tile size, so that they read as alike.
    tallest = max((count for count in counts[1:-1] if count <= max_stack), default=1)
    collapsed_count = sum(count > max_stack for count in counts)
    spare_width = (len(counts) - collapsed_count) * max(pitch - max_size - px(_MIN_GAP), 0)
    mosaic_width = min(0.7 * pitch + spare_width / max(collapsed_count, 1), px(_MAX_MOSAIC_WIDTH))
    columns = []
    for index, count in enumerate(counts):
        if count > max_stack:
            columns.append(_make_mosaic(count, mosaic_width, height))
        else:
            row_count = tallest if 0 < index < len(counts) - 1 else count
            size = max(min(max_size, 0.84 * height / row_count), 1.0)
            columns.append(_make_stack(count, size, min(height / row_count, 1.7 * size)))
    gap = (body.width() - sum(column.rect.width() for column in columns)) / (len(columns) - 1)
    left = body.left()
    for column in columns:
        offset = QPointF(round(left), round(body.center().y() - column.rect.height() / 2))
        left += column.rect.width() + gap
        for rect in (column.rect, *column.tiles):
            rect.translate(offset)
    return columns


def _make_stack(count: int, size: float, pitch: float) -> Column:
    size = round(size)
    tiles = [QRectF(0, round(row * pitch), size, size) for row in range(count)]
    return Column(count, tiles, tiles[0].united(tiles[-1]), is_collapsed=False)


def _make_mosaic(count: int, width: float, height: float) -> Column:
    """Pack the largest tiles that fit. If they would be too small, only the first nodes get one."""
    px, drawn_count = themes.current.px, min(count, MAX_DRAWN_UNITS)
    pitches = (min(width / n, height / math.ceil(drawn_count / n)) for n in range(1, 17))
    pitch = int(min(max(*pitches, px(_MIN_MOSAIC_PITCH)), px(_MAX_TILE_SIZE)))
    max_row_count = max(int(height / pitch), 1)
    across = max(min(int(width / pitch), math.ceil(drawn_count / max_row_count)), 1)
    size = pitch - max(pitch // 8, 2)
    tiles = [
        QRectF(index % across * pitch, index // across * pitch, size, size)
        for index in range(min(drawn_count, across * max_row_count))
    ]
    rect = QRectF(0, 0, (across - 1) * pitch + size, tiles[-1].bottom())
    return Column(count, tiles, rect, is_collapsed=True)


def _measure_labels(texts: list[str]) -> float:
    theme = themes.current
    widest = max(map(QFontMetricsF(theme.font(13, bold=True)).horizontalAdvance, texts))
    return min(widest, theme.px(_MAX_LABEL_WIDTH))


def _compute_distances(segments: np.ndarray, position: QPointF) -> np.ndarray:
    """Return the distance from `position` to the nearest point of each segment."""
    spans, offsets = segments[:, 2:] - segments[:, :2], position.toTuple() - segments[:, :2]
    fractions = (offsets * spans).sum(axis=1) / np.maximum((spans**2).sum(axis=1), 1e-9)
    return np.asarray(np.hypot(*(offsets - np.clip(fractions, 0, 1)[:, None] * spans).T))
