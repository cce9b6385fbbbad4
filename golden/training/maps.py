"""Networks that learn without a teacher. Each gives the index of a winning neuron."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from ..errors import InputError
from ..functions import Function
from ..network import Dense
from .task import Fit, Task, at_least, neuron_count

_MOST_UPDATES = 100_000
_MOST_CATEGORIES = 256
_ROWS_AHEAD = 64


def _nearest(name: str, prototypes: np.ndarray) -> list[Dense]:
    """The nearest prototype has the largest c.x - |c|^2 / 2. Lateral inhibition would leave only that one firing."""
    return [Dense(name, (0,), prototypes, -np.square(prototypes).sum(axis=1) / 2, reduction="winner")]


def _organise(task: Task, places: np.ndarray, epochs: int, radius: float, fit: Fit) -> np.ndarray:
    """Kohonen's rule, as rate and neighbourhood shrink. With no radius, only the winner learns."""
    prototypes = task.x[task.rng.choice(len(task.x), len(places), replace=len(task.x) < len(places))].copy()
    apart, epochs = cdist(places, places, "sqeuclidean"), at_least(epochs, 0, "--epochs")
    count = min(len(task.x), _MOST_UPDATES // max(epochs, 1) + 1)
    for epoch in range(epochs):
        progress = epoch / max(epochs - 1, 1)
        spread = radius * (0.5 / radius) ** progress if radius else 1e-3
        pull = 0.4 * 0.03**progress * np.exp(-apart / (2 * spread**2))
        for row in task.x[task.rng.permutation(len(task.x))[:count]]:
            gaps = row - prototypes
            prototypes += pull[np.einsum("ij,ij->i", gaps, gaps).argmin(), :, None] * gaps
        fit.record(distance=float(np.sqrt(cdist(task.check_x, prototypes, "sqeuclidean").min(axis=1).mean())))
        task.report(f"epoch {epoch + 1}: distance {fit.curve['distance'][-1]:.4g}")
    return prototypes


def competitive(task: Task, centres: int = 8, epochs: int = 30) -> Fit:
    fit = Fit([], names=tuple(map(str, range(neuron_count(centres, 2, "--centres")))))
    fit.layers = _nearest("competitive", _organise(task, np.arange(centres)[:, None], epochs, 0, fit))
    return fit


def som(task: Task, grid: Sequence[int] = (8, 8), epochs: int = 30) -> Fit:
    """A Kohonen map. Cell (row, column) has the index `row * columns + column`."""
    if len(grid) != 2 or min(grid) < 1 or max(grid) < 2:
        raise InputError("--grid takes the map's rows and columns, such as 8,8")
    neuron_count(grid[0] * grid[1], 2, "--grid")
    places = np.indices(tuple(grid)).reshape(2, -1).T
    fit = Fit([], names=tuple(map(str, range(len(places)))))
    prototypes = _organise(task, places, epochs, max(grid) / 2, fit)
    neighbours = cdist(places, places) == 1
    fit.picture = ((cdist(prototypes, prototypes) * neighbours).sum(axis=1) / neighbours.sum(axis=1)).reshape(
        tuple(grid)
    )
    fit.layers = _nearest(f"som{grid[0]}x{grid[1]}", prototypes)
    return fit


def _choice(templates: np.ndarray) -> np.ndarray:
    """Bottom-up weights, 1 / (1/2 + |template|), on a grid fine enough to keep their order."""
    return templates * np.rint(256 * (templates.sum(axis=1).max() + 0.5) / (templates.sum(axis=1, keepdims=True) + 0.5))


def _resonate(templates: np.ndarray, rows: np.ndarray, percent: int) -> tuple[np.ndarray, int]:
    """Presents `rows` up to the first that changes a template or makes one. Returns the templates and that count."""
    if not len(templates):
        return rows[:1].copy(), 1
    shared = rows @ templates.T
    resonant = 100 * shared >= percent * rows.sum(axis=1, keepdims=True)
    winners, matched = np.where(resonant, rows @ _choice(templates).T, -1).argmax(axis=1), resonant.any(axis=1)
    changes = ~matched | (shared[np.arange(len(rows)), winners] < templates.sum(axis=1)[winners])
    if not changes[first := int(changes.argmax())]:
        return templates, len(rows)
    if matched[first]:
        templates[winners[first]] *= rows[first]
    elif len(templates := np.vstack([templates, rows[first]])) > _MOST_CATEGORIES:
        raise InputError(f"this vigilance makes over {_MOST_CATEGORIES} categories; lower it")
    return templates, first + 1


def art1(task: Task, vigilance: float = 0.7, epochs: int = 20) -> Fit:
    """Adaptive resonance with fast learning, on rows of 0 and 1. A row that matches no category gets "none"."""
    if not 0 < vigilance <= 1:
        raise InputError(f"--vigilance must be above 0 and at most 1, not {vigilance}")
    percent, templates, fit = round(100 * vigilance), np.zeros((0, task.x.shape[1])), Fit([])
    rows = task.x[task.x.any(axis=1)]
    for _ in range(at_least(epochs, 1, "--epochs")):
        before, start = templates.copy(), 0
        while start < len(rows):
            templates, seen = _resonate(templates, rows[start : start + _ROWS_AHEAD], percent)
            start += seen
        fit.record(categories=len(templates))
        if np.array_equal(before, templates):
            break
    if not len(templates):
        raise InputError("every row is all zeros, so there is nothing to learn")
    count, choice = len(templates), _choice(templates)
    match = Dense("vigilance", (0,), 100 * templates - percent, np.zeros(count), Function("step"), exact=True)
    # A category that is reset falls below "none", which has the score 0.
    veto = choice.sum(axis=1) + 1
    weights = np.vstack([np.zeros(templates.shape[1] + count), np.hstack([choice, np.diag(veto)])])
    fit.layers = [match, Dense("categories", (0, 1), weights, np.append(0, -veto), reduction="winner", exact=True)]
    fit.names = ("none", *map(str, range(count)))
    return fit
