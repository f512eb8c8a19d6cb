"""The changes to a model or its training that are worth a trial, for each finding."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from gdexplorer.analysis.diagnosis.conditioning import compare_condition_numbers
from gdexplorer.analysis.diagnosis.diagnose import Diagnosis
from gdexplorer.analysis.diagnosis.training import Finding
from gdexplorer.number_text import format_number
from gdexplorer.problems.architecture import MAX_HIDDEN_LAYERS, format_hidden
from gdexplorer.scene.candidate_fixes import CandidateFix, Candidates, truncate_digits
from gdexplorer.scene.plan import Plan

_CLIP_NORMS = (1.0, 0.1)
_L2_STRENGTHS = (1e-3, 1e-2, 1e-1)  # per row
_EARLY_STOPPING_EPOCHS = {True: 20, False: 200}  # by whether an epoch has several steps
_MIN_WIDER_WIDTH = 8
_RECTIFIERS = ("relu", "leaky-relu", "silu", "softplus")


def generate_training_fixes(
    plan: Plan, index: int, diagnosis: Diagnosis
) -> Iterator[Iterable[CandidateFix]]:
    """Yield the variants of each kind of fix for the finding of `diagnosis`."""
    assert diagnosis.finding
    candidates = _TrainingCandidates(plan, index, diagnosis)
    return (strategy(candidates) for strategy in _STRATEGIES[diagnosis.finding])


class _TrainingCandidates(Candidates):
    def __init__(self, plan: Plan, index: int, diagnosis: Diagnosis) -> None:
        super().__init__(plan, index, diagnosis)
        assert plan.problem.fit
        self._fit, self._model = plan.problem.fit, plan.problem.fit.model
        self._has_batches = bool(diagnosis.trajectory.batch_size)
        self._activation = self._model.activation.name if self._model.activation else None
        if self._activation:
            self._scene = replace(
                self._scene, hidden=self._model.hidden, activation=self._activation
            )

    def use_relu(self) -> Iterator[CandidateFix]:
        if self._activation != "relu":
            yield from self._rebuild_model("Use ReLU with He init", activation="relu", init="he")

    def use_leaky_relu(self) -> Iterator[CandidateFix]:
        if self._activation != "leaky-relu":
            yield from self._rebuild_model("Use leaky ReLU", activation="leaky-relu")

    def replace_linear_activation(self) -> Iterator[CandidateFix]:
        if self._model.activation and self._model.activation.is_linear:
            yield from self._rebuild_model("Use tanh", activation="tanh")

    def use_standard_initialization(self) -> Iterator[CandidateFix]:
        name, title = ("he", "He") if self._activation in _RECTIFIERS else ("xavier", "Xavier")
        scene = self._scene
        if scene.init not in (name, "auto") or scene.start or scene.runs[self._index].start:
            yield from self._rebuild_model(f"Use {title} initialization", init=name)

    def standardize_inputs(self) -> Iterator[CandidateFix]:
        if compare_condition_numbers(self._fit, self._curvature):
            yield from self._rebuild_model("Standardize", standardize=True)

    def clip_gradient(self) -> Iterator[CandidateFix]:
        for norm in _CLIP_NORMS:
            if norm < (self._config.clip_norm or float("inf")):
                scene = replace(self._scene, clip_norm=norm)
                yield CandidateFix(f"Clip the gradient at {norm:g}", scene)

    def use_adam(self) -> Iterator[CandidateFix]:
        if self._activation and not self._optimizer.is_adaptive:
            scene = self._scene.with_run(self._index, optimizer="adam", step_size=0.01)
            yield CandidateFix("Use Adam, with step 0.01", scene)

    def widen_model(self) -> Iterator[CandidateFix]:
        if self._activation:
            hidden = tuple(max(2 * width, _MIN_WIDER_WIDTH) for width in self._model.hidden)
            yield from self._set_hidden(hidden)
        elif self._model.is_linear:
            for degree in (self._scene.degree + 1, self._scene.degree + 2):
                yield from self._rebuild_model(f"Use degree {degree}", degree=degree)

    def widen_narrow_network(self) -> Iterator[CandidateFix]:
        if min(self._model.hidden) < _MIN_WIDER_WIDTH:
            yield from self.widen_model()

    def add_layer(self) -> Iterator[CandidateFix]:
        if self._activation and len(self._model.hidden) < MAX_HIDDEN_LAYERS:
            hidden = [max(2 * width, _MIN_WIDER_WIDTH) for width in self._model.hidden]
            yield from self._set_hidden((*hidden, hidden[-1]))

    def remove_layers(self) -> Iterator[CandidateFix]:
        if len(self._model.hidden) > 2:
            yield from self._set_hidden(self._model.hidden[:2])

    def shrink_model(self) -> Iterator[CandidateFix]:
        if self._activation and max(self._model.hidden) > 2:
            yield from self._set_hidden((max(max(self._model.hidden) // 8, 2),))
        elif self._model.is_linear and self._scene.degree > 1:
            for degree in dict.fromkeys((self._scene.degree // 2, max(self._scene.degree // 3, 1))):
                yield from self._rebuild_model(f"Use degree {degree}", degree=degree)

    def stop_early(self) -> Iterator[CandidateFix]:
        if not self._config.early_stopping:
            epochs = _EARLY_STOPPING_EPOCHS[self._has_batches]
            yield CandidateFix("Stop early", replace(self._scene, early_stopping=epochs))

    def strengthen_l2(self) -> Iterator[CandidateFix]:
        fit = self._fit
        for strength in () if fit.model.is_custom else _L2_STRENGTHS:
            if (l2 := truncate_digits(strength * fit.row_count * fit.row_weight, 1)) > fit.l2:
                label = f"{'Raise L2 to' if fit.l2 else 'Add L2 of'} {format_number(l2)}"
                yield CandidateFix(label, replace(self._scene, l2=l2))

    def weaken_penalty(self) -> Iterator[CandidateFix]:
        fit = self._fit
        for divisor in (10, 100, 1000) if fit.has_penalty else ():
            l1, l2 = (truncate_digits(value / divisor, 2) for value in (fit.l1, fit.l2))
            values = [f"{name} to {format_number(v)}" for name, v in (("L1", l1), ("L2", l2)) if v]
            yield CandidateFix(f"Lower {' and '.join(values)}", replace(self._scene, l1=l1, l2=l2))

    def _set_hidden(self, hidden: tuple[int, ...]) -> Iterator[CandidateFix]:
        return self._rebuild_model(f"Use {format_hidden(hidden)} hidden units", hidden=hidden)

    def _rebuild_model(self, label: str, **changes: object) -> Iterator[CandidateFix]:
        """Yield the changed model, with the default start that its settings give."""
        scene = self._scene.with_every_run(start=None)
        return self._vary_step_size(label, scene.with_options(start=None, bounds=None, **changes))


_C = _TrainingCandidates
_STRATEGIES: dict[Finding, tuple[Callable[[_C], Iterable[CandidateFix]], ...]] = {
    Finding.LEARNED: (),
    Finding.OVERFITTING: (_C.stop_early, _C.strengthen_l2, _C.shrink_model),
    Finding.UNDERFITTING: (
        *(_C.weaken_penalty, _C.replace_linear_activation, _C.widen_model, _C.use_adam),
        *(_C.add_layer, _C.add_iterations, _C.decrease_step_size),
    ),
    Finding.VANISHING_GRADIENTS: (
        *(_C.use_standard_initialization, _C.use_relu, _C.use_adam, _C.remove_layers),
    ),
    Finding.EXPLODING_GRADIENTS: (
        *(_C.use_standard_initialization, _C.clip_gradient, _C.standardize_inputs),
        _C.decrease_step_size,
    ),
    Finding.DEAD_UNITS: (
        *(_C.use_standard_initialization, _C.use_leaky_relu, _C.decrease_step_size),
        *(
            _C.clip_gradient,
            _C.widen_narrow_network,
            _C.standardize_inputs,
            _C.reinitialize_network,
        ),
    ),
    Finding.SATURATED_UNITS: (
        *(_C.use_standard_initialization, _C.standardize_inputs, _C.decrease_step_size),
        *(_C.use_relu, _C.reinitialize_network),
    ),
    Finding.SYMMETRIC_INITIALIZATION: (_C.use_standard_initialization, _C.reinitialize_network),
}
