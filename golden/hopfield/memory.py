"""Associative memory: learning rules, the float model, and its quantisation."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..formats import Format, Rounding
from ..grid import Grid
from .design import MOST_HEBB_BITS, HopfieldDesign, Mode, check_couplings, check_size

RULES = ("projection", "storkey", "hebb")
UPDATES = ("sync", "async", "continuous")
GRADED_LEVELS = 16
_TIE = 1e-9  # a float field this small is a tie, as an exact zero is in hardware
_LIMIT = 64
_HEBB_CAPACITY = 0.14
_FINE_STEP = 4  # steps to a pattern, for weights that another rule made
_GAIN = 4.0  # of a graded neuron's sigmoid, per unit of the weakest field that a stored pattern has


@dataclass(frozen=True, eq=False)
class Memory:
    """`weights` couple spins of -1 and +1, which the user writes as `values`. `patterns` are 0 or 1."""

    weights: np.ndarray
    patterns: np.ndarray
    values: tuple[float, float] = (0.0, 1.0)
    update: str = "sync"
    names: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_couplings(self.weights)
        if self.update not in UPDATES:
            raise InputError(f"unknown update {self.update!r}; choose from {', '.join(UPDATES)}")

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def slope(self) -> float:
        """A graded neuron gives `tanh(slope * field)`."""
        support = np.abs((2 * self.patterns - 1) @ self.weights)
        return _GAIN / (float(np.percentile(support, 10)) or 1.0)

    def __call__(self, rows: ArrayLike) -> np.ndarray:
        """Recalls from each row, in float."""
        low, high = self.values
        spins = np.clip(2 * (np.asarray(rows, np.float64) - low) / (high - low) - 1, -1, 1)
        if self.update != "continuous":
            spins = np.where(spins > 0, 1.0, -1.0)
        spins = {"sync": self._in_step, "async": self._in_turn, "continuous": self._flow}[self.update](spins)
        return low + (spins + 1) / 2 * (high - low)

    def _in_step(self, spins: np.ndarray) -> np.ndarray:
        earlier = np.zeros_like(spins)
        for _ in range(_LIMIT):
            following = np.where(spins * (spins @ self.weights) < -_TIE, -spins, spins)
            moving = ((following != spins).any(axis=1) & (following != earlier).any(axis=1))[:, None]
            if not moving.any():
                break
            earlier, spins = np.where(moving, spins, earlier), np.where(moving, following, spins)
        return spins

    def _in_turn(self, spins: np.ndarray) -> np.ndarray:
        for _ in range(_LIMIT):
            before = spins.copy()
            for k, row in enumerate(self.weights):
                spins[spins[:, k] * (spins @ row) < -_TIE, k] *= -1
            if np.array_equal(before, spins):
                break
        return spins

    def _flow(self, spins: np.ndarray) -> np.ndarray:
        """Euler steps of Hopfield's graded-response equations."""
        slope = self.slope
        for _ in range(1000):
            change = np.tanh(slope * spins @ self.weights) - spins
            spins = spins + 0.1 * change
            if np.abs(change).max(initial=0) < 1e-6:
                break
        return spins

    def quantise(self, bits: int, reloadable: bool = False, rounding: Rounding = Rounding.HALF_EVEN) -> HopfieldDesign:
        """Rounds the weights to `bits`, at the step that best keeps the stored patterns' fields."""
        if not len(self.patterns):
            raise InputError("this memory is empty; build it with --learn hebb, or train it without --epochs 0")
        fmt, spins = Format(bits), 2.0 * self.patterns - 1
        peak = np.abs(self.weights).max() or 1.0
        steps = peak / max(fmt.high, 1) * np.linspace(1, 0.3, 15)
        trials = [Grid.of(step, 0, -fmt.high, fmt.high, rounding).codes(self.weights) for step in steps]
        misfits = [
            np.square(w * step - self.weights).sum() + np.square(spins @ (w * step - self.weights)).mean(axis=0).sum()
            for w, step in zip(trials, steps, strict=True)
        ]
        best = int(np.argmin(misfits))
        weights, graded = np.triu(trials[best]).astype(np.int64), self.update == "continuous"
        weights += weights.T
        top = GRADED_LEVELS - 1 if graded else 1
        # With spin = 2 * level / top - 1, these fields are the float ones times top / step.
        fields = {"weights": 2 * weights, "bias": -top * weights.sum(axis=1), "reloadable": reloadable}
        if graded:
            rungs = np.arctanh((2 * np.arange(top) + 1) / top - 1) / self.slope * top / steps[best]
            return HopfieldDesign(**fields, rungs=np.rint(rungs).astype(np.int64), limit=4 * _LIMIT, values=self.values)
        # Starting from the commonest value of each pixel leaves the fewest flips to reach an input.
        base = (self.patterns.mean(axis=0) > 0.5).astype(np.int64) * (not reloadable)
        return HopfieldDesign(**fields, mode=Mode(self.update), limit=_LIMIT, base=base, values=self.values)

    def learner(self, bits: int | None = None) -> HopfieldDesign:
        """A design that starts with these weights, and has room for as many more patterns as Hebb's rule holds."""
        if self.update == "continuous" or not 2 <= (bits or 2) <= MOST_HEBB_BITS:
            raise InputError(f"a memory learns with sync or async updates, and with 2 to {MOST_HEBB_BITS} --bits")
        counts = self.weights * self.size  # in patterns' worth
        reach = np.abs(counts).max() + np.ceil(_HEBB_CAPACITY * self.size)
        step = 1 if np.allclose(counts, np.rint(counts)) else _FINE_STEP
        fmt = Format(bits or min(Format.holding(-1, np.ceil(reach * step)).bits, MOST_HEBB_BITS))
        step = int(np.clip(fmt.high // reach, 1, step))
        weights = 2 * np.clip(np.rint(np.triu(counts * step)), fmt.low, fmt.high).astype(np.int64)
        empty = HopfieldDesign(0 * weights, 0 * weights[0], Mode(self.update), limit=_LIMIT, values=self.values)
        return replace(empty, hebb_bits=fmt.bits, hebb_step=step).with_weights(weights + weights.T)

    def with_learnt(self, design: HopfieldDesign, patterns: np.ndarray) -> "Memory":
        """The float memory that has the weights of `design`, a `learner` that has stored `patterns`."""
        weights = design.weights / (2 * design.hebb_step * self.size)
        return replace(self, weights=weights, patterns=np.vstack([self.patterns, patterns]), names=())


def couplings(patterns: np.ndarray, rule: str) -> np.ndarray:
    """Symmetric weights with a zero diagonal that store rows of 0 and 1."""
    if rule not in RULES:
        raise InputError(f"unknown rule {rule!r}; choose from {', '.join(RULES)}")
    spins, size = 2.0 * patterns - 1, patterns.shape[1]
    check_size(size)
    weights = np.linalg.pinv(spins, rcond=1e-9) @ spins if rule == "projection" else spins.T @ spins / size
    if rule == "storkey":
        weights = np.zeros((size, size))
        for spin in spins:
            # Each pair's field leaves out the pair itself.
            crosstalk = ((weights @ spin)[:, None] - weights * spin) * spin
            weights += (np.outer(spin, spin) - crosstalk - crosstalk.T) / size
            np.fill_diagonal(weights, 0)
    np.fill_diagonal(weights, 0)
    return (weights + weights.T) / 2


def with_noise(
    patterns: np.ndarray, share: float, copies: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`copies` of each pattern, and the same with exactly `share` of their pixels flipped."""
    clean = np.tile(patterns, (copies, 1))
    flipped = rng.random(clean.shape).argsort(axis=1) < round(share * clean.shape[1])
    return clean, clean ^ flipped


def recall_rate(memory: Memory, model: Callable[[np.ndarray], np.ndarray], share: float, seed: int = 0) -> float:
    """How often `model` gives a stored pattern back exactly with `share` of it flipped, in about 1000 tries."""
    clean, noisy = with_noise(memory.patterns, share, -(-1000 // len(memory.patterns)), np.random.default_rng(seed))
    values = np.array(memory.values)
    return float(((model(values[noisy]) > values.mean()) == clean).all(axis=1).mean())


def capacity(rule: str, size: int, seed: int = 0) -> float:
    """Random patterns per neuron that `rule` holds: from 2% noise, nine in ten end within 2% of the pattern."""
    rng, step = np.random.default_rng(seed), max(size // 100, 1)
    for count in range(step, size, step):
        close = []
        for patterns in rng.integers(0, 2, (-(-100 // count), count, size)):
            recalled = Memory(couplings(patterns, rule), patterns)(with_noise(patterns, 0.02, 1, rng)[1])
            close.append((recalled != patterns).mean(axis=1) <= 0.02)
        if np.mean(close) < 0.9:
            break
    return (count - step) / size
