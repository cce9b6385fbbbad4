"""Recurrent networks, by back-propagation through time."""

from collections.abc import Iterator

import numpy as np

from ..errors import InputError
from ..functions import Function, softmax
from ..network import Dense, Network
from .adam import Adam
from .mlp import keep_best
from .task import Fit, Task, at_least, neuron_count

_WINDOW, _WINDOWS = 40, 32


class _Elman:
    """state = tanh(inputs @ x + loop @ fed + bias), where `fed` is the previous state or the previous output."""

    def __init__(self, task: Task, hidden: int, from_output: bool) -> None:
        self._task, self._from_output, outputs = task, from_output, task.y.shape[1]
        self._fed = outputs if from_output else hidden
        self._shapes = (hidden, task.x.shape[1] + self._fed + 1), (outputs, hidden + 1)

    def start(self) -> np.ndarray:
        return np.concatenate(
            [self._task.rng.normal(0, 0.6 * shape[1] ** -0.5, shape).ravel() for shape in self._shapes]
        )

    def _matrices(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, second = np.split(weights, [np.prod(self._shapes[0])])
        return first.reshape(self._shapes[0]), second.reshape(self._shapes[1])

    def gradient(self, weights: np.ndarray, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
        """Over windows (time, window, feature) that start from a clear state."""
        (inner, outer), ones = self._matrices(weights), np.ones((x.shape[1], 1))
        fed, steps = np.zeros((x.shape[1], self._fed)), []
        for row in x:
            operands = np.hstack([row, fed, ones])
            state = np.hstack([np.tanh(operands @ inner.T), ones])
            steps.append((operands, state, state @ outer.T))
            fed = steps[-1][2] if self._from_output else state[:, :-1]
        outputs = np.array([step[2] for step in steps])
        outputs = softmax(outputs) if self._task.classifies else outputs
        by_inner, by_outer, by_fed = np.zeros_like(inner), np.zeros_like(outer), np.zeros_like(fed)
        for time in reversed(range(len(x))):
            operands, state, _ = steps[time]
            # The first steps only fill the state.
            delta = (outputs[time] - y[time]) * (time >= len(x) // 5) + (by_fed if self._from_output else 0)
            by_outer += delta.T @ state
            delta = (delta @ outer[:, :-1] + (0 if self._from_output else by_fed)) * (1 - np.square(state[:, :-1]))
            by_inner += delta.T @ operands
            by_fed = delta @ inner[:, -1 - self._fed : -1]
        gradient = np.concatenate([by_inner.ravel(), by_outer.ravel()]) / x[:, :, 0].size
        loss = self._task.loss(outputs.reshape(-1, y.shape[2]), y.reshape(-1, y.shape[2]))
        return gradient / max(float(np.linalg.norm(gradient)), 1) + 1e-3 * weights, loss

    def layers(self, weights: np.ndarray) -> list[Dense]:
        inner, outer = self._matrices(weights)
        state = Dense("state", (0, 1 + self._from_output), inner[:, :-1], inner[:, -1], Function("tanh"), lags=(0, 1))
        context = [Dense("context", (1,), outer[:, :-1], outer[:, -1])] * self._from_output
        return [
            state,
            *context,
            Dense("output", (1,), outer[:, :-1], outer[:, -1], reduction="softmax" if self._task.classifies else None),
        ]


def elman(task: Task, hidden: tuple[int, ...] = (12,), feedback: str = "hidden", epochs: int = 150) -> Fit:
    """`feedback` is "hidden" (Elman) or "output" (Jordan)."""
    if feedback not in ("hidden", "output") or len(hidden) != 1:
        raise InputError("an elman network has one --hidden size, and --feedback hidden or output")
    net, fit = _Elman(task, neuron_count(hidden[0], 1, "--hidden"), feedback == "output"), Fit([])
    weights, window = Adam(net.start()), min(_WINDOW, len(task.x))

    def passes() -> Iterator[tuple[np.ndarray, float]]:
        while True:
            losses = []
            for _ in range(10):
                rows = task.rng.integers(0, len(task.x) - window + 1, _WINDOWS) + np.arange(window)[:, None]
                gradient, loss = net.gradient(weights.values, task.x[rows], task.y[rows])
                weights.step(gradient, 0.01)
                losses.append(loss)
            yield weights.values.copy(), float(np.mean(losses))

    def check(values: np.ndarray) -> float:
        layers, count = net.layers(values), task.y.shape[1]
        network = Network(task.x.shape[1], tuple(layers), (len(layers),), np.ones(count), np.zeros(count))
        return task.loss(network(task.check_x[:1500]), task.check_y[:1500])

    best = keep_best(task, fit, passes(), check, at_least(epochs, 0, "--epochs"), 20, 0)
    fit.layers = net.layers(weights.values if best is None else best)
    return fit
