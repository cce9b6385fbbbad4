"""Multi-layer perceptrons, by back-propagation or Levenberg-Marquardt."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from ..errors import InputError
from ..functions import SLOPES, Function, softmax
from ..limits import MOST_WEIGHTS, check_count
from ..network import Dense
from .task import Fit, Task, at_least, neuron_count

_MOST_LM_WEIGHTS = 1500
_MOST_LM_ROWS = 20_000
_BLOCK = 2048  # rows
_PATIENCE = {"lm": 8, "bp": 25}


class Perceptrons:
    """The weights of a layered network as one vector. Each matrix has the bias in its last column."""

    def __init__(self, sizes: Sequence[int], activation: str, classifies: bool, blocks: int = 1) -> None:
        if activation not in SLOPES:
            raise InputError(f"unknown activation {activation!r}; choose from {', '.join(SLOPES)}")
        self._function, self._slope, self._classifies = Function(activation), SLOPES[activation], classifies
        self._shapes = [(after, before + 1) for before, after in itertools.pairwise(sizes)]
        ends = itertools.accumulate((rows * columns for rows, columns in self._shapes), initial=0)
        self._parts = [slice(*pair) for pair in itertools.pairwise(ends)]
        masks = [np.ones(shape, bool) for shape in self._shapes]
        for mask in masks[:-1]:  # each block of neurons sees its own share of what comes before
            owners = [np.arange(size) * blocks // size for size in (len(mask), mask.shape[1] - 1)]
            mask[:, :-1] = owners[0][:, None] == owners[1]
        self.present = np.concatenate([mask.ravel() for mask in masks])

    def start(self, rng: np.random.Generator) -> np.ndarray:
        return np.concatenate([rng.normal(0, shape[1] ** -0.5, shape).ravel() for shape in self._shapes]) * self.present

    def matrices(self, weights: np.ndarray) -> list[np.ndarray]:
        return [weights[part].reshape(shape) for part, shape in zip(self._parts, self._shapes, strict=True)]

    def forward(self, weights: np.ndarray, x: np.ndarray) -> list[np.ndarray]:
        values = [x]
        for matrix in self.matrices(weights):
            sums = values[-1] @ matrix[:, :-1].T
            sums += matrix[:, -1]
            hidden = len(values) < len(self._shapes)
            values.append(self._function(sums) if hidden else softmax(sums) if self._classifies else sums)
        return values

    def outputs(self, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        return np.vstack([self.forward(weights, x[k : k + _BLOCK])[-1] for k in range(0, len(x), _BLOCK)])

    def backward(self, weights: np.ndarray, values: list[np.ndarray], delta: np.ndarray) -> list[np.ndarray]:
        """`delta`, carried back to each layer's sums."""
        deltas = [delta]
        for matrix, inputs in zip(self.matrices(weights)[:0:-1], values[-2:0:-1], strict=True):
            deltas.append(deltas[-1] @ matrix[:, :-1] * self._slope(inputs))
        return deltas[::-1]

    def layers(self, weights: np.ndarray) -> list[Dense]:
        *hidden, last = self.matrices(weights)
        layers = [Dense(f"hidden{k + 1}", (k,), m[:, :-1], m[:, -1], self._function) for k, m in enumerate(hidden)]
        return [
            *layers,
            Dense(
                "output", (len(hidden),), last[:, :-1], last[:, -1], reduction="softmax" if self._classifies else None
            ),
        ]


