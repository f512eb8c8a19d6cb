import numpy as np
import pytest

from gdexplorer.cancellation import NEVER_CANCELLED
from gdexplorer.engine.config import RunConfig
from gdexplorer.errors import InputError
from gdexplorer.homework.assignment import Assignment
from gdexplorer.homework.gradient import check_gradient
from gdexplorer.homework.submissions import AnswerKind, grade_text
from gdexplorer.problems.fit import Fit
from gdexplorer.problems.problem import FormulaProblem
from tests.homework.students import KINDS, make_exercise

GRADIENT_MISTAKES = {"sign", "factor-2", "sum-not-mean", "log-base", "swapped"}


def grade_gradient(problem, text):
    problem = FormulaProblem(problem) if isinstance(problem, str) else problem
    assignment = Assignment(problem, problem.default_start, RunConfig(0.01, 3))
    return grade_text(assignment, AnswerKind.GRADIENT, text)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("kind", KINDS)
def test_check_gradient_each_mistake_is_named_alone(kind, seed):
    exercise = make_exercise(kind, seed)

    def find_mistakes(*mistakes_made, shift=0):
        def gradient(x):
            with np.errstate(all="ignore"):
                return exercise.problem.sign * exercise.compute_gradient(x, mistakes_made) + shift

        return check_gradient(exercise.assignment, [gradient]).mistakes

    assert find_mistakes() == []
    assert find_mistakes(shift=0.01) == ["other"]
    assert find_mistakes("sign", "factor-2") == ["sign", "factor-2"]
    for mistake in GRADIENT_MISTAKES.intersection(exercise.mistakes):
        assert find_mistakes(mistake) == [mistake]


@pytest.mark.parametrize(
    ("function", "text"),
    [
        ("x^2 y + sin(xy)", "y(2x + cos(xy)); x^2 + x cos(xy)"),
        ("x^2 y + sin(xy)", "∂f/∂x = 2xy + y sin(pi/2 − xy); ∂f/∂y = x(x + cos(xy))"),
        ("x^2 y", "np.array([2*x[0]*x[1], x[0]**2])"),
        ("sin(t)^2", "sin(2t)"),
        ("x ln(x)", "f'(x) = log(e x)"),
        ("softplus(x)", "exp(x)/(1 + exp(x))"),
        ("|x| + y^2", "x/|x|; y + y"),
    ],
)
def test_grade_gradient_equivalent_formula_is_correct(function, text):
    assert grade_gradient(function, text).correct


@pytest.mark.parametrize(
    ("loss", "text", "mistakes"),
    [
        ("mse", "-2/n * sum(y - y_hat); -2/n * sum(x*(y - y_hat))", []),
        ("mse", "2 mean(θ0 + θ1 x - y); 2 mean((w*x + b - y) x)", []),
        ("mse", "(2/m) sum(h(x) - y); (2/m) sum((h_θ(x) - y) x)", []),
        ("mse", "mean(h - y); mean((h - y) x)", ["factor-2"]),
        ("mse", "sum(h - y); sum((h - y) x)", ["factor-2", "sum-not-mean"]),
        ("mse", "2 mean(h - y); 2 mean(h - y)", ["other"]),
        ("log-loss", "mean(h - y); mean((h - y) x1); mean((h - y) x2)", []),
        ("log-loss", "mean(y - p); mean((y - p) x1); mean((y - p) x2)", ["sign"]),
    ],
    ids=str,
)
def test_grade_gradient_course_notation_is_understood(loss, text, mistakes):
    assert grade_gradient(make_exercise(loss, 0).problem, text).mistakes == mistakes


def test_grade_gradient_equal_causes_names_both():
    assert grade_gradient("(x - y)^2", "2(y - x); 2(x - y)").mistakes == ["sign", "swapped"]


def test_grade_gradient_only_locally_right_is_wrong():
    assert grade_gradient("|x| + y^2", "1; 2y").mistakes == ["other"]


def test_grade_gradient_unexplained_lists_right_components():
    explanation = grade_gradient("x^2 + y^3", "2x; y^2").explanation
    assert "derivative for x is right" in explanation and "y is 0.333333 times" in explanation


