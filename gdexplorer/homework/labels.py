"""Binding of labelled components, such as `dw = …` or `w = 1`, to a problem's variables."""

import re
from collections.abc import Mapping, Sequence

from gdexplorer.errors import InputError
from gdexplorer.formula.names import canonicalize_name
from gdexplorer.problems.problem import Problem

# What may surround a variable's name in a label: ∂f/∂w, dj_dw, grad_w, f_w, w_grad, w*, w_10.
_PREFIX = re.compile(r"(.*/[∂d]?|.*∂|∇|d\w*d|(\w*(grad|deriv|partial|final)[a-z]*)|[dgfJL])?_?")
_SUFFIX = re.compile(r"['′*]|_?(grad\w*|deriv\w*|final|new|opt|star|hat|[fJLknt]|[0-9]*)")
_IGNORED = re.compile(r"\([^()]*\)$|[{}^\s]")  # includes the arguments of f_x(x, y)
_MAX_LABEL_LENGTH = 40


def get_parameter_aliases(problem: Problem) -> dict[str, int]:
    """Return the index of a linear model's parameter for each name that courses give it."""
    if not (problem.fit and problem.fit.model.is_linear) or problem.fit.is_multiclass:
        return {}
    dimension = problem.dimension
    aliases = {f"{stem}{index}": index for stem in "wbβ" for index in range(dimension)}
    aliases |= dict.fromkeys(("b", "bias", "intercept"), 0)
    return aliases | dict.fromkeys(("w", "m", "slope", "weight") if dimension == 2 else (), 1)


def bind_labels(problem: Problem, labels: Sequence[str], field: str) -> list[list[int]]:
    """Return the possible orders of a student's components: one, or two if labels are ambiguous.

    Parameters
    ----------
    problem
        Gives the variables.
    labels
        One for each variable; empty for an unlabelled component. Components that name no variable
        take the remaining variables in order.
    field
        The field of the InputError that is raised if two labels name the same variable.

    Returns
    -------
    list of list of int
        In each order, item j is the position in `labels` of the component for variable j.
    """
    names = {name: index for index, name in enumerate(problem.variables)}
    exact = [_find_variable(label, names) for label in labels]
    aliased = [_find_variable(label, get_parameter_aliases(problem) | names) for label in labels]
    # Beside an unknown name, b may be the intercept, as in ax + b, or the slope, as in a + bx.
    is_ambiguous = any(
        label and index is None for label, index in zip(labels, aliased, strict=True)
    )
    bindings = [each for each in (aliased, exact) if not _find_duplicates(each)]
    if not bindings:
        name = problem.variables[_find_duplicates(exact)[0]]
        raise InputError(
            f"Two components are labelled for {name}. Label each variable once.", field
        )
    orders = [_fill_order(binding) for binding in bindings[: 1 + is_ambiguous]]
    return orders[:1] if orders[0] == orders[-1] else orders


def _find_variable(label: str, names: Mapping[str, int]) -> int | None:
    """Return the index of the longest of `names` that `label` refers to."""
    text = _IGNORED.sub("", label)[-_MAX_LABEL_LENGTH:]
    matches = [
        name
        for start in range(len(text))
        if _PREFIX.fullmatch(text[:start])
        for end in range(start + 1, len(text) + 1)
        if _SUFFIX.fullmatch(text[end:]) and (name := canonicalize_name(text[start:end])) in names
    ]
    return names[max(matches, key=len)] if matches else None


def _find_duplicates(binding: list[int | None]) -> list[int]:
    return [index for index in binding if index is not None and binding.count(index) > 1]


def _fill_order(binding: list[int | None]) -> list[int]:
    unbound = (position for position, index in enumerate(binding) if index is None)
    return [binding.index(j) if j in binding else next(unbound) for j in range(len(binding))]
