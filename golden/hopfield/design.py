"""The integer Hopfield design.

Neuron `i` has a level `v[i]`, 0 or 1 unless graded, and a field `bias[i] + weights[i] @ v`. The energy
is `-v @ weights @ v / 2 - bias @ v`, plus for graded neurons the `rungs` that each has climbed.
"""

import itertools
from dataclasses import dataclass, field, replace
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import Any

import numpy as np

from ..design import Coding
from ..errors import InputError
from ..formats import Format

MAX_NEURONS = 2048
_MOST_REPLICAS = 1024
TEMPERATURE_FRACTION = 4
NOISE_FRACTION = 5
HOLD_BITS = 24
# The random source is a 64-bit xorshift, whose two halves are added to give a draw.
XORSHIFT = (13, 7, 17)
SEED_HIGH = 0x1E3779B9
WARM_UP = 12
NOISE = np.rint(-np.log((np.arange(512) + 0.5) / 512) * 2**NOISE_FRACTION).astype(np.int64)
"""Exponentially distributed, with mean 1, when indexed by a draw's top bits."""
TIE_BITS = 4
"""A threshold of 0 refuses moves that cost nothing if this many low bits of the random state are 0. Otherwise
a sweep could circle for ever through such moves."""
HEADER = ("store", "read", "plane 1", "plane 2", "plane 4", "plane 8", "", "")
"""The bits before the state, in a design that learns. With none set, the run is a recall."""
MOST_HEBB_BITS = 16


class Mode(StrEnum):
    ASYNC = "async"
    """In index order, every neuron that lowers the energy moves. With `rungs`, neurons are graded."""
    SYNC = "sync"
    """All such neurons flip together."""
    BOLTZMANN = "boltzmann"
    """Samples the Boltzmann distribution of the last temperature; gives the final state."""
    ANNEAL = "anneal"
    """Seeks the lowest energy with a fresh threshold for every flip; gives the best state seen."""


class Outcome(IntEnum):
    LIMIT = 0
    """The schedule or the sweep limit ran out."""
    CONVERGED = 1
    TWO_CYCLE = 2


def check_couplings(weights: np.ndarray, what: str = "weights") -> None:
    if weights.ndim != 2 or weights.shape[0] != weights.shape[1] or not weights.size:
        raise InputError(f"the {what} must be a square matrix, not of shape {weights.shape}")
    check_size(len(weights))
    if not np.isfinite(weights).all():
        raise InputError(f"the {what} hold NaN or infinite values")
    if (uneven := np.argwhere(~np.isclose(weights, weights.T, rtol=1e-12, atol=0))).size:
        i, j = uneven[0]
        raise InputError(
            f"the {what} are not symmetric: [{i}, {j}] is {weights[i, j]:g} and [{j}, {i}] is {weights[j, i]:g}; "
            "use the mean of the matrix and its transpose"
        )


def check_size(neurons: int) -> None:
    if not 1 <= neurons <= MAX_NEURONS:
        raise InputError(f"this needs {neurons} neurons, and the Hopfield engine has from 1 to {MAX_NEURONS}")


