"""Programs in further styles: textbooks, tutorials and other libraries. Half are correct."""

import math
import random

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
    register,
    sigmoid,
)

PROGRAMS = []


@register(PROGRAMS)
def gradient_ascent_on_the_log_likelihood():
    def gradAscent(dataMatIn, classLabels, alpha=0.001, maxCycles=500):
        dataMatrix = np.asmatrix(dataMatIn)
        labelMat = np.asmatrix(classLabels).transpose()
        weights = np.ones((dataMatrix.shape[1], 1))
        for k in range(maxCycles):
            weights = weights + alpha * dataMatrix.T * (labelMat - sigmoid(dataMatrix * weights))
        return weights

    return dict(func=gd.Fit(FEATURES, LABELS, sum=True), gradient_descent=gradAscent)


@register(PROGRAMS)
def adaline_with_seeded_weights():
    class AdalineGD:
        def __init__(self, eta=0.01, n_iter=50, random_state=1):
            self.eta, self.n_iter, self.random_state = eta, n_iter, random_state

        def fit(self, X, y):
            rgen = np.random.RandomState(self.random_state)
            self.w_ = rgen.normal(loc=0.0, scale=0.01, size=1 + X.shape[1])
            self.cost_ = []
            for i in range(self.n_iter):
                errors = y - (np.dot(X, self.w_[1:]) + self.w_[0])
                self.w_[1:] += self.eta * X.T.dot(errors)
                self.w_[0] += self.eta * errors.sum()
                self.cost_.append((errors**2).sum() / 2.0)
            return self

    return dict(func=gd.Fit(FEATURES, TARGETS, "half-mse", sum=True), gradient_descent=AdalineGD)


@register(PROGRAMS)
def data_frame_columns():
    pd = pytest.importorskip("pandas")

    def gradient_descent(X, y, theta, learning_rate=0.01, iterations=100):
        X, y = X.values, y.values
        for it in range(iterations):
            theta = theta - learning_rate * X.T.dot(X.dot(theta) - y) / len(y)
        return theta

    frame = pd.DataFrame(FEATURES, columns=["a", "b", "c"])
    fit = gd.Fit(frame, pd.Series(TARGETS), "half-mse")
    return dict(func=fit, gradient_descent=gradient_descent)


@register(PROGRAMS)
def backpropagation_sample_by_sample():
    def cost(net):
        total = 0
        for x, y in zip(FEATURES, LABELS):
            a = x[:, None]
            for w, b in zip(net["weights"], net["biases"]):
                a = sigmoid(w @ a + b)
            total += 0.5 * ((a - y) ** 2).sum()
        return total

    def backprop(net):
        nabla_b = [np.zeros(b.shape) for b in net["biases"]]
        nabla_w = [np.zeros(w.shape) for w in net["weights"]]
        for x, y in zip(FEATURES, LABELS):
            activations = [x[:, None]]
            for w, b in zip(net["weights"], net["biases"]):
                activations.append(sigmoid(w @ activations[-1] + b))
            delta = activations[-1] - y
            for k in (1, 0):
                delta = delta * activations[k + 1] * (1 - activations[k + 1])
                nabla_b[k] += delta
                nabla_w[k] += delta @ activations[k].T
                delta = net["weights"][k].T @ delta
        return nabla_b, nabla_w

    rng = np.random.RandomState(0)
    net = {
        "weights": [rng.randn(4, 3), rng.randn(1, 4)],
        "biases": [rng.randn(4, 1), rng.randn(1, 1)],
    }
    return dict(func=cost, gradient=backprop, initialization=net)


@register(PROGRAMS)
def shuffled_mini_batches():
    def sgd(X, y, theta, lr, n_epochs, batch_size=8):
        indices = list(range(len(y)))
        for epoch in range(n_epochs):
            random.shuffle(indices)
            for start in range(0, len(y), batch_size):
                batch = indices[start : start + batch_size]
                theta = theta - lr * 2 * X[batch].T @ (X[batch] @ theta - y[batch]) / len(batch)
        return theta

    return dict(func=gd.Fit(FEATURES, TARGETS), gradient_descent=sgd)


@register(PROGRAMS)
def jax_in_single_precision():
    jax = pytest.importorskip("jax")

    def loss(params):
        return jax.numpy.mean((jax.numpy.dot(FEATURES, params["w"]) + params["b"] - TARGETS) ** 2)

    start = {"w": jax.numpy.zeros(3), "b": 0.0}
    return dict(func=loss, gradient=jax.grad(loss), initialization=start)


@register(PROGRAMS)
def exponential_decay_model():
    t, counts = np.linspace(0, 4, 15), 5 * np.exp(-0.8 * np.linspace(0, 4, 15)) + 0.05

    def partials(a, k, t, y):
        residual = a * np.exp(-k * t) - y
        return [np.mean(2 * residual * np.exp(-k * t) * f) for f in (1, -a * t)]

    return dict(func=gd.Fit(t, counts, model="a*exp(-k*x)"), gradient=partials)