def _back_propagation(net: Perceptrons, task: Task, weights: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """With momentum. The step grows while the loss falls; an epoch that raises it is undone."""
    # Where validation stops it, single precision is ample.
    precision: Any = np.float32 if task.checks else np.float64
    x, y, weights = task.x.astype(precision), task.y.astype(precision), weights.astype(precision)
    step, loss, (velocity, gradient) = 0.05, np.inf, np.zeros((2, len(weights)), x.dtype)
    decay, batches = 1e-4 * task.checks, max(len(x) // int(np.clip(len(x) // 128, 64, 256)), 1)
    while True:
        trial = weights.copy()
        for batch in np.array_split(task.rng.permutation(len(x)), batches):
            values = net.forward(trial, x[batch])
            deltas = net.backward(trial, values, (values[-1] - y[batch]) / len(batch))
            for matrix, delta, inputs in zip(net.matrices(gradient), deltas, values, strict=False):
                matrix[:, :-1], matrix[:, -1] = delta.T @ inputs, delta.sum(axis=0)
            velocity = 0.9 * velocity - step * (gradient + decay * trial) * net.present
            trial += velocity
        reached = task.loss(net.outputs(trial, x), y)
        if reached <= 1.04 * loss:
            step *= 1.05 if reached < loss else 0.8
            weights, loss = trial, reached
        else:
            step, velocity = 0.7 * step, np.zeros_like(weights)
        yield weights.astype(np.float64), loss


def _normal_equations(
    net: Perceptrons, weights: np.ndarray, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    curvature, pull = np.zeros((net.present.sum(),) * 2), np.zeros(net.present.sum())
    for rows in np.array_split(np.arange(len(x)), len(x) // _BLOCK + 1):
        values = net.forward(weights, x[rows])
        with_bias = [np.column_stack([inputs, np.ones(len(rows))]) for inputs in values[:-1]]
        for output, unit in enumerate(np.eye(y.shape[1])):
            pairs = zip(net.backward(weights, values, np.tile(unit, (len(rows), 1))), with_bias, strict=True)
            jacobian = np.hstack([(d[:, :, None] * inputs[:, None]).reshape(len(rows), -1) for d, inputs in pairs])
            jacobian = jacobian if net.present.all() else jacobian[:, net.present]
            curvature += jacobian.T @ jacobian
            pull += jacobian.T @ (y[rows, output] - values[-1][:, output])
    return curvature, pull


def _levenberg_marquardt(net: Perceptrons, task: Task, weights: np.ndarray) -> Iterator[tuple[np.ndarray, float]]:
    """Given enough rows to overfit, the weight decay is set from the evidence at each step (MacKay)."""
    rows = task.rng.permutation(len(task.x))[: _MOST_LM_ROWS // task.y.shape[1]]
    x, y, damping, decay, identity = (task.x[rows], task.y[rows], 1e-2, float(task.checks), np.eye(net.present.sum()))

    def squares(weights: np.ndarray) -> float:
        return float(np.square(net.outputs(weights, x) - y).sum())

    while True:
        curvature, pull = _normal_equations(net, weights, x, y)
        cost = squares(weights) + decay * weights @ weights
        while damping < 1e10:
            trial = weights.copy()
            trial[net.present] += np.linalg.solve(
                curvature + (decay + damping) * identity, pull - decay * weights[net.present]
            )
            if (reached := squares(trial)) + decay * trial @ trial < cost:
                weights, damping = trial, max(damping / 5, 1e-10)
                break
            damping *= 5
        else:
            return
        if decay:
            used = len(identity) - decay * np.trace(linalg.inv(curvature + decay * identity))
            decay = max(used / (weights @ weights) * reached / max(y.size - used, 1), 1e-6)
        yield weights, reached / y.size


def keep_best(
    task: Task,
    fit: Fit,
    epochs: Iterator[tuple[np.ndarray, float]],
    check: Callable[[np.ndarray], float],
    limit: int,
    patience: int,
    goal: float,
) -> np.ndarray | None:
    """Runs `epochs` until `goal`, `limit`, or no gain in `check(weights)`. Returns the best weights."""
    best, least, since = None, np.inf, 0
    for epoch, (weights, loss) in zip(range(1, limit + 1), epochs, strict=False):
        checked = check(weights) if task.checks else loss
        fit.record(training=loss, **({"validation": checked} if task.checks else {}))
        task.report(f"epoch {epoch}: loss {checked:.4g}")
        since = 0 if checked < least * (1 - 1e-3) else since + 1
        if checked < least:
            best, least = weights, checked
        if loss <= goal or (task.checks and since >= patience):
            break
    return best


def mlp(
    task: Task,
    hidden: Sequence[int] | None = None,
    activation: str | None = None,
    method: str | None = None,
    epochs: int | None = None,
    goal: float = 1e-7,
    blocks: int = 1,
) -> Fit:
    """`method` is "bp" or "lm"; the default is "lm" for a regression of modest size. `goal` is in scaled units."""
    hidden = hidden or [32 if task.classifies else 24]
    if not 1 <= blocks <= min(*hidden, task.x.shape[1]):
        raise InputError("--blocks and --hidden must be at least 1, with no more blocks than inputs or hidden neurons")
    sizes = [task.x.shape[1], *(neuron_count(size, 1, "--hidden") for size in hidden), task.y.shape[1]]
    count = sum((before + 1) * after for before, after in itertools.pairwise(sizes))
    check_count(count, MOST_WEIGHTS, "weights", "this network")
    method = method or ("bp" if task.classifies or count > _MOST_LM_WEIGHTS else "lm")
    if method not in _PATIENCE or (method == "lm" and count > 4 * _MOST_LM_WEIGHTS):
        raise InputError(
            f"--method must be bp, or lm for up to {4 * _MOST_LM_WEIGHTS} weights; this network has {count}"
        )
    activation = activation or ("relu" if task.classifies and task.checks else "tanh")
    # Levenberg-Marquardt fits squares, so for classes it learns scores of 0 and 1 with no softmax.
    net, fit = Perceptrons(sizes, activation, task.classifies and method == "bp", blocks), Fit([])
    fitted = replace(task, classifies=task.classifies and method == "bp")
    weights = net.start(task.rng)
    limit = (
        at_least(epochs, 0, "--epochs")
        if epochs is not None
        else 100
        if method == "lm"
        else 300
        if task.checks
        else 5000
    )
    steps = (_levenberg_marquardt if method == "lm" else _back_propagation)(net, fitted, weights)
    best = keep_best(
        fitted,
        fit,
        steps,
        lambda w: fitted.loss(net.outputs(w, task.check_x), task.check_y),
        limit,
        _PATIENCE[method],
        goal,
    )
    fit.layers = net.layers(weights if best is None else best)
    return fit
