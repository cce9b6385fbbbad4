"""Takes a table through cleaning, splitting and scaling to a trainer, and scores the result."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..golden.accuracy import label_text, task_score
from ..golden.data.samples import Samples
from ..golden.design import MAX_LAG
from ..golden.errors import InputError
from ..golden.grid import Grid
from ..golden.network import Network
from ..golden.training import ensemble as ensembles
from ..golden.training.elman import elman
from ..golden.training.features import Features, is_image, outlying
from ..golden.training.kernels import grnn, pnn, rbf
from ..golden.training.linear import adaline, perceptron
from ..golden.training.maps import art1, competitive, som
from ..golden.training.mlp import mlp
from ..golden.training.task import Fit, Task
from .directory import Report

log = logging.getLogger(__name__)

SUPERVISED: dict[str, Callable[..., Fit]] = {f.__name__: f for f in (perceptron, adaline, mlp, rbf, grnn, pnn, elman)}
UNSUPERVISED: dict[str, Callable[..., Fit]] = {f.__name__: f for f in (competitive, som, art1)}
_FEWEST_TO_SPLIT = 50
_TEST, _VALIDATION = 0.2, 0.15
_MOST_CLASSES_GUESSED = 12
_MOST_MEMBERS = 64


@dataclass(frozen=True)
class Preparation:
    """The settings that all kinds share. `lags` is the longest lag, or a list of lags."""

    task: str | None = None
    lags: int | Sequence[int] = 0
    time_series: bool = False
    pca: int | None = None
    outliers: float | None = None
    ensemble: int = 1
    combine: str = "average"


@dataclass(frozen=True)
class Fitted:
    """`test` holds the row numbers, in the samples, that took no part in training."""

    network: Network
    fit: Fit
    summary: dict[str, str]
    score: Report
    test: np.ndarray
    outputs: np.ndarray
    truth: np.ndarray | None


def _classifies(kind: str, task: str | None, targets: np.ndarray) -> tuple[bool, str]:
    if task not in (None, "classify", "regress"):
        raise InputError(f"--task must be classify or regress, not {task!r}")
    labels, text = set(targets.ravel()), any(isinstance(cell, str) for cell in targets.flat)
    if task is None:
        few = (
            targets.shape[1] == 1
            and not text
            and all(float(v).is_integer() for v in labels)
            and len(labels) <= _MOST_CLASSES_GUESSED
        )
        task = "classify" if kind in ("perceptron", "pnn") or text or (few and kind != "grnn") else "regress"
        why = "the target is text" if text else f"the target has {len(labels)} values; --task overrides this"
    else:
        why = "as asked"
    if (task == "regress" and text) or (task == "classify" and (targets.shape[1] > 1 or not 2 <= len(labels) <= 1000)):
        raise InputError("a regression needs numeric targets, and a classifier one target column of 2 to 1000 classes")
    return task == "classify", f"{task} ({why})"


def split(rows: np.ndarray, in_time: bool, rng: np.random.Generator) -> list[np.ndarray]:
    """Training, validation and test rows. In time, each part comes after the one before."""
    if len(rows) < _FEWEST_TO_SPLIT:
        return [rows, rows, rows[:0]]
    ends = [len(rows) - math.ceil(len(rows) * share) for share in (_TEST + _VALIDATION * (1 - _TEST), _TEST)]
    return [np.sort(part) for part in np.split(rows if in_time else rng.permutation(rows), ends)]


def _targets(
    samples: Samples, classifies: bool, known: np.ndarray, train: np.ndarray
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...], Any]:
    """What to learn, what to score against, the classes, and the gain and shift back to the user's units."""
    if classifies:
        classes, found = np.unique(samples.targets[known, 0], return_inverse=True)
        truth = np.full(len(samples.rows), -1)
        truth[known] = found
        return np.eye(len(classes))[truth], truth, tuple(map(label_text, classes)), None
    truth = samples.targets.astype(np.float64)
    gain, shift = truth[train].std(axis=0), truth[train].mean(axis=0)
    return (truth - shift) / np.where(gain > 0, gain, 1), truth, (), (np.where(gain > 0, gain, 1), shift)


def _features(kind: str, samples: Samples, rows: np.ndarray, how: Preparation) -> Features:
    lags = (
        tuple(range(min(how.lags, MAX_LAG + 1) + 1)) or (-1,)
        if isinstance(how.lags, int)
        else tuple(sorted({0, *how.lags}))
    )
    if kind == "art1":
        if not np.isin(samples.rows, (0, 1)).all() or how.pca or max(lags):
            raise InputError("art1 takes rows of 0 and 1 as they are, with no --pca or --lags")
        return Features(np.zeros(rows.shape[1]), np.eye(rows.shape[1]), (0,))
    return Features.learn(rows, lags, how.pca, is_image(rows))


