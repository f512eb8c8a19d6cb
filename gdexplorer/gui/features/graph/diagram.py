"""`Diagram`: what is drawn of a computation graph whatever its numbers, and its list of steps."""

from collections.abc import Collection
from enum import IntEnum
from typing import NamedTuple

from gdexplorer.analysis.backpropagation.blocks import Block, split_into_blocks
from gdexplorer.analysis.backpropagation.graph import ComputationGraph, Group, Role
from gdexplorer.formula.text import to_unicode_operators
from gdexplorer.gui.features.graph.layout import Edge, compute_layering
from gdexplorer.scene.notation import format_variable_name

_MAX_TITLE_LENGTH = 18  # characters


class Phase(IntEnum):
    """The parts of one iteration, in order."""

    INPUTS = 0  # only the parameters and the data are known
    FORWARD = 1
    SEED = 2  # the output's derivative with respect to itself
    BACKWARD = 3
    COMPLETE = 4


class Step(NamedTuple):
    """One press of Step. Steps compare in the order in which they are taken.

    Attributes
    ----------
    order
        The last vertex of `block`, negated in the backward pass. It identifies the step even after
        a group has been opened or closed.
    is_answer
        False for the step that asks the class to predict the next one's numbers.
    """

    phase: Phase
    order: int = 0
    is_answer: bool = True
    block: int = -1


class Diagram:
    """The blocks and edges of `graph`, laid out. Building it can be slow.

    Attributes
    ----------
    block_indexes
        The block that contains each vertex.
    names
        The name of each vertex, for display.
    """

    def __init__(self, graph: ComputationGraph, open_groups: Collection[Group]) -> None:
        self.graph, self.open_groups = graph, frozenset(open_groups)
        self.names = [format_variable_name(vertex.name) for vertex in graph.vertices]
        self.blocks = split_into_blocks(graph, open_groups)
        self.block_indexes = {
            vertex: index for index, block in enumerate(self.blocks) for vertex in block.members
        }
        self.edges: list[Edge] = []
        for index, block in enumerate(self.blocks):
            operands = [
                each for vertex in block.members for each in graph.vertices[vertex].operands
            ]
            sources = [self.block_indexes[operand] for operand in operands]
            # x·x has two edges from x, but all the edges to or from a group are drawn as one.
            if block.is_closed_group or len(set(sources)) < len(set(operands)):
                sources = list(dict.fromkeys(sources))
            self.edges += [(source, index) for source in sources if source != index]
        self.layering = compute_layering(len(self.blocks), self.edges)
        self.titles = list(map(self._format_title, self.blocks))

    def list_operations(self, block: Block) -> list[int]:
        """Return the vertices of `block` that are computed from others."""
        return [each for each in block.members if self.graph.vertices[each].role is Role.OPERATION]

    def get_role(self, block: Block) -> Role:
        """Return the role of the vertex that `block` passes on."""
        return self.graph.vertices[block.outputs[-1]].role

    def get_toggled_group(self, block: Block) -> Group:
        """Return the group that a click on `block` opens or closes, or () if there is none."""
        if block.is_closed_group:
            return block.group
        last = block.members[0]
        groups = [vertex.group for vertex in self.graph.vertices]
        is_last = block.group not in groups[last + 1 :] and groups.count(block.group) > 1
        return block.group if is_last else ()

    def format_operation(self, vertex: int, texts: list[str] | None = None) -> str:
        """Format the operation of `vertex` on `texts`, or else on the names of its operands."""
        texts = texts or [self.names[each] for each in self.graph.vertices[vertex].operands]
        return to_unicode_operators(self.graph.format_operation(vertex, texts))

    def list_steps(self, has_questions: bool) -> list[Step]:
        """Return the steps of one iteration. With `has_questions`, each result is asked first."""
        steps = [Step(Phase.INPUTS), Step(Phase.SEED), Step(Phase.COMPLETE)]
        needs_gradient: set[int] = set()
        for index, vertex in enumerate(self.graph.vertices):
            if vertex.role is Role.PARAMETER or needs_gradient.intersection(vertex.operands):
                needs_gradient.add(index)
        for index, block in enumerate(self.blocks):
            last = block.members[-1]
            for is_answer in (False, True)[not has_questions :] * bool(self.list_operations(block)):
                steps.append(Step(Phase.FORWARD, last, is_answer, index))
                if last in needs_gradient:
                    steps.append(Step(Phase.BACKWARD, -last, is_answer, index))
        return sorted(steps)

    def _format_title(self, block: Block) -> str:
        last = block.outputs[-1]
        name, vertex = self.names[last], self.graph.vertices[last]
        if len(block.outputs) > 1:
            return block.group[-1]
        if block.is_closed_group:
            return f"{block.group[-1]}: {name}"
        if vertex.role is not Role.OPERATION:
            return name
        operation = self.format_operation(last)
        if len(name + operation) + 3 <= _MAX_TITLE_LENGTH:
            return f"{name} = {operation}"
        symbols = {"add": "Σ", "sub": "Σ", "mul": "product", "div": "quotient", "pow": "power"}
        return f"{name} = {vertex.title or symbols.get(vertex.formula.op, vertex.formula.op)}"
