"""What every trainer is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from ..errors import InputError
from ..network import Dense

_MOST_NEURONS = 4096


@dataclass(frozen=True)
class Task:
    """Scaled features `x` and targets `y`: one column per class, or scaled values, or none.

    The `check` rows guide early stopping and the choice of settings. With few rows they are the same rows.
    """

    x: np.ndarray
    y: np.ndarray
    check_x: np.ndarray
    check_y: np.ndarray
    classifies: bool
    rng: np.random.Generator
    report: Callable[[str], None]

    @property
    def checks(self) -> bool:
        return self.check_x is not self.x

    def loss(self, outputs: np.ndarray, wanted: np.ndarray) -> float:
        """Cross-entropy of probabilities, or the mean squared error."""
        if self.classifies:
            return float(-np.log((outputs * wanted).sum(axis=1).clip(1e-12)).mean())
        return float(np.square(outputs - wanted).mean())


@dataclass
class Fit:
    """Layers over the scaled features, the last being the output. `curve` is a loss per epoch, by name."""

    layers: list[Dense]
    curve: dict[str, list[float]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    names: tuple[str, ...] = ()
    """For an unsupervised network, what its winners are called."""
    picture: np.ndarray | None = None
    """A map's mean distance from each cell to its neighbours."""

    def record(self, **losses: float) -> None:
        for name, loss in losses.items():
            self.curve.setdefault(name, []).append(loss)


def at_least(value: int, least: int, option: str) -> int:
    if value < least:
        raise InputError(f"{option} must be at least {least}, not {value}")
    return value


def neuron_count(value: int, least: int, option: str) -> int:
    if not least <= value <= _MOST_NEURONS:
        raise InputError(f"{option} must give from {least} to {_MOST_NEURONS} neurons, not {value}")
    return value
