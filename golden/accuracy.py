"""How far fixed point is from float, and how well each does the task."""

from typing import Any

import numpy as np

from .errors import InputError
from .network import Network


def spread(reference: np.ndarray) -> float:
    """The RMS of `reference` about its mean per output; its size, if it never varies."""
    size = float(np.sqrt(np.mean(np.square(reference))))
    about_mean = float(np.sqrt(reference.var(axis=0).mean()))
    return about_mean if about_mean > 1e-12 * size else size or 1.0


def relative_error(fixed: np.ndarray, reference: np.ndarray) -> float:
    """The project's `error`: RMS(fixed - float) / RMS(float - its mean per output)."""
    return float(np.sqrt(np.mean(np.square(fixed - reference)))) / spread(reference)


def class_count(network: Network) -> int:
    last = network.layers[network.heads[0] - 1]
    return len(last.weights) if network.picks_winner else max(network.output_count, 2)


def predicted_classes(network: Network, outputs: np.ndarray) -> np.ndarray:
    if network.picks_winner:
        return outputs[:, 0].astype(np.int64)
    if outputs.shape[1] > 1:
        return outputs.argmax(axis=1)
    kind = network.layers[-1].function.kind
    return (outputs[:, 0] > (0.5 if kind in ("sigmoid", "step") else 0)).astype(np.int64)


def is_classifier(network: Network, targets: np.ndarray) -> bool:
    if len(network.heads) > 1:
        return False
    last = network.layers[-1]
    if network.classes or last.reduction:
        return True
    if targets.shape[1] != 1:
        return False
    two_valued = len(set(targets[:, 0]) - {None}) <= 2
    whole = all(isinstance(cell, str) or float(cell).is_integer() for cell in set(targets[:, 0]) - {None})
    return (network.output_count > 1 and whole) or (two_valued and last.function.kind in ("sigmoid", "step", "sign"))


def label_text(label: Any) -> str:
    """One spelling for a label, so that 1, 1.0 and "1" are the same class."""
    try:
        return f"{float(label):.15g}"
    except ValueError:
        return str(label)


def class_indices(network: Network, targets: np.ndarray) -> np.ndarray:
    """Each row's class as an output index, or -1 where the model has no such class."""
    count = class_count(network)
    if targets.shape[1] == count:  # one column per class
        return np.nan_to_num(targets.astype(np.float64)).argmax(axis=1)
    if targets.shape[1] != 1:
        raise InputError(f"the model has {count} classes; give one target column, not {targets.shape[1]}")
    seen = set(targets[:, 0]) - {None}
    names = [label_text(name) for name in network.classes]
    if not set(names) & set(map(label_text, seen)):
        # Without names, labels are indices; or, if there are just enough, classes in sorted order.
        names = [label_text(name) for name in (sorted(seen) if len(seen) == count else range(count))]
    places = {name: index for index, name in enumerate(names)}
    index_of = {label: places.get(label_text(label), -1) for label in seen} | {None: -1}
    return np.array([index_of[label] for label in targets[:, 0]], np.int64)


def task_truth(network: Network, targets: np.ndarray, classifies: bool) -> np.ndarray | None:
    """Class indices (one axis) or regression targets (two axes, NaN where missing); None without targets."""
    if not targets.shape[1]:
        return None
    if classifies:
        return class_indices(network, targets)
    if targets.shape[1] != network.output_count or any(isinstance(cell, str) for cell in targets.flat):
        return None
    return targets.astype(np.float64)


def task_score(network: Network, outputs: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """Accuracy, or R² and RMSE, over the rows that have a usable target; empty if none has."""
    if truth.ndim == 1:
        known = truth >= 0
        hits = predicted_classes(network, outputs)[known] == truth[known]
        return {"metric": "accuracy", "score": float(hits.mean())} if known.any() else {}
    known = ~np.isnan(truth).any(axis=1)
    if not known.any():
        return {}
    squares = np.square(outputs[known] - truth[known]).mean(axis=0)
    variance = truth[known].var(axis=0)
    explained = np.where(variance > 0, 1 - squares / np.where(variance > 0, variance, 1), 0)
    return {"metric": "r2", "score": float(explained.mean()), "rmse": float(np.sqrt(squares.mean()))}