def test_grade_gradient_path_follows_typed_formula():
    assignment = Assignment(FormulaProblem("x^2"), np.array([1.0]), RunConfig(0.1, 3))
    for text, factor in (("-2x", 1.2), ("3x", 0.7)):
        path = grade_text(assignment, AnswerKind.GRADIENT, text).make_path(NEVER_CANCELLED)
        assert path.ravel() == pytest.approx(factor ** np.arange(4))


@pytest.mark.parametrize(
    ("is_fit", "text", "message"),
    [
        (False, "2x", "2, not 1"),
        (False, "2x; 2z", "“z”"),
        (False, "sum(x); y", "for fits"),
        (True, "h - y; (h - y) x", "for each row"),
    ],
)
def test_grade_gradient_invalid_text_raises_input_error(is_fit, text, message):
    with pytest.raises(InputError, match=message):
        grade_gradient(make_exercise("mse", 0).problem if is_fit else "x^2 + y^2", text)


@pytest.mark.parametrize(
    "label",
    [
        "d{}",
        "d_{}",
        "∂f/∂{}",
        "df/d{}",
        "dj_d{}",
        "grad_{}",
        "{}_grad",
        "f_{}",
        "{}",
        r"\frac{{\partial f}}{{\partial {}}}",
    ],
)
def test_grade_gradient_labels_bind_by_name(label):
    w, b = label.format("w"), label.format("b")
    for text in (f"{w} = 2(w-1); {b} = 6b", f"{b} = 6b; {w} = 2(w-1)", f"{w} = 2(w-1); 6b"):
        assert grade_gradient("(w-1)^2 + 3b^2", text).correct, text
    assert grade_gradient("(w-1)^2 + 3b^2", f"{w} = 6b; {b} = 2(w-1)").mistakes == ["swapped"]


@pytest.mark.parametrize(
    ("slope", "intercept", "mistakes"),
    [
        ("dw", "db", []),
        ("dm", "db", []),
        ("dtheta1", "dtheta0", []),
        ("da", "db", []),
        ("db", "dw", ["swapped"]),
        ("g0", "g1", ["swapped"]),
    ],
    ids=str,
)
def test_grade_gradient_course_labels_bind_to_linear_parameters(slope, intercept, mistakes):
    text = f"{slope} = 2 mean((yhat - y) x); {intercept} = 2 mean(yhat - y)"
    assert grade_gradient(make_exercise("mse", 0).problem, text).mistakes == mistakes


def test_grade_gradient_repeated_label_raises_input_error():
    with pytest.raises(InputError, match="labelled for x"):
        grade_gradient("x^2 + y^2", "dx = 2x; dx = 2y")


@pytest.mark.parametrize("l2", [1, 1e-3, 1e-6])
def test_grade_gradient_omitted_penalty_gives_missing_term(l2):
    fit = Fit([0.1, 0.2, 0.4, 0.7], [0.2, 0.3, 0.4, 0.9], l2=l2)
    text = "2 mean(h - y); 2 mean((h - y) x)"
    assert grade_gradient(fit, text).mistakes == ["missing-term"]
    assert grade_gradient(fit, text + " + 2λ θ1").correct
    assert not grade_gradient(fit, text + " + 6λ θ1").correct


def test_grade_gradient_model_column_name_is_the_feature():
    fit = Fit([1, 2, 4], [2, 3, 4], model="a*TV + c", feature_names=["TV"])
    assert grade_gradient(fit, "dc = 2 mean(h - y); da = 2 mean((a*TV + c - y) TV)").correct


@pytest.mark.parametrize(
    ("text", "mistakes"), [("2x; 6y", ["missing-term"]), ("2.02x; 5y", ["other"])], ids=str
)
def test_grade_gradient_diagonal_quadratic_needs_equal_terms_for_missing_term(text, mistakes):
    assert grade_gradient("x^2 + 3y^2 + 0.01(x^2 + y^2)", text).mistakes == mistakes
