"""Radial-basis, general regression and probabilistic networks.

A squared distance is |x|^2 - 2 c.x + |c|^2, so it is a weighted sum of the inputs and their squares. Where
kernels are normalised, |x|^2 cancels and they are a softmax: far from every centre, the nearest one wins.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from ..errors import InputError
from ..functions import Function, softmax
from ..network import Dense, Network
from .task import Fit, Task, neuron_count

_MOST_CLUSTERED = 10_000
_RIDGES = 10.0 ** np.arange(-4, 0.1, 0.5)  # per training row; any less needs many more bits


def cluster(x: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` centres by k-means, and the nearest of them to each row."""
    from sklearn.cluster import KMeans

    centres = np.unique(rng.permutation(x)[:_MOST_CLUSTERED], axis=0)
    if len(centres) > count:
        centres = (
            KMeans(count, n_init=1, max_iter=30, random_state=int(rng.integers(2**31))).fit(centres).cluster_centers_
        )
    used, nearest = np.unique(cdist(x, centres, "sqeuclidean").argmin(axis=1), return_inverse=True)
    return centres[used], nearest


def radial_layers(centres: np.ndarray, metric: np.ndarray, origin: np.ndarray) -> list[Dense]:
    """Layers 1 and 2 give exp(-|metric * (x - centre)|^2). The squares are taken about `origin`."""
    scaled, gain = (centres - origin) * metric, np.diag(metric)
    weights = np.hstack([-2 * scaled @ gain, np.ones(centres.shape)])
    bias = np.square(scaled).sum(axis=1) + 2 * scaled @ gain @ origin
    return [
        Dense("squares", (0,), gain, -metric * origin, Function("square")),
        Dense("radial", (0, 1), weights, bias, Function("decay")),
    ]


def radial_basis(centres: ArrayLike, sensitivity: float) -> Network:
    """One neuron per centre, giving exp(-(sensitivity * |x - centre|)^2)."""
    points = np.atleast_2d(np.asarray(centres, np.float64))
    layers = radial_layers(points, np.full(points.shape[1], sensitivity), points.mean(axis=0))
    return Network(points.shape[1], tuple(layers), (2,), np.ones(len(points)), np.zeros(len(points)))


def _relevance(task: Task) -> np.ndarray:
    """How much each feature should count in a distance, from a small forest's importances."""
    from sklearn.ensemble import ExtraTreesRegressor

    rows = task.rng.permutation(len(task.x))[:4000]
    forest = ExtraTreesRegressor(30, min_samples_leaf=3, random_state=int(task.rng.integers(2**31)))
    weights = (forest.fit(task.x[rows], task.y[rows].squeeze()).feature_importances_ + 1e-3) ** 0.3
    return weights / np.sqrt(np.square(weights).sum())


def rbf(task: Task, centres: int | None = None) -> Fit:
    """Gaussians and a linear term by ridge regression, so that far from every centre the trend remains."""
    relevance, fit = _relevance(task), Fit([])
    count = neuron_count(centres or int(np.clip(len(task.x) // 8, 8, 160)), 1, "--centres")
    points, _ = cluster(task.x * relevance, count, task.rng)
    distances = [cdist(x * relevance, points, "sqeuclidean") for x in (task.x, task.check_x)]
    trials = []
    for sharpness in 2.0 ** np.arange(-2, 4):
        task.report(f"trying a width of {sharpness**-0.5:.2g}")
        design, check = (
            np.column_stack([x, np.exp(-sharpness * d), np.ones(len(x))])
            for x, d in zip((task.x, task.check_x), distances, strict=True)
        )
        gram, cross = design.T @ design / len(design), design.T @ task.y / len(design)
        solutions = [np.linalg.solve(gram + ridge * 0.01 * np.eye(len(gram)), cross) for ridge in _RIDGES]
        losses = [float(np.square(check @ solution - task.check_y).mean()) for solution in solutions]
        # The smoothest fit that is nearly the best has the smallest weights.
        pick = max(k for k, loss in enumerate(losses) if loss <= 1.005 * min(losses))
        trials.append((losses[pick], sharpness, solutions[pick].T))
        fit.record(validation=losses[pick])
    _, sharpness, weights = min(trials, key=lambda trial: trial[0])
    fit.layers = radial_layers(points / relevance, relevance * np.sqrt(sharpness), np.zeros(len(relevance)))
    fit.layers.append(Dense("output", (0, 2), weights[:, :-1], weights[:, -1]))
    return fit


def _kernel_average(task: Task, relevance: np.ndarray, groups: list[np.ndarray], count: int) -> Fit:
    """The mean of the targets, weighted by a Gaussian. Beyond `count` rows, each cluster stands for its members."""
    points, targets, members, fit = [], [], [], Fit([])
    for rows in groups:
        centres, nearest = cluster(task.x[rows] * relevance, max(count * len(rows) // len(task.x), 1), task.rng)
        points.append(centres)
        members.append(np.bincount(nearest))
        targets.append(
            np.column_stack([np.bincount(nearest, column) for column in task.y[rows].T]) / members[-1][:, None]
        )
    centres, means, prior = np.vstack(points), np.vstack(targets), np.log(np.concatenate(members))
    distances, sharpnesses = (cdist(task.check_x * relevance, centres, "sqeuclidean"), 2.0 ** np.arange(-1, 6.1, 0.5))
    for sharpness in sharpnesses:
        fit.record(validation=float(np.square(softmax(prior - sharpness * distances) @ means - task.check_y).mean()))
    sharpness = sharpnesses[np.argmin(fit.curve["validation"])]
    kernels = Dense(
        "kernels", (0,), 2 * sharpness * centres * relevance, prior - sharpness * np.square(centres).sum(axis=1)
    )
    fit.layers = [replace(kernels, reduction="softmax"), Dense("output", (1,), means.T, np.zeros(means.shape[1]))]
    return fit


def grnn(task: Task, centres: int = 128) -> Fit:
    if task.classifies:
        raise InputError("a grnn is for regression; to classify use pnn, or give --task regress")
    return _kernel_average(task, _relevance(task), [np.arange(len(task.x))], neuron_count(centres, 2, "--centres"))


def pnn(task: Task, centres: int = 128) -> Fit:
    if not task.classifies:
        raise InputError("a pnn classifies; for a regression use grnn, or give --task classify")
    groups = [np.flatnonzero(column) for column in task.y.T if column.any()]
    return _kernel_average(task, _relevance(task), groups, neuron_count(centres, 2, "--centres"))
