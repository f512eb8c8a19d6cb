"""`FeatureExpansion`, which derives a model's features from the chosen columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from gdexplorer.data.limits import MAX_CELLS
from gdexplorer.data.selection import MAX_FEATURES
from gdexplorer.data.transforms import (
    FeatureTransform,
    FormulaFeatures,
    IndicatorFeatures,
    PolynomialFeatures,
)
from gdexplorer.errors import InputError, make_unknown_name_error
from gdexplorer.formula.names import make_feature_names
from gdexplorer.formula.parse import parse_model
from gdexplorer.formula.tree import Node, make_symbol, substitute_symbols

_MAX_MAGNITUDE = 1e100  # the same limit as for the data

Levels = tuple[tuple[str, ...], ...]


@dataclass(frozen=True, eq=False)
class FeatureExpansion:
    """The transform from the chosen columns to the features: indicators, powers, then formulas.

    It has no statistics, so the features are in the data's units.

    Attributes
    ----------
    column_names, levels
        The chosen columns. A text column has its sorted levels, and its values index them.
    degree, formulas
        The degree of the polynomial terms, and the text of each typed feature.
    feature_names
        A distinct name for each feature, such as "age", "region=east" or "age^2".
    input_symbols, terms, trees
        The symbols x1, x2, … of the numeric columns and the indicators; the indexes of the factors
        of each monomial in them, from degree 1 up; and the typed features, which come last.
    """

    column_names: tuple[str, ...]
    levels: Levels
    degree: int
    formulas: tuple[str, ...]
    feature_names: tuple[str, ...]
    input_symbols: tuple[str, ...]
    terms: tuple[tuple[int, ...], ...]
    trees: tuple[Node, ...]
    transforms: tuple[FeatureTransform, ...]

    @property
    def is_identity(self) -> bool:
        """Whether the features are the columns themselves."""
        return not self.transforms

    def check_identity(self) -> None:
        """Raise `InputError` unless the features are the columns, which a model formula reads."""
        if self.degree > 1 or self.formulas:
            raise InputError(
                "Polynomial and typed features apply to linear models and networks. In a model "
                "formula, write the terms themselves, as in a + b*x + c*x^2.",
                "degree" if self.degree > 1 else "features",
            )
        for name, levels in zip(self.column_names, self.levels, strict=True):
            if len(levels) > 2:
                raise InputError(
                    f"A model formula needs numbers or two labels in each x column, but “{name}” "
                    f"holds text with {len(levels)} levels. Use a linear model or a network.",
                    "model",
                )

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Return the features of rows of the chosen columns. An undefined feature is not finite."""
        for transform in self.transforms:
            x = transform.apply(x)
        return x

    def expand_samples(self, x: np.ndarray) -> np.ndarray:
        """Return the features of the rows to fit.

        Raises
        ------
        InputError
            If they would take too much memory, or if one is undefined or too large in some row.
        """
        if self.is_identity:
            return x
        feature_count, typed_count = len(self.feature_names), len(self.formulas)
        if len(x) * feature_count > MAX_CELLS:
            raise InputError(
                f"{feature_count:,} features of {len(x):,} rows exceed the limit of 60 million "
                "cells. Use fewer features or fewer rows.",
                "degree" if self.degree > 1 else "features" if typed_count else "x",
            )
        features = self.apply(x)
        is_valid = (features >= -_MAX_MAGNITUDE) & (features <= _MAX_MAGNITUDE)
        if is_valid.all():
            return features
        row, index = divmod(int(is_valid.argmin()), feature_count)
        is_typed = index >= feature_count - typed_count
        is_undefined = is_typed and not np.isfinite(features[row, index])
        values = [
            f"{name} = {levels[int(value)] if levels else format(value, '.6g')}"
            for name, levels, value in zip(self.column_names[:6], self.levels, x[row], strict=False)
        ]
        raise InputError(
            f"The feature “{self.feature_names[index]}” is "
            f"{'undefined' if is_undefined else 'beyond the limit of 10¹⁰⁰'} in the row with "
            f"{', '.join(values)}.",
            "features" if is_typed else "degree",
        )


