"""A computation graph with some of its groups closed, and the gradient's flow between its parts."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gdexplorer.analysis.backpropagation.graph import ComputationGraph, Group, Role
from gdexplorer.analysis.backpropagation.passes import Passes

# More blocks, or more parameters in one column, do not fit on a projector at a legible size.
_MAX_DEFAULT_BLOCKS, _MAX_DEFAULT_LAYER_PARAMETERS = 24, 6


@dataclass(frozen=True)
class Block:
    """One vertex, or all those of a closed group.

    Attributes
    ----------
    members, outputs
        The indexes of its vertices, and of those among them that other blocks read.
    group
        The closed group, or for a single vertex the open group that it is in.
    """

    members: tuple[int, ...]
    outputs: tuple[int, ...]
    group: Group

    @property
    def is_closed_group(self) -> bool:
        """Whether the block stands for several vertices."""
        return len(self.members) > 1


class Link(NamedTuple):
    """The derivative `local` of a block's output `target` with respect to the vertex `source`.

    `source` is an operand of the block or a parameter inside it. `position` is its position among
    the operands of `target`, or None if the block is a closed group.
    """

    source: int
    target: int
    local: float
    position: int | None = None


def split_into_blocks(graph: ComputationGraph, open_groups: Collection[Group]) -> list[Block]:
    """Return the blocks in the order of evaluation. Groups not in `open_groups` are closed."""
    members: dict[Group | int, list[int]] = {}
    keys: list[Group | int] = []
    for index, vertex in enumerate(graph.vertices):
        closed = (group for group in _list_ancestors(vertex.group) if group not in open_groups)
        keys.append(next(closed, index))
        members.setdefault(keys[-1], []).append(index)
    outputs = {len(keys) - 1} | {
        operand
        for vertex, key in zip(graph.vertices, keys, strict=True)
        for operand in vertex.operands
        if keys[operand] != key
    }
    blocks = [
        Block(
            tuple(indexes),
            tuple(index for index in indexes if index in outputs) or tuple(indexes),
            graph.vertices[key].group if isinstance(key, int) else key,
        )
        for key, indexes in members.items()
    ]
    return sorted(blocks, key=lambda block: block.members[-1])


def choose_open_groups(graph: ComputationGraph) -> frozenset[Group]:
    """Open every group, or else only the layers, or else none: the most that stays legible."""
    sizes = Counter(group for each in graph.vertices for group in _list_ancestors(each.group))
    parameter_counts = Counter(
        vertex.group[0]
        for vertex in graph.vertices
        if vertex.group and vertex.role is Role.PARAMETER
    )
    trivial = frozenset(group for group, size in sizes.items() if size == 1)
    candidates = [frozenset(sizes), trivial | {group[:-1] for group in sizes}]
    if max(parameter_counts.values(), default=0) > _MAX_DEFAULT_LAYER_PARAMETERS:
        del candidates[0]
    fitting = (g for g in candidates if len(split_into_blocks(graph, g)) <= _MAX_DEFAULT_BLOCKS)
    return next(fitting, trivial)


def find_links(passes: Passes, block: Block) -> list[Link]:
    """Return the local derivatives through which `block` passes gradients backward."""
    vertices = passes.graph.vertices
    if not block.is_closed_group:
        (index,) = block.members
        pairs = zip(vertices[index].operands, passes.local_derivatives[index], strict=True)
        links = [Link(source, index, local, k) for k, (source, local) in enumerate(pairs)]
    else:
        operations = [index for index in block.members if vertices[index].role is Role.OPERATION]
        links = []
        for output in set(block.outputs).intersection(operations):
            derivatives = {output: 1.0}
            for index in reversed(operations):
                if (upstream := derivatives.pop(index, None)) is None:
                    continue
                pairs = zip(vertices[index].operands, passes.local_derivatives[index], strict=True)
                for source, local in pairs:
                    contribution = passes.compute_contribution(index, upstream, local)
                    derivatives[source] = derivatives.get(source, 0.0) + contribution
            links += [Link(source, output, local) for source, local in derivatives.items()]
        links.sort(key=lambda link: link[:2])
    return [link for link in links if passes.needs_gradient[link.source]]


class Paths:
    """Every path from the vertex `source` to the last vertex, along `links` in forward order.

    Attributes
    ----------
    links
        The links that lie on a path.
    count
        The number of paths, which can be exponential in the number of links.
    """

    def __init__(self, links: Sequence[Link], source: int, sink: int) -> None:
        self._source, self._sink = source, sink
        counts = Counter({source: 1})
        self._outgoing: dict[int, list[Link]] = {}
        self.links: list[Link] = []
        for link in links:
            if counts[link.source]:
                counts[link.target] += counts[link.source]
                self._outgoing.setdefault(link.source, []).append(link)
                self.links.append(link)
        self.count = counts[sink]

    def __iter__(self) -> Iterator[tuple[Link, ...]]:
        stack: list[tuple[int, tuple[Link, ...]]] = [(self._source, ())]
        while stack:
            vertex, path = stack.pop()
            if vertex == self._sink:
                yield path
            stack += [(link.target, (*path, link)) for link in self._outgoing.get(vertex, [])[::-1]]


def _list_ancestors(group: Group) -> list[Group]:
    """Return the groups that contain `group`, from the outermost to itself."""
    return [group[:depth] for depth in range(1, len(group) + 1)]