def fit_network(kind: str, samples: Samples, how: Preparation, seed: int, settings: dict[str, Any]) -> Fitted:
    rng, supervised, notes, summary = np.random.default_rng(seed), kind in SUPERVISED, list(samples.notes), {}
    if supervised and not samples.targets.shape[1]:
        raise InputError(f"{kind} learns from a target; name its column with --target")
    known = np.flatnonzero(
        [not supervised or all(cell is not None and cell == cell for cell in row) for row in samples.targets]
    )
    if len(known) < 2:
        raise InputError(f"training needs at least 2 complete rows, and there are {len(known)}")
    if len(known) < len(samples.rows):
        notes.append(f"{len(samples.rows) - len(known)} rows have no target and are not learnt from")
    remembers = kind == "elman" or bool(how.lags)
    if remembers and samples.time_order is False:
        raise InputError("the rows' dates do not rise; sort the file by time, oldest first")
    if kind == "elman" and (len(known) < len(samples.rows) or how.outliers or how.ensemble > 1):
        raise InputError(
            "elman needs an unbroken series: a target in every row, and no --outliers or --ensemble; or use mlp --lags"
        )
    in_time = remembers or how.time_series or bool(samples.time_order)
    train, check, test = split(known, in_time, rng)
    classifies = False
    if supervised:
        classifies, summary["Task"] = _classifies(kind, how.task, samples.targets[known])
    if how.outliers is not None:
        judged = np.hstack(
            [samples.rows[train], samples.targets[train, : None if supervised and not classifies else 0].astype(float)]
        )
        wild = outlying(judged, how.outliers)
        notes.append(f"left out {wild.sum()} training rows beyond {how.outliers:g} deviations")
        train, check = train[~wild], train[~wild] if check is train else check
    if constant := [samples.columns.titles[k] for k in np.flatnonzero(np.ptp(samples.rows[train], axis=0) == 0)]:
        notes.append(f"{len(constant)} columns are constant and get no weight: {', '.join(constant[:8])}")
    features = _features(kind, samples, samples.rows[train], how)
    x = features(samples.rows)
    y, truth, classes, units = _targets(samples, classifies, known, train) if supervised else (x[:, :0], None, (), None)
    task = Task(x[train], y[train], x[check], y[check], classifies, rng, lambda text: log.debug("Training: %s", text))
    fit = _train(kind, task if len(test) else replace(task, check_x=task.x), how, settings)

    layers, count = tuple(map(features.fold, fit.layers)), fit.layers[-1].size
    gain, shift = units or (np.ones(count), np.zeros(count))
    grid = Grid.of(1, 0, 0, 1).flat(samples.rows.shape[1:]) if kind == "art1" else None
    network = Network(
        samples.rows.shape[1], layers, (len(layers),), gain, shift, classes or fit.names, samples.columns.names, grid
    )
    for note in (*notes, *fit.notes):
        log.warning("Note: %s.", note)
    order = "in time order" if in_time else "at random"
    summary["Rows"] = (
        f"{len(train)} to train, {len(check)} to validate and {len(test)} to test, split {order}"
        if len(test)
        else f"{len(train)}, too few to keep any aside"
    )
    summary["Network"] = ", ".join(f"{k.name} {k.weights.shape[1]} x {len(k.weights)}" for k in layers)
    scored = test if len(test) else train
    outputs, truth = network(samples.rows)[scored], None if truth is None else truth[scored]
    score = {} if truth is None else task_score(network, outputs, truth)
    if score:
        text = f"accuracy {score['score']:.2%}" if classifies else f"RMSE {score['rmse']:.4g}, R² {score['score']:.4f}"
        summary["Score"] = f"{text} on the {'test' if len(test) else 'training'} rows"
    return Fitted(network, fit, summary, score, test, outputs, truth)


def _train(kind: str, task: Task, how: Preparation, settings: dict[str, Any]) -> Fit:
    trainer = (SUPERVISED | UNSUPERVISED)[kind]
    log.info("Training")
    if not 1 <= how.ensemble <= _MOST_MEMBERS:
        raise InputError(f"--ensemble must be from 1 to {_MOST_MEMBERS}, not {how.ensemble}")
    if how.ensemble == 1:
        return trainer(task, **settings)
    if kind in UNSUPERVISED or (how.combine == "vote" and not task.classifies):
        raise InputError("an ensemble needs a target, and a vote needs classes")
    members = []
    for _ in range(how.ensemble):  # each sees its own resample of the rows
        rows = task.rng.integers(0, len(task.x), len(task.x))
        members.append(trainer(replace(task, x=task.x[rows], y=task.y[rows]) if task.checks else task, **settings))
    return ensembles.combine(members, task.x.shape[1], how.combine)