@register(PROGRAMS)
def prediction_arguments():
    def loss(y, y_hat):
        return -np.mean(y * np.log(y_hat + 1e-9) + (1 - y) * np.log(1 - y_hat + 1e-9))

    def gradients(X, y, y_hat):
        return np.dot(X.T, y_hat - y) / X.shape[0], np.sum(y_hat - y) / X.shape[0]

    return dict(func=gd.Fit(FEATURES, LABELS), cost=loss, gradient=gradients)


@register(PROGRAMS, "sequential-update")
def coefficients_updated_one_by_one():
    def gradient_descent(features, values, theta, alpha, num_iterations):
        for _ in range(num_iterations):
            for j in range(len(theta)):
                theta[j] -= alpha * np.mean((features @ theta - values) * features[:, j])
        return theta

    return dict(func=gd.Fit(FEATURES, TARGETS, "half-mse"), gradient_descent=gradient_descent)


@register(PROGRAMS, "activation-derivative", "", ["[0]"])
def network_without_biases_or_sigmoid_derivative():
    X, y = DESIGN, LABELS[:, None]

    def error(syn):
        return 0.5 * np.sum((y - sigmoid(sigmoid(X @ syn[0]) @ syn[1])) ** 2)

    def gradient(syn):
        l1 = sigmoid(X @ syn[0])
        l2 = sigmoid(l1 @ syn[1])
        l2_delta = (l2 - y) * l2 * (1 - l2)
        l1_delta = l2_delta.dot(syn[1].T)
        return [X.T.dot(l1_delta), l1.T.dot(l2_delta)]

    rng = np.random.RandomState(1)
    start = [2 * rng.random((4, 5)) - 1, 2 * rng.random((5, 1)) - 1]
    return dict(func=error, gradient=gradient, initialization=start)


@register(PROGRAMS, "missing-term", "penalty")
def ridge_loop_without_shrinkage():
    def ridge_gd(
        feature_matrix, output, initial_weights, step_size, l2_penalty, max_iterations=100
    ):
        weights = np.array(initial_weights)
        for _ in range(max_iterations):
            weights -= step_size * 2 * feature_matrix.T @ (feature_matrix @ weights - output)
        return weights

    return dict(func=gd.Fit(FEATURES, TARGETS, sum=True, l2=5), gradient_descent=ridge_gd)


@register(PROGRAMS, "log-base")
def cost_with_base_10():
    def cost_function(features, labels, weights):
        total = 0
        for row, label in zip(features, labels):
            p = 1 / (1 + math.exp(-sum(w * v for w, v in zip(weights, row))))
            total -= math.log10(p if label else 1 - p)
        return total / len(labels)

    return dict(func=gd.Fit(FEATURES, LABELS), cost=cost_function)


@register(PROGRAMS, "sum-not-mean")
def softmax_bias_that_is_not_averaged():
    def gradients(X, Y_onehot, W, b):
        exp = np.exp(X @ W + b)
        error = exp / exp.sum(axis=1, keepdims=True) - Y_onehot
        return X.T @ error / len(X), error.sum(axis=0)

    return dict(func=gd.Fit(FEATURES, CLASSES, "log-loss"), gradient=gradients)


@register(PROGRAMS, "accumulated-gradient")
def gradient_in_a_default_argument():
    def gradient(x, y, w, b, total=np.zeros(2)):  # noqa: B008
        total += [np.mean(2 * (w * x + b - y) * x), np.mean(2 * (w * x + b - y))]
        return total[0], total[1]

    return dict(func=gd.Fit(SIZES, PRICES), gradient=gradient)


@register(PROGRAMS, "off-by-one", "t must start at 1")
def adam_that_counts_from_zero():
    def adam(objective, derivative, x, n_iter, alpha, beta1, beta2, eps=1e-8):
        m, v = [0.0] * len(x), [0.0] * len(x)
        for t in range(n_iter):
            g = derivative(x[0], x[1])
            for i in range(len(x)):
                m[i] = beta1 * m[i] + (1.0 - beta1) * g[i]
                v[i] = beta2 * v[i] + (1.0 - beta2) * g[i] ** 2
                mhat, vhat = m[i] / (1.0 - beta1**t), v[i] / (1.0 - beta2**t)
                x[i] = x[i] - alpha * mhat / (np.sqrt(vhat) + eps)
        return [x, objective(x[0], x[1])]

    return dict(
        func=lambda x, y: x**2.0 + 2 * y**2.0,
        gradient=lambda x, y: np.asarray([x * 2.0, y * 4.0]),
        gradient_descent=adam,
        initialization=[0.7, -0.4],
        optimizer="adam",
    )


@register(PROGRAMS, "sign")
def momentum_with_two_minus_signs():
    def momentum_gd(f_grad, w_init, lr, mu, num_steps):
        w, velocity, trace = w_init, 0, [w_init]
        for _ in range(num_steps):
            velocity = mu * velocity - lr * f_grad(w)
            w = w - velocity
            trace.append(w)
        return np.array(trace).T

    return dict(func="x^2 + 4y^2", gradient_descent=momentum_gd, optimizer="momentum")
