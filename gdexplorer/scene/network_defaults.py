"""The default architecture and training settings of a network.

They follow from the size of the data, with no trial runs. A network seldom converges, and the
method with the lowest training loss gets there with huge weights that generalize badly.
"""

from dataclasses import replace

from gdexplorer.engine.config import RunConfig
from gdexplorer.problems.architecture import DEFAULT_ACTIVATION, DEFAULT_HIDDEN
from gdexplorer.problems.fit import Fit

_FEW_ROWS = 100  # with fewer, a larger network would only overfit
_FEW_FEATURES = 4  # with so few, a boundary that needs a network is a winding one
_MANY_FEATURES = 50  # as in images; one wide layer then fits the rows in a few hundred steps
_ITERATIONS, _WIDE_ITERATIONS = 2_000, 300
_MAX_FULL_BATCH_COST_NS = 1e7
_BATCH_SIZE, _MIN_EPOCHS = 64, 5
_STEP_SIZE, _STOCHASTIC_STEP_SIZE = 0.01, 0.003


def select_architecture(fit: Fit) -> tuple[tuple[int, ...], str]:
    """Return the hidden layers and the activation that suit the data of `fit`."""
    feature_count = len(fit.model.features)
    if len(fit.is_held_out) < _FEW_ROWS:
        return DEFAULT_HIDDEN, DEFAULT_ACTIVATION
    if feature_count >= _MANY_FEATURES:
        return (64,), "relu"
    is_winding = fit.loss.is_classification and feature_count <= _FEW_FEATURES
    return (8, 8, 8) if is_winding else (16,), "silu"


def select_training(fit: Fit, config: RunConfig) -> RunConfig:
    """Return `config` with Adam and its iterations, and with mini-batches for a large table.

    The step size suits a classifier whose features have about unit scale.
    """
    batch_size = config.batch_size
    if batch_size is None and fit.objective.cost_ns > _MAX_FULL_BATCH_COST_NS:
        batch_size = _BATCH_SIZE if fit.row_count > _BATCH_SIZE else None
    if batch_size:
        iterations = max(_ITERATIONS, _MIN_EPOCHS * -(-fit.row_count // batch_size))
    else:
        is_wide = len(fit.model.features) >= _MANY_FEATURES and fit.loss.is_classification
        iterations = _WIDE_ITERATIONS if is_wide else _ITERATIONS
    step_size = _STOCHASTIC_STEP_SIZE if batch_size else _STEP_SIZE
    return replace(
        config, optimizer="adam", step_size=step_size, iterations=iterations, batch_size=batch_size
    )
