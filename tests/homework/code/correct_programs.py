"""Correct programs, in the styles of different courses. They keep their students' own names."""

import math

import numpy as np
import pytest

import gdexplorer as gd
from tests.homework.code.course_data import (
    CLASSES,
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


@register(PROGRAMS, quote="column of ones")
def design_matrix_with_history():
    def compute_cost(X, y, theta):
        return np.sum((X @ theta - y) ** 2) / (2 * len(y))

    def gradient_descent(X, y, theta, alpha, num_iters):
        J_history = np.zeros(num_iters)
        for i in range(num_iters):
            theta -= alpha / len(y) * X.T @ (X @ theta - y)
            J_history[i] = compute_cost(X, y, theta)
        return theta, J_history

    fit = gd.Fit(FEATURES, TARGETS, "half-mse")
    return dict(func=fit, cost=compute_cost, gradient_descent=gradient_descent)


@register(PROGRAMS)
def scalar_weight_with_helpers():
    def compute_cost(x, y, w, b):
        return sum((w * x[i] + b - y[i]) ** 2 for i in range(x.shape[0])) / (2 * x.shape[0])

    def compute_gradient(x, y, w, b):
        dj_dw = dj_db = 0
        for i in range(x.shape[0]):
            dj_dw += (w * x[i] + b - y[i]) * x[i]
            dj_db += w * x[i] + b - y[i]
        return dj_dw / x.shape[0], dj_db / x.shape[0]

    def gradient_descent(x, y, w_in, b_in, alpha, num_iters, cost_function, gradient_function):
        w, b, J_history, p_history = w_in, b_in, [], []
        for i in range(num_iters):
            dj_dw, dj_db = gradient_function(x, y, w, b)
            w, b = w - alpha * dj_dw, b - alpha * dj_db
            J_history.append(cost_function(x, y, w, b))
            p_history.append([w, b])
            if i % math.ceil(num_iters / 10) == 0:
                print(f"Iteration {i:4}: Cost {J_history[-1]:0.2e} w: {w: 0.3e}")
        return w, b, J_history, p_history

    return dict(
        func=gd.Fit(SIZES, PRICES, "half-mse"),
        cost=compute_cost,
        gradient=compute_gradient,
        gradient_descent=gradient_descent,
    )


@register(PROGRAMS, quote="lambda_ = 8")
def regularized_logistic_with_bias_first():
    def compute_cost_reg(X, y, w, b, lambda_=1):
        f = sigmoid(X @ w + b)
        loss = -y * np.log(f) - (1 - y) * np.log(1 - f)
        return loss.mean() + lambda_ / (2 * len(y)) * np.sum(w**2)

    def compute_gradient_reg(X, y, w, b, lambda_=1):
        m, n = X.shape
        dj_dw, dj_db = np.zeros(n), 0.0
        for i in range(m):
            err = sigmoid(np.dot(X[i], w) + b) - y[i]
            for j in range(n):
                dj_dw[j] += err * X[i, j]
            dj_db += err
        return dj_db / m, dj_dw / m + lambda_ / m * w

    def descend(X, y, w_in, b_in, cost_function, gradient_function, alpha, num_iters, lambda_):
        costs = []
        for _ in range(num_iters):
            dj_db, dj_dw = gradient_function(X, y, w_in, b_in, lambda_)
            w_in, b_in = w_in - alpha * dj_dw, b_in - alpha * dj_db
            costs.append(cost_function(X, y, w_in, b_in, lambda_))
        return w_in, b_in, costs

    return dict(
        func=gd.Fit(FEATURES, LABELS, l2=0.1),
        cost=compute_cost_reg,
        gradient=compute_gradient_reg,
        gradient_descent=descend,
    )


@register(PROGRAMS, quote="Keep the targets a column")
def column_vectors_with_own_random_start():
    def gradient_descent(X_b, y, eta=0.1, n_iterations=1000):
        theta = np.random.randn(X_b.shape[1], 1)
        for _ in range(n_iterations):
            theta = theta - eta * 2 / len(X_b) * X_b.T.dot(X_b.dot(theta) - y)
        return theta

    return dict(func=gd.Fit(FEATURES, TARGETS), gradient_descent=gradient_descent)


@register(PROGRAMS)
def samples_in_columns_with_dicts():
    def propagate(w, b, X, Y):
        m = X.shape[1]
        A = sigmoid(np.dot(w.T, X) + b)
        cost = -np.sum(Y * np.log(A) + (1 - Y) * np.log(1 - A)) / m
        return {"dw": np.dot(X, (A - Y).T) / m, "db": np.sum(A - Y) / m}, np.squeeze(cost)

    def optimize(w, b, X, Y, num_iterations=100, learning_rate=0.009, print_cost=False):
        costs = []
        for i in range(num_iterations):
            grads, cost = propagate(w, b, X, Y)
            assert grads["dw"].shape == w.shape == (X.shape[0], 1)
            w, b = w - learning_rate * grads["dw"], b - learning_rate * grads["db"]
            if i % 100 == 0:
                costs.append(cost)
        return {"w": w, "b": b}, grads, costs

    fit = gd.Fit(FEATURES, LABELS)
    return dict(func=fit, cost=propagate, gradient=propagate, gradient_descent=optimize)


@register(PROGRAMS)
def targets_first_with_gamma():
    def compute_loss(y, tx, w):
        return np.mean((y - tx.dot(w)) ** 2) / 2

    def compute_gradient(y, tx, w):
        err = y - tx.dot(w)
        return -tx.T.dot(err) / len(err), err

    def gradient_descent(y, tx, initial_w, max_iters, gamma):
        ws, losses = [initial_w], []
        for _ in range(max_iters):
            losses.append(compute_loss(y, tx, ws[-1]))
            ws.append(ws[-1] - gamma * compute_gradient(y, tx, ws[-1])[0])
        return losses, ws

    return dict(
        func=gd.Fit(FEATURES, TARGETS, "half-mse"),
        cost=compute_loss,
        gradient=compute_gradient,
        gradient_descent=gradient_descent,
    )


@register(PROGRAMS)
def estimator_class():
    class LinearRegression:
        def __init__(self, lr=0.001, n_iters=1000):
            self.lr, self.n_iters = lr, n_iters

        def fit(self, X, y):
            self.weights, self.bias = np.zeros(X.shape[1]), 0
            for _ in range(self.n_iters):
                error = np.dot(X, self.weights) + self.bias - y
                self.weights = self.weights - self.lr * np.dot(X.T, error) / len(y)
                self.bias = self.bias - self.lr * np.sum(error) / len(y)

    return dict(func=gd.Fit(FEATURES, TARGETS, "half-mse"), gradient_descent=LinearRegression)


@register(PROGRAMS)
def slope_and_intercept_on_points():
    def compute_error(b, m, points):
        return sum((y - (m * x + b)) ** 2 for x, y in points) / float(len(points))

    def run(points, starting_b, starting_m, learning_rate, num_iterations):
        b, m, N = starting_b, starting_m, float(len(points))
        for _ in range(num_iterations):
            b_gradient = sum(-(2 / N) * (p[1] - (m * p[0] + b)) for p in points)
            m_gradient = sum(-(2 / N) * p[0] * (p[1] - (m * p[0] + b)) for p in points)
            b, m = b - learning_rate * b_gradient, m - learning_rate * m_gradient
        return [b, m]

    return dict(func=gd.Fit(SIZES, PRICES), cost=compute_error, gradient_descent=run)


@register(PROGRAMS)
def theta0_and_theta1():
    def cost(theta0, theta1, xs, ys):
        return np.mean((theta0 + theta1 * xs - ys) ** 2) / 2

    def derivatives(theta0, theta1, xs, ys):
        errors = theta0 + theta1 * xs - ys
        return errors.mean(), (errors * xs).mean()

    return dict(func=gd.Fit(SIZES, PRICES, "half-mse"), cost=cost, gradient=derivatives)


@register(PROGRAMS)
def numpy_matrices():
    def computeCost(X, y, theta):
        return np.sum(np.power(X * theta.T - y, 2)) / (2 * len(X))

    def gradientDescent(X, y, theta, alpha, iters):
        cost = np.zeros(iters)
        for i in range(iters):
            error, temp = X * theta.T - y, theta.copy()
            for j in range(theta.shape[1]):
                temp[0, j] = theta[0, j] - alpha / len(X) * np.sum(np.multiply(error, X[:, j]))
            theta, cost[i] = temp, computeCost(X, y, temp)
        return theta, cost

    fit = gd.Fit(FEATURES, TARGETS, "half-mse")
    return dict(func=fit, cost=computeCost, gradient_descent=gradientDescent)


@register(PROGRAMS)
def lists_without_numpy():
    def train(inputs, targets, rate, epochs):
        rows = [[1.0] + row for row in inputs]
        weights = [0.0] * len(rows[0])
        for _ in range(epochs):
            errors = [sum(map(math.prod, zip(weights, r))) - t for r, t in zip(rows, targets)]
            weights = [
                w - rate * 2 * sum(e * r[j] for e, r in zip(errors, rows)) / len(rows)
                for j, w in enumerate(weights)
            ]
        return weights

    return dict(func=gd.Fit(FEATURES, TARGETS), gradient_descent=train)


@register(PROGRAMS, quote="classes −1 and 1")
def signed_labels():
    def log_loss(X, y, w):
        return np.mean(np.log(1 + np.exp(-y * (X @ w))))

    def gradient(X, y, w):
        return -(X.T @ (y * sigmoid(-y * (X @ w)))) / len(y)

    return dict(func=gd.Fit(FEATURES, LABELS), cost=log_loss, gradient=gradient)


@register(PROGRAMS)
def softmax_with_loss_and_gradient():
    def softmax_loss(W, X, y, reg):
        scores = X @ W
        p = np.exp(scores - scores.max(axis=1, keepdims=True))
        p /= p.sum(axis=1, keepdims=True)
        loss = -np.log(p[np.arange(len(y)), y]).mean() + reg * np.sum(W * W)
        p[np.arange(len(y)), y] -= 1
        return loss, X.T @ p / len(y) + 2 * reg * W

    fit = gd.Fit(FEATURES, CLASSES, "log-loss")
    return dict(func=fit, cost=softmax_loss, gradient=softmax_loss)


@register(PROGRAMS)
def least_squares_with_tolerance():
    def descend(A, b, x0, step, max_iter, tol=1e-1):
        x = x0
        for k in range(max_iter):
            g = A.T @ (A @ x - b)
            if np.linalg.norm(g) < tol:
                break
            x = x - step * g
        return x, k

    return dict(func=gd.Fit(FEATURES, TARGETS, "half-mse", sum=True), gradient_descent=descend)


@register(PROGRAMS)
def calculus_with_two_arguments():
    def f(x, y):
        return (1 - x) ** 2 + 3 * (y - x**2) ** 2

    def grad_f(x, y):
        return -2 * (1 - x) - 12 * x * (y - x**2), 6 * (y - x**2)

    def minimize(grad, x, y, learning_rate, steps):
        for _ in range(steps):
            dx, dy = grad(x, y)
            x, y = x - learning_rate * dx, y - learning_rate * dy
        return x, y

    return dict(func=f, gradient=grad_f, gradient_descent=minimize, initialization=[-1, 2])


@register(PROGRAMS)
def two_layer_network_in_a_dict():
    X, Y = FEATURES.T, LABELS[None]

    def forward(p):
        A1 = np.tanh(p["W1"] @ X + p["b1"])
        return A1, sigmoid(p["W2"] @ A1 + p["b2"])

    def loss(p):
        A2 = forward(p)[1]
        return -np.mean(Y * np.log(A2) + (1 - Y) * np.log(1 - A2))

    def backward(parameters):
        A1, A2 = forward(parameters)
        dZ2 = (A2 - Y) / 40
        dZ1 = parameters["W2"].T @ dZ2 * (1 - A1**2)
        grads = {"dW2": dZ2 @ A1.T, "db2": dZ2.sum(axis=1, keepdims=True)}
        return grads | {"dW1": dZ1 @ X.T, "db1": dZ1.sum(axis=1, keepdims=True)}

    def train(parameters, learning_rate, num_iterations):
        for _ in range(num_iterations):
            grads = backward(parameters)
            for key in parameters:
                parameters[key] -= learning_rate * grads["d" + key]
        return parameters

    start = draw_network([3, 16, 1])
    return dict(func=loss, gradient=backward, gradient_descent=train, initialization=start)


@register(PROGRAMS)
def wide_relu_network_in_a_list():
    rng = np.random.RandomState(0)
    X, y = rng.rand(30, 100), rng.randint(5, size=30)

    def run(params):
        W1, b1, W2, b2 = params
        hidden = np.maximum(0, X @ W1 + b1)
        p = np.exp(hidden @ W2 + b2)
        p /= p.sum(axis=1, keepdims=True)
        dscores = (p - np.eye(5)[y]) / 30
        dhidden = dscores @ W2.T
        dhidden[hidden <= 0] = 0
        grads = [X.T @ dhidden, dhidden.sum(0), hidden.T @ dscores, dscores.sum(0)]
        return -np.log(p[range(30), y]).mean(), grads

    start = [0.01 * rng.randn(100, 50), np.zeros(50), 0.01 * rng.randn(50, 5), np.zeros(5)]
    return dict(func=run, gradient=run, initialization=start)


@register(PROGRAMS, quote="(1 − β)g")
def momentum_as_a_moving_average():
    def descend(X, y, theta, alpha, epochs, beta=0.5):
        v = np.zeros_like(theta)
        for _ in range(epochs):
            v = beta * v + (1 - beta) * 2 * X.T @ (X @ theta - y) / len(y)
            theta = theta - alpha * v
        return theta

    return dict(func=gd.Fit(FEATURES, TARGETS), gradient_descent=descend, optimizer="momentum")


@register(PROGRAMS)
def adam_with_a_gradient_argument():
    def adam(grad, x0, lr=0.001, n_steps=100, beta1=0.9, beta2=0.999, eps=1e-8):
        x, m, v, path = np.array(x0, float), 0, 0, []
        for t in range(1, n_steps + 1):
            g = grad(x)
            m, v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g**2
            x = x - lr * (m / (1 - beta1**t)) / (np.sqrt(v / (1 - beta2**t)) + eps)
            path.append(x)
        return np.array(path)

    return dict(func="rosenbrock", gradient_descent=adam, optimizer="adam:beta1=0.8")


@register(PROGRAMS, quote="look-ahead")
def nesterov_with_look_ahead():
    def nesterov(theta, lr, epochs, gamma=0.9):
        velocity = 0
        for _ in range(epochs):
            velocity = gamma * velocity + lr * gradient(theta - gamma * velocity)
            theta = theta - velocity
        return theta

    def gradient(theta):
        return DESIGN.T @ (DESIGN @ theta - TARGETS) / 20

    return dict(func=gd.Fit(DESIGN, TARGETS), gradient_descent=nesterov, optimizer="nesterov")


@register(PROGRAMS)
def torch_tensors_with_manual_update():
    torch = pytest.importorskip("torch")

    def train(X, y, w, b, lr, epochs):
        for _ in range(epochs):
            torch.mean((X @ w + b - y) ** 2).backward()
            with torch.no_grad():
                w -= lr * w.grad
                b -= lr * b.grad
                w.grad.zero_()
                b.grad.zero_()
        return w, b

    return dict(func=gd.Fit(FEATURES, TARGETS), gradient_descent=train)


@register(PROGRAMS)
def torch_module_with_an_optimizer():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    X, y = torch.tensor(FEATURES).float(), torch.tensor(TARGETS).float()[:, None]

    def loss(model):
        return torch.nn.functional.mse_loss(model(X), y)

    def train(model, lr, epochs):
        optimizer = torch.optim.SGD(model.parameters(), lr=lr)
        for _ in range(epochs):
            optimizer.zero_grad()
            loss(model).backward()
            optimizer.step()

    model = torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
    return dict(func=loss, gradient_descent=train, initialization=model)
