"""What determines a descent kernel's machine code, and the layout of each start's memory."""

from dataclasses import dataclass
from enum import Enum, auto
from itertools import accumulate

from gdexplorer.jit.arguments import Count
from gdexplorer.optimizers.base import Update
from gdexplorer.optimizers.line_search import Search
from gdexplorer.problems.objective import ObjectiveGraph


class Slot(Enum):
    """A field of the memory that each start keeps between steps."""

    X = auto()
    VALUE_AND_GRADIENT = auto()  # the objective at x, then its gradient
    STOCHASTIC_VALUE_AND_GRADIENT = auto()  # the same, on a mini-batch or with noise
    RULE_GRADIENT = auto()  # the gradient after clipping, or after projection for a line search
    CLIP_FACTOR = auto()
    COORDINATE_STEPS = auto()  # under L1: each coordinate's step per unit of gradient
    UNPROJECTED_X = auto()  # the rule's result, before the proximal step
    MAX_MAGNITUDES = auto()  # the largest |x| so far, for each coordinate
    RULE_STATE = auto()
    STEP_SIZE = auto()
    STEP_COUNT = auto()
    EXTRA_GRADIENT_COUNT = auto()  # evaluations by line searches, and matrix-vector products
    STALL_COUNT = auto()  # consecutive steps that changed x by no more than the tolerance
    IS_ACTIVE = auto()


@dataclass(frozen=True)
class KernelSpec:
    """Everything that determines the machine code. All numbers are run-time arguments instead."""

    graph: ObjectiveGraph
    update: Update
    batch_graph: ObjectiveGraph | None  # the objective row by row, if steps use mini-batches
    has_noise: bool
    lanes: int  # the number of starts that advance together
    records_trace: bool
    has_l1: bool = False
    has_bounds: bool = False
    has_clipping: bool = False

    @property
    def has_proximal_step(self) -> bool:
        """Whether the rule's result is shrunk by L1 or projected onto the bounds."""
        return self.has_l1 or self.has_bounds

    @property
    def projects_gradient(self) -> bool:
        """Whether the rule is a line search under bounds, which follows the projected gradient."""
        return self.has_bounds and isinstance(self.update, Search)

    @property
    def defers_evaluation(self) -> bool:
        """Whether a step touches only its batch, and the full objective is evaluated rarely."""
        return self.graph.is_dense and self.batch_graph is not None

    @property
    def has_bursts(self) -> bool:
        """Whether the stopping rule may be tested once for many steps, as a burst."""
        is_plain_step = self.update.is_vectorizable and not self.has_proximal_step
        if self.records_trace or self.batch_graph or self.graph.is_dense or not is_plain_step:
            return False
        # Only a basin map has enough starts to repay the longer compilation.
        return len(self.graph.variables) <= 2 and (self.lanes > 1 or self.graph.has_costly_value)

    @property
    def rule_input(self) -> Slot:
        """The slot of the value and gradient that the update rule receives."""
        is_stochastic = self.has_noise or self.batch_graph is not None
        return Slot.STOCHASTIC_VALUE_AND_GRADIENT if is_stochastic else Slot.VALUE_AND_GRADIENT

    def compute_slot_bounds(self, dimension: Count) -> list[Count]:
        """Return where each slot begins in a start's memory, and then the memory's length."""
        zero = 0 * dimension
        lengths = dict.fromkeys(Slot, zero + 1) | {
            Slot.X: dimension,
            Slot.VALUE_AND_GRADIENT: 1 + dimension,
            Slot.STOCHASTIC_VALUE_AND_GRADIENT: zero,
            Slot.RULE_GRADIENT: dimension * int(self.has_clipping or self.projects_gradient),
            Slot.CLIP_FACTOR: zero + int(self.has_clipping),
            Slot.COORDINATE_STEPS: dimension * int(self.has_l1),
            Slot.UNPROJECTED_X: dimension * int(self.has_proximal_step),
            Slot.MAX_MAGNITUDES: dimension,
            Slot.RULE_STATE: self.update.get_state_length(dimension),
        }
        lengths[self.rule_input] = 1 + dimension
        return list(accumulate(lengths.values(), initial=zero))