def _none() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class HopfieldDesign:
    """A deterministic run takes a state as its input; a stochastic one takes a seed and a `hold`.

    `hold` is how many steps (sweeps, for BOLTZMANN) each of the `temperatures` lasts.
    """

    weights: np.ndarray
    bias: np.ndarray
    mode: Mode = Mode.ASYNC
    rungs: np.ndarray = field(default_factory=_none)
    """For graded neurons: the field above which a neuron climbs from each level to the next."""
    temperatures: np.ndarray = field(default_factory=_none)
    """With TEMPERATURE_FRACTION fraction bits."""
    replicas: int = 1
    limit: int = 64
    """The most sweeps, or synchronous rounds, of a deterministic run."""
    base: np.ndarray = field(default_factory=_none)
    """The state whose fields are built in; the input is reached from it by flips. Empty means zeros."""
    reloadable: bool = False
    """Whether the hardware accepts any other weights, biases and temperatures of the same widths."""
    values: tuple[float, float] = (0.0, 1.0)
    """What the lowest and the highest level stand for."""
    hebb_bits: int = 0
    """If not 0, the engine learns: half of each weight has this many bits, and saturates."""
    hebb_step: int = 1
    """What one stored pattern adds to half a weight, or takes from it."""

    def __post_init__(self) -> None:
        check_couplings(self.weights)
        object.__setattr__(self, "mode", Mode(self.mode))
        rules = {
            "weights and biases must be integers": self.weights.dtype.kind == self.bias.dtype.kind == "i",
            "there must be one bias per neuron": self.bias.shape == (self.size,),
            "no neuron may be connected to itself": not self.weights.diagonal().any(),
            "only the stochastic modes have temperatures, and they need them": self.stochastic
            == bool(self.temperatures.size),
            "temperatures cannot be negative": (self.temperatures >= 0).all(),
            "graded neurons need the async mode": self.mode is Mode.ASYNC or not self.rungs.size,
            "rungs must rise, and number at most 255": (np.diff(self.rungs) >= 0).all() and self.top <= 255,
            "only annealing has several replicas": self.replicas == 1
            or (self.replicas > 1 and self.mode is Mode.ANNEAL),
            f"there can be at most {_MOST_REPLICAS} replicas": self.replicas <= _MOST_REPLICAS,
            "the limit must be at least 1": self.limit >= 1,
            "a base state suits only fixed, binary neurons": not (
                self.base.any() and (self.writable or self.rungs.size)
            ),
            "only a memory of binary neurons learns, and it has no weight port": not self.hebb_bits
            or not (self.stochastic or self.rungs.size or self.reloadable),
        }
        for rule, holds in rules.items():
            if not holds:
                raise InputError(rule)
        if self.energy_format.bits > 62:
            raise InputError(f"energies would need {self.energy_format.bits} bits and the limit is 62; use fewer bits")

    @property
    def size(self) -> int:
        return len(self.weights)

    @property
    def top(self) -> int:
        """The highest level."""
        return max(len(self.rungs), 1)

    @property
    def stochastic(self) -> bool:
        return self.mode in (Mode.BOLTZMANN, Mode.ANNEAL)

    @property
    def writable(self) -> bool:
        return self.reloadable or self.hebb_bits > 0

    @property
    def start(self) -> np.ndarray:
        return self.base.astype(np.int64) if self.base.size else np.zeros(self.size, np.int64)

    @cached_property
    def coin_taps(self) -> np.ndarray:
        """Per neuron, three bits of the random state whose parity lets it take part in a BOLTZMANN sweep."""
        taps = itertools.chain(((k, k, k) for k in range(32)), itertools.combinations(range(32), 3))
        return np.array(list(itertools.islice(taps, self.size)))

    @cached_property
    def weight_format(self) -> Format:
        if self.hebb_bits:
            return Format(self.hebb_bits + 1)
        return Format.holding(self.weights.min(), self.weights.max(), signed=True)

    @property
    def weight_bits(self) -> int:
        """Not counting low bits that are always zero, which take no memory."""
        ones = int(np.bitwise_or.reduce(self.weights, axis=None))
        return self.hebb_bits or self.weight_format.bits - max((ones & -ones).bit_length() - 1, 0)

    @cached_property
    def field_format(self) -> Format:
        """Holds any field in any state, less any rung."""
        if self.hebb_bits:
            high = max(self.size - 1, 1) << self.hebb_bits
            low = -high
        elif self.reloadable:
            bias = Format.holding(self.bias.min(), self.bias.max(), signed=True)
            reach = (self.size - 1) * self.top
            low, high = bias.low + reach * self.weight_format.low, bias.high + reach * self.weight_format.high
        else:
            wide = object if self.weight_format.bits > 48 else np.int64
            sums = (side(self.weights, 0).sum(axis=1, dtype=wide).astype(object) for side in (np.minimum, np.maximum))
            low, high = (end(self.bias + self.top * total) for end, total in zip((min, max), sums, strict=True))
        rung = int(np.abs(self.rungs).max(initial=0))
        return Format.holding(low - rung, high + rung, signed=True)

    @property
    def energy_format(self) -> Format:
        """Any state is at most `size * top` moves from zero, and no move costs more than a field."""
        return Format(self.field_format.bits + (self.size * self.top).bit_length())

    @property
    def output(self) -> Coding:
        low, high = self.values
        return Coding(Format.holding(0, self.top), np.full(self.size, (high - low) / self.top), np.full(self.size, low))

    @property
    def features(self) -> Coding:
        return Coding.plain(Format(32, signed=False), 2) if self.stochastic else self.output

    @property
    def header(self) -> int:
        return len(HEADER) * (self.hebb_bits > 0)

    @property
    def input(self) -> Coding:
        own, spare = self.features, (self.header, 0)
        return Coding(own.format, np.pad(own.scale, spare, constant_values=1), np.pad(own.offset, spare))

    def packets(self, codes: np.ndarray, store: Any = 0, read: Any = 0, plane: Any = 0) -> np.ndarray:
        """`store` adds a state to the memory. `read` gives bit `plane` of the sum of the rows that it marks, halved."""
        header = np.broadcast_to(store + 2 * read + 4 * plane, len(codes))[:, None] >> np.arange(self.header) & 1
        return np.hstack([header, codes])

    def read_packets(self) -> np.ndarray:
        """The packets whose answers, in `weights_in`, are every weight."""
        planes, rows = np.divmod(np.arange(self.hebb_bits * self.size), self.size)
        return self.packets(np.eye(self.size, dtype=np.int64)[rows], read=1, plane=planes)

    def weights_in(self, answers: np.ndarray) -> np.ndarray:
        worth = 2 << np.arange(self.hebb_bits)
        return np.tensordot(np.append(worth[:-1], -worth[-1]), answers.reshape(-1, self.size, self.size), 1)

    def with_weights(self, weights: np.ndarray) -> "HopfieldDesign":
        """A memory's biases balance its weights, so that levels of 0 and 1 act as spins of -1 and 1."""
        return replace(self, weights=weights, bias=-self.top * weights.sum(axis=1) // 2)


@dataclass(frozen=True)
class Timing:
    """A run's clocks, from its input beat to its output beat, in terms of what the run did."""

    fixed: int
    per_step: int
    per_row: int
    per_round: int

    def cycles(self, steps: np.ndarray, rows: np.ndarray, rounds: np.ndarray) -> np.ndarray:
        return self.fixed + self.per_step * steps + self.per_row * rows + self.per_round * rounds
