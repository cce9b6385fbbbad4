"""A small Boltzmann machine: trained exactly in float, and sampled on the Hopfield engine."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..formats import Format
from ..functions import softmax
from .design import TEMPERATURE_FRACTION, HopfieldDesign, Mode

MAX_UNITS = 16
SWEEPS = 150
"""At each of the schedule's temperatures."""
_SCHEDULE = (3, 2, 1.5, 1.2, 1, 1, 1, 1)
_DECAY = 0.003  # keeps the barriers between likely states low enough for a sampler to cross


def all_states(units: int) -> np.ndarray:
    return np.arange(1 << units)[:, None] >> np.arange(units) & 1


@dataclass(frozen=True, eq=False)
class BoltzmannMachine:
    """Units of 0 and 1, with probability proportional to exp(v.W.v / 2 + b.v). The visible ones come first."""

    weights: np.ndarray
    bias: np.ndarray
    visible: int
    names: tuple[str, ...]

    def probabilities(self) -> np.ndarray:
        """Of every state; bit k of the index is unit k."""
        states = all_states(len(self.bias))
        return softmax(((states @ self.weights) * states).sum(axis=1) / 2 + states @ self.bias)

    def visible_probabilities(self) -> np.ndarray:
        return self.probabilities().reshape(-1, 1 << self.visible).sum(axis=0)

    def __call__(self, rows: ArrayLike) -> np.ndarray:
        """One exact sample for the seed at the start of each row."""
        draws = [np.random.default_rng(int(seed) % 2**32).random() for seed in np.asarray(rows)[:, 0]]
        return all_states(len(self.bias))[np.searchsorted(self.probabilities().cumsum()[:-1], draws)].astype(np.float64)

    def quantise(self, bits: int) -> tuple[HopfieldDesign, "BoltzmannMachine"]:
        """The design, and the machine whose distribution it really has."""
        temperature = max(int(Format(bits).high / max(np.abs(self.weights).max(), 1e-3) * 2**TEMPERATURE_FRACTION), 1)
        step = 2**TEMPERATURE_FRACTION / temperature
        weights = np.rint(self.weights / step).clip(-Format(bits).high, Format(bits).high).astype(np.int64)
        bias = np.rint(self.bias / step + (self.weights / step - weights).sum(axis=1) / 2).astype(np.int64)
        design = HopfieldDesign(
            weights, bias, Mode.BOLTZMANN, temperatures=np.rint(temperature * np.array(_SCHEDULE)).astype(np.int64)
        )
        return design, replace(self, weights=weights * step, bias=bias * step)


def fit_machine(
    rows: np.ndarray, hidden: int, names: tuple[str, ...], rng: np.random.Generator, epochs: int
) -> tuple[BoltzmannMachine, list[float]]:
    """Matches the correlations with the visible units clamped to the data and with all units free."""
    from scipy.optimize import minimize

    visible, units = rows.shape[1], rows.shape[1] + hidden
    if hidden < 0 or units > MAX_UNITS:
        raise InputError(f"a Boltzmann machine is trained exactly, so it can have {MAX_UNITS} units, not {units}")
    seen = np.bincount(rows @ (1 << np.arange(visible)), minlength=1 << visible) / len(rows)
    spins, (first, second) = 2.0 * all_states(units) - 1, np.triu_indices(units, 1)
    terms, curve = np.hstack([spins[:, first] * spins[:, second], spins]), []

    def cost(values: np.ndarray) -> tuple[float, np.ndarray]:
        free = softmax(terms @ values).reshape(-1, 1 << visible)
        marginal = free.sum(axis=0) + 1e-300
        curve.append(float(-seen @ np.log(marginal)))
        return curve[-1] + _DECAY * values @ values, (
            free - free * seen / marginal
        ).ravel() @ terms + 2 * _DECAY * values

    values: np.ndarray = rng.normal(0, 0.3, int(terms.shape[1]))
    values = minimize(cost, values, jac=True, method="L-BFGS-B", options={"maxiter": epochs}).x if epochs else values
    couplings = np.zeros((units, units))
    couplings[first, second] = couplings[second, first] = values[: len(first)]
    labels = (*(names or (f"v{k}" for k in range(visible))), *(f"h{k}" for k in range(hidden)))
    return BoltzmannMachine(4 * couplings, 2 * values[len(first) :] - 2 * couplings.sum(axis=1), visible, labels), curve
