"""Single layers: the perceptron rule and the delta rule."""

import numpy as np

from ..errors import InputError
from ..network import Dense
from .task import Fit, Task, at_least

_LOOK_AHEAD = 32


def _with_ones(x: np.ndarray) -> np.ndarray:
    return np.column_stack([x, np.ones(len(x))])


def _layer(name: str, weights: np.ndarray, classifies: bool) -> list[Dense]:
    return [Dense(name, (0,), weights[:, :-1], weights[:, -1], reduction="winner" if classifies else None)]


def _correct_mistakes(weights: np.ndarray, x: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights after one pass, and their mean over it. Rows are scored a few at a time, up to the next mistake."""
    weights, mean, start = weights.copy(), weights.copy(), 0
    handicap = 1e-9 * np.eye(len(weights))[labels]  # a tie is a mistake too
    while start < len(x):
        ahead = slice(start, start + _LOOK_AHEAD)
        guesses = (x[ahead] @ weights.T - handicap[ahead]).argmax(axis=1)
        first = int((guesses != labels[ahead]).argmax())
        if guesses[first] == labels[row := start + first]:
            start += _LOOK_AHEAD
            continue
        for moved, step in ((weights, x[row]), (mean, x[row] * (1 - row / len(x)))):
            moved[labels[row]] += step
            moved[guesses[first]] -= step
        start = row + 1
    return weights, mean


def perceptron(task: Task, epochs: int = 100) -> Fit:
    """Each mistake moves the right class's weights towards the row, and the wrong winner's away."""
    if not task.classifies:
        raise InputError("a perceptron only classifies; for a regression use adaline")
    x, labels = _with_ones(task.x), task.y.argmax(axis=1)
    weights = best = np.zeros((task.y.shape[1], x.shape[1]))
    fit, fewest = Fit([]), len(x) + 1
    for epoch in range(min(at_least(epochs, 0, "--epochs"), 1 + 2_000_000 // len(x))):
        order = task.rng.permutation(len(x))
        weights, mean = _correct_mistakes(weights, x[order], labels[order])
        # If no line parts the classes the weights never settle, so the best seen, or their mean, are kept.
        for candidate in (weights, mean):
            scores = x @ candidate.T - 1e-9 * task.y
            if (wrong := int(np.count_nonzero(scores.argmax(axis=1) != labels))) < fewest:
                best, fewest = candidate, wrong
        fit.record(mistakes=fewest / len(x))
        task.report(f"epoch {epoch + 1}: {fewest} mistakes")
        if not fewest:
            break
    if epochs and fewest:
        fit.notes.append(
            f"the perceptron did not converge: {fewest} of {len(x)} training rows stay wrong. "
            "One layer cannot part classes that no straight line does; try mlp"
        )
    fit.layers = _layer("perceptron", best, True)
    return fit


def adaline(task: Task, epochs: int = 2000) -> Fit:
    """The delta rule over the whole batch, with the step and momentum that the inputs' correlation allows."""
    x, wanted = _with_ones(task.x), 2 * task.y - 1 if task.classifies else task.y
    correlation, cross, power = x.T @ x / len(x), wanted.T @ x / len(x), np.square(wanted).mean()
    step, fit = 1 / np.linalg.eigvalsh(correlation)[-1], Fit([])
    weights, change = np.zeros((2, *cross.shape))
    for _ in range(at_least(epochs, 0, "--epochs")):
        pull = cross - weights @ correlation
        change = 0.9 * change + step * pull
        fit.record(training=float(power - ((cross + pull) * weights).sum() / len(weights)))
        weights = weights + change
        if np.abs(pull).max() < 1e-7:
            break
    fit.layers = _layer("adaline", weights, task.classifies)
    return fit
