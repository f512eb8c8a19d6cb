"""Programs with one bug each, in the styles of different courses."""

import numpy as np
import pytest

import gdexplorer as gd
from tests.homework.code.course_data import (
    DESIGN,
    FEATURES,
    LABELS,
    PRICES,
    SIZES,
    TARGETS,
    draw_network,
    register,
    sigmoid,
)

PROGRAMS = []


@register(PROGRAMS, "sign")
def update_that_climbs():
    def gradient_descent(X, y, theta, alpha, num_iters):
        for _ in range(num_iters):
            theta = theta - alpha / len(y) * X.T @ (y - X @ theta)
        return theta, []

    return dict(func=gd.Fit(FEATURES, TARGETS, "half-mse"), gradient_descent=gradient_descent)


@register(PROGRAMS, "sum-not-mean", wrong_parameters=["w", "b"])
def gradient_without_one_over_m():
    def compute_gradient(X, y, w, b):
        err = X @ w + b - y
        return err.sum(), X.T @ err

    return dict(func=gd.Fit(FEATURES, TARGETS, "half-mse"), gradient=compute_gradient)


@register(PROGRAMS, "factor-2", "half-mse")
def cost_without_one_half():
    def compute_cost(X, y, theta):
        return ((X @ theta - y).T @ (X @ theta - y))[0, 0] / len(y)

    return dict(func=gd.Fit(FEATURES, TARGETS, "half-mse"), cost=compute_cost)


@register(PROGRAMS, "shape", "(40, 1) and (40,), which broadcast to (40, 40)")
def column_predictions_minus_flat_targets():
    def cost(theta):
        return np.mean((DESIGN @ theta.ravel() - TARGETS) ** 2)

    def gradient(theta):
        error = DESIGN @ theta - TARGETS
        return 2 * np.mean(DESIGN.T @ error, axis=1, keepdims=True) / 40

    return dict(func=cost, gradient=gradient, initialization=np.zeros((4, 1)))


@register(PROGRAMS, "shape", "y.reshape(-1, 1)")
def loop_that_broadcasts_in_every_convention():
    def fit(X, y, lr, epochs):
        w = np.zeros(X.shape[1])
        for _ in range(epochs):
            residual = X @ w - y.reshape(-1, 1)
            w = w - lr * 2 * (X.T @ residual).mean(axis=1) / len(X)
        return w

    return dict(func=gd.Fit(FEATURES, TARGETS), gradient_descent=fit)


@register(PROGRAMS, "missing-term", "bias was left out of the prediction")
def prediction_without_bias():
    def gradients(X, y, w, b):
        error = sigmoid(X @ w) - y
        return X.T @ error / len(y), error.mean()

    return dict(func=gd.Fit(FEATURES, LABELS), gradient=gradients)


@register(PROGRAMS, "missing-term", "bias was forgotten")
def bias_that_is_never_updated():
    def train(x, y, m, c, learning_rate, epochs):
        for _ in range(epochs):
            m -= learning_rate * -2 * np.mean(x * (y - (m * x + c)))
        return m, c

    return dict(func=gd.Fit(SIZES, PRICES), gradient_descent=train)


@register(PROGRAMS, "missing-term", "penalty")
def gradient_without_penalty():
    def cost(theta, X, y, lam):
        return np.mean((X @ theta - y) ** 2) / 2 + lam / (2 * len(y)) * theta[1:] @ theta[1:]

    def gradient(theta, X, y, lam):
        return X.T @ (X @ theta - y) / len(y)

    return dict(func=gd.Fit(FEATURES, TARGETS, "half-mse", l2=0.01), cost=cost, gradient=gradient)


@register(PROGRAMS, "integer-dtype", "theta = np.array([0, 0])")
def start_of_integers_inside_the_loop():
    def gradient_descent(x, y, alpha, iterations):
        theta = np.array([0, 0])
        for _ in range(iterations):
            error = theta[0] + theta[1] * x - y
            theta[0] = theta[0] - alpha * error.mean()
            theta[1] = theta[1] - alpha * (error * x).mean()
        return theta

    return dict(func=gd.Fit(SIZES, PRICES, "half-mse"), gradient_descent=gradient_descent)


@register(PROGRAMS, "integer-dtype", "grad = np.array([0] * len(w))")
def gradient_stored_in_integers():
    def gradient(X, y, w):
        grad = np.array([0] * len(w))
        for j in range(len(w)):
            grad[j] = 2 * np.mean((X @ w - y) * X[:, j])
        return grad

    return dict(func=gd.Fit(FEATURES, TARGETS), gradient=gradient)


@register(PROGRAMS, "accumulated-gradient", "dw +=")
def sums_that_are_never_reset():
    def train(X, y, w, b, lr, epochs):
        dw, db = np.zeros_like(w), 0
        for _ in range(epochs):
            for xi, yi in zip(X, y):
                dw += (xi @ w + b - yi) * xi / len(y)
                db += (xi @ w + b - yi) / len(y)
            w, b = w - lr * dw, b - lr * db
        return w, b

    return dict(func=gd.Fit(FEATURES, TARGETS, "half-mse"), gradient_descent=train)


@register(PROGRAMS, "accumulated-gradient", "zero_grad")
def torch_loop_without_zero_grad():
    torch = pytest.importorskip("torch")

    def loss(w):
        return ((w - torch.tensor([1.0, -2.0, 0.5])) ** 2 * torch.tensor([1.0, 2, 3])).sum()

    def train(w, lr, epochs):
        optimizer = torch.optim.SGD([w], lr=lr)
        for _ in range(epochs):
            loss(w).backward()
            optimizer.step()
        return w.detach()

    start = torch.zeros(3, requires_grad=True)
    return dict(func=loss, gradient_descent=train, initialization=start)


