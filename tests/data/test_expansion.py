import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures

from gdexplorer.data.expansion import build_expansion
from gdexplorer.data.read import read_text
from gdexplorer.data.selection import MAX_FEATURES, MAX_LEVELS, select_columns
from gdexplorer.errors import InputError

LEVELS = ((), ("east", "north", "west"), ("no", "yes"))
NAMES = ("age", "region", "smoker")


@given(st.integers(1, 4), st.integers(1, 4), st.integers(0, 1000))
def test_expansion_polynomial_matches_scikit_learn(column_count, degree, seed):
    x, names = np.random.RandomState(seed).normal(0, 3, (7, column_count)), "abcd"[:column_count]
    reference = PolynomialFeatures(degree, include_bias=False).fit(x)
    expansion = build_expansion(tuple(names), degree=degree)
    assert expansion.apply(x) == pytest.approx(reference.transform(x), rel=1e-14)
    expected_names = [name.replace(" ", "*") for name in reference.get_feature_names_out([*names])]
    assert list(expansion.feature_names) == expected_names


def test_expansion_text_column_gives_indicators_at_its_position():
    regions = ["west", "east", "north", "east", "south"]
    rows = [f"{index},{region},{index**2},1{index}" for index, region in enumerate(regions)]
    selection = select_columns(read_text("\n".join(["a,region,b,y", *rows])), ["a", "region", "b"])
    expansion = build_expansion(selection.x_names, selection.x_levels)
    indicators = OneHotEncoder(drop="first").fit_transform(np.c_[regions]).toarray()
    assert np.array_equal(expansion.apply(selection.x), np.c_[0:5, indicators, np.r_[0:5] ** 2])
    assert expansion.feature_names == ("a", "region=north", "region=south", "region=west", "b")


def test_select_columns_level_only_in_dropped_rows_gets_no_indicator():
    table = read_text("kind,y\na,NA\nb,1.5\nc,2.5\nd,3.5\n")
    selection = select_columns(table, ["kind"], "y")
    assert (selection.x_levels, selection.x.tolist()) == ((("b", "c", "d"),), [[0], [1], [2]])


def test_expansion_polynomial_of_indicators_omits_redundant_terms():
    expansion = build_expansion(NAMES, LEVELS, degree=2)
    assert expansion.feature_names[4:] == (
        *("age^2", "age*region=north", "age*region=west", "age*smoker=yes"),
        *("region=north*smoker=yes", "region=west*smoker=yes"),
    )
    rows = np.array([[age, r, s] for age in (1, 2, 4) for r in range(3) for s in range(2)], float)
    assert np.linalg.matrix_rank(np.c_[np.ones(18), expansion.apply(rows)]) == 11


def test_expansion_formula_refers_to_chosen_columns_by_name_or_position():
    expansion = build_expansion(NAMES, LEVELS, 2, ["ln(age)", "x1*x3", "smoker/age"])
    features = expansion.apply(np.array([[4.0, 2, 1]]))
    assert features[0, -3:] == pytest.approx([np.log(4), 4, 0.25])
    assert expansion.feature_names[-3:] == ("ln(age)", "x1*x3", "smoker/age")


def test_expansion_column_name_takes_precedence_over_position():
    expansion = build_expansion(("x2", "x1"), formulas=["x1^2"])
    assert expansion.apply(np.array([[2.0, 3.0]])).tolist() == [[2, 3, 9]]


@pytest.mark.parametrize(
    ("options", "field", "message"),
    [
        ({"formulas": ["sin(aeg)"]}, "features", "sin\\(aeg\\)"),
        ({"formulas": ["x4"]}, "features", "no x column “x4”"),
        ({"formulas": ["region^2"]}, "features", "“region” holds text"),
        ({"formulas": ["2"]}, "features", "uses no column"),
        ({"formulas": ["sin("]}, "features", "is invalid"),
        ({"formulas": "sin(age)"}, "features", "list of formulas"),
        ({"formulas": ["age"] * MAX_FEATURES}, "features", f"limit of {MAX_FEATURES:,}"),
    ],
    ids=str,
)
def test_build_expansion_invalid_formula_raises_error(options, field, message):
    with pytest.raises(InputError, match=message) as raised:
        build_expansion(NAMES, LEVELS, **options)
    assert raised.value.field == field


def test_build_expansion_astronomical_term_count_names_limit():
    with pytest.raises(InputError, match=f"degree 50 exceed the limit of {MAX_FEATURES:,}"):
        build_expansion(tuple(f"c{index}" for index in range(90)), degree=50)


def test_select_columns_too_many_levels_names_limit():
    text = "name,y\n" + "".join(f"n{index},{index}.5\n" for index in range(MAX_LEVELS + 1))
    with pytest.raises(InputError, match=f"101 different labels.*limit of {MAX_LEVELS}"):
        select_columns(read_text(text), ["name"], "y")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formulas": ["sqrt(t)"]}, "“sqrt\\(t\\)” is undefined in the row with t = -1"),
        ({"degree": 20}, "“t\\^11” is beyond the limit"),
    ],
)
def test_expand_samples_non_finite_or_huge_feature_names_row(options, message):
    with pytest.raises(InputError, match=message):
        build_expansion(("t",), **options).expand_samples(np.array([[2e9], [-1.0]]))