def build_expansion(
    column_names: tuple[str, ...],
    levels: Levels = (),
    degree: int = 1,
    formulas: Sequence[str] = (),
) -> FeatureExpansion:
    """Build the expansion of columns. `levels` may be empty if every column is numeric.

    Raises
    ------
    InputError
        If a formula is invalid, or if there would be more than `MAX_FEATURES` features.
    """
    if isinstance(formulas, str) or not all(isinstance(text, str) for text in formulas):
        raise InputError("features must be a list of formulas, such as ['sin(x1)'].", "features")
    levels, formulas = levels or ((),) * len(column_names), tuple(map(str.strip, formulas))
    names: list[str] = []
    sources: list[int] = []  # the column of each feature
    for index, (name, column_levels) in enumerate(zip(column_names, levels, strict=True)):
        names += [f"{name}={level}" for level in column_levels[1:]] or [name]
        sources += [index] * (len(names) - len(sources))
    transforms: list[FeatureTransform] = []
    if len(names) > len(column_names):
        _check_feature_count(len(names), "The levels of the text columns", "x")
        transforms.append(IndicatorFeatures(tuple(map(len, levels))))
    symbols, terms = make_feature_names(len(names)), _list_polynomial_terms(sources, levels, degree)
    if len(terms) > len(names):
        names = [_format_term(term, names) for term in terms]
        transforms.append(PolynomialFeatures(terms))
    _check_feature_count(len(names) + len(formulas), "The typed features", "features")
    column_symbols = dict(zip(sources, symbols, strict=True))
    trees = tuple(_parse_feature(text, column_names, levels, column_symbols) for text in formulas)
    if trees:
        names += formulas
        transforms.append(FormulaFeatures(symbols, trees))
    unique_names = make_names_unique(names) if transforms or any(levels) else column_names
    return FeatureExpansion(
        column_names,
        levels,
        degree,
        formulas,
        unique_names,
        symbols,
        terms,
        trees,
        tuple(transforms),
    )


def make_names_unique(names: Sequence[str], reserved: Sequence[str] = ()) -> tuple[str, ...]:
    """Append primes to each name that is in `reserved`, or that repeats an earlier one."""
    unique = dict.fromkeys(reserved)
    reserved_count = len(unique)
    for name in names:
        while name in unique:
            name += "′"
        unique[name] = None
    return tuple(unique)[reserved_count:]


def _check_feature_count(count: int, subject: str, field: str) -> None:
    if count > MAX_FEATURES:
        raise InputError(f"{subject} exceed the limit of {MAX_FEATURES:,} features.", field)


def _list_polynomial_terms(
    sources: list[int], levels: Levels, degree: int
) -> tuple[tuple[int, ...], ...]:
    """List the factors of each monomial, in the order of scikit-learn's `PolynomialFeatures`.

    A term has at most one indicator of each text column: its square is itself, and the product of
    two is 0.
    """
    terms: list[tuple[int, ...]] = [(index,) for index in range(len(sources))]
    for term in terms:  # breadth first, since the list grows
        if len(term) < degree:
            source = sources[term[-1]]
            indexes = range(term[-1], len(sources))
            terms += [(*term, i) for i in indexes if sources[i] != source or not levels[source]]
            _check_feature_count(len(terms), f"The polynomial terms of degree {degree}", "degree")
    return tuple(terms)


def _format_term(term: tuple[int, ...], names: list[str]) -> str:
    powers = ((names[index], len(list(repeats))) for index, repeats in groupby(term))
    return "*".join(name if power == 1 else f"{name}^{power}" for name, power in powers)


def _parse_feature(
    text: str, column_names: tuple[str, ...], levels: Levels, column_symbols: dict[int, str]
) -> Node:
    """Parse a formula of the columns, which it names or numbers. A column's own name wins."""
    columns = {f"x{index + 1}": index for index in range(len(column_names))}
    if len(column_names) == 1:
        columns["x"] = 0
    known_names = tuple(sorted({"x", *columns}))
    columns |= {name: index for index, name in enumerate(column_names)}
    try:
        formula = parse_model(text, known_names, column_names)
        if not formula.variables:
            raise InputError("It uses no column, so it would repeat the intercept.")
        for name in formula.variables:
            if name not in columns:
                choices = dict.fromkeys([*column_names, *columns])
                raise make_unknown_name_error("x column", name, choices, "features")
            if len(levels[columns[name]]) > 2:
                raise InputError(f"The column “{column_names[columns[name]]}” holds text.")
    except InputError as error:
        raise InputError(f"The feature “{text[:40]}” is invalid. {error}", "features") from None
    symbols = {name: make_symbol(column_symbols[columns[name]]) for name in formula.variables}
    return substitute_symbols(formula.tree, symbols)