@register(PROGRAMS, "shape", "(40, 1) and (40,)")
def torch_model_with_flat_targets():
    torch = pytest.importorskip("torch")

    def train(X, y, lr, epochs):
        model = torch.nn.Linear(X.shape[1], 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=lr)
        for _ in range(epochs):
            optimizer.zero_grad()
            torch.nn.MSELoss()(model(X), y.flatten()).backward()
            optimizer.step()
        return model

    return dict(func=gd.Fit(FEATURES, TARGETS), gradient_descent=train)


def _make_deep_network(backward):
    X, Y = FEATURES.T, LABELS[None]

    def forward(p):
        A1 = np.maximum(p["W1"] @ X + p["b1"], 0)
        A2 = np.tanh(p["W2"] @ A1 + p["b2"])
        return A1, A2, sigmoid(p["W3"] @ A2 + p["b3"])

    def loss(p):
        A3 = forward(p)[2]
        return -np.mean(Y * np.log(A3) + (1 - Y) * np.log(1 - A3))

    def gradient(p):
        A1, A2, A3 = forward(p)
        dZ3 = (A3 - Y) / 40
        errors = (*backward(p, A1, A2, dZ3), dZ3)
        grads = {}
        for k, (dZ, A) in enumerate(zip(errors, (X, A1, A2)), 1):
            grads[f"dW{k}"], grads[f"db{k}"] = dZ @ A.T, dZ.sum(axis=1, keepdims=True)
        return grads

    return dict(func=loss, gradient=gradient, initialization=draw_network([3, 6, 5, 1]))


@register(PROGRAMS, "activation-derivative", 'dZ2 = p["W3"].T @ dZ3', ["W1", "b1", "W2", "b2"])
def backpropagation_without_tanh_derivative():
    def backward(p, A1, A2, dZ3):
        dZ2 = p["W3"].T @ dZ3
        return p["W2"].T @ dZ2 * (A1 > 0), dZ2

    return _make_deep_network(backward)


@register(PROGRAMS, "activation-derivative", "layer 1, in W1 and b1", ["W1", "b1"])
def backpropagation_without_relu_mask():
    def backward(p, A1, A2, dZ3):
        dZ2 = p["W3"].T @ dZ3 * (1 - A2**2)
        return p["W2"].T @ dZ2, dZ2

    return _make_deep_network(backward)


@register(PROGRAMS, "shape", "b1 has shape (6,)", ["b1"])
def bias_gradient_without_keepdims():
    def backward(p, A1, A2, dZ3):
        dZ2 = p["W3"].T @ dZ3 * (1 - A2**2)
        return p["W2"].T @ dZ2 * (A1 > 0), dZ2

    arguments = _make_deep_network(backward)
    gradient = arguments["gradient"]
    return arguments | {"gradient": lambda p: gradient(p) | {"db1": gradient(p)["db1"].ravel()}}


@register(PROGRAMS, "overflow", "np.logaddexp(0, z)")
def logarithm_of_a_saturated_sigmoid():
    def compute_cost(X, y, theta):
        h = sigmoid(X @ theta)
        return -np.mean(y * np.log(h) + (1 - y) * np.log(1 - h))

    fit = gd.Fit(100 * FEATURES, LABELS)
    return dict(func=fit, cost=compute_cost, initialization=np.ones(4))


@register(PROGRAMS, "overflow", "np.tanh(z / 2)")
def sigmoid_that_overflows():
    def gradient(w, X, y):
        p = np.exp(X @ w) / (1 + np.exp(X @ w))
        return X.T @ (p - y) / len(y)

    return dict(func=gd.Fit(500 * FEATURES, LABELS), gradient=gradient, initialization=np.ones(4))


@register(PROGRAMS, "sequential-update")
def bias_updated_from_the_new_weights():
    def train(X, y, w, b, alpha, num_iters):
        for _ in range(num_iters):
            w = w - alpha * X.T @ (X @ w + b - y) / len(y)
            b = b - alpha * np.mean(X @ w + b - y)
        return w, b

    return dict(func=gd.Fit(FEATURES, TARGETS, "half-mse"), gradient_descent=train)


@register(PROGRAMS, "swapped", "gradient: It equals")
def gradient_unpacked_in_the_wrong_order():
    def compute_gradient(x, y, w, b):
        return np.mean((w * x + b - y) * x), np.mean(w * x + b - y)

    def descend(x, y, w, b, alpha, num_iters, gradient_function):
        for _ in range(num_iters):
            dj_db, dj_dw = gradient_function(x, y, w, b)
            w, b = w - alpha * dj_dw, b - alpha * dj_db
        return w, b

    fit = gd.Fit(SIZES, PRICES, "half-mse")
    return dict(func=fit, gradient=compute_gradient, gradient_descent=descend)


@register(PROGRAMS, "missing-term", "bias correction")
def adam_without_bias_correction():
    def adam(X, y, theta, lr, epochs, beta1=0.9, beta2=0.999, epsilon=1e-8):
        m = v = np.zeros_like(theta)
        for _ in range(epochs):
            g = 2 * X.T @ (X @ theta - y) / len(y)
            m, v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g * g
            theta = theta - lr * m / (np.sqrt(v) + epsilon)
        return theta

    return dict(func=gd.Fit(FEATURES, TARGETS), gradient_descent=adam, optimizer="adam")


@register(PROGRAMS, "off-by-one")
def range_that_starts_at_one():
    def descend(df, start, learn_rate, n_iter):
        for _ in range(1, n_iter):
            start = start - learn_rate * df(start)
        return start

    return dict(
        func=lambda x: x**4 - 3 * x,
        gradient=lambda x: 4 * x**3 - 3,
        gradient_descent=descend,
        initialization=2.0,
    )
