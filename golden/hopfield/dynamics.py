"""The golden model of the Hopfield engine. Its results do not depend on the hardware's lane count."""

from dataclasses import dataclass

import numba
import numpy as np

from ..errors import InputError
from .design import (
    HOLD_BITS,
    NOISE,
    NOISE_FRACTION,
    SEED_HIGH,
    TEMPERATURE_FRACTION,
    TIE_BITS,
    WARM_UP,
    XORSHIFT,
    HopfieldDesign,
    Mode,
    Outcome,
    Timing,
)

_SHIFTS = tuple(np.uint64(shift) for shift in XORSHIFT)
_LOW_HALF, _HALF = np.uint64(0xFFFFFFFF), np.uint64(32)
_TIE_MASK = np.uint64((1 << TIE_BITS) - 1)
_compiled = numba.njit(cache=True, nogil=True)


@dataclass(frozen=True)
class Runs:
    """One entry per run. `flips` counts level changes after the input state has been reached."""

    states: np.ndarray
    outcomes: np.ndarray
    energies: np.ndarray
    flips: np.ndarray
    steps: np.ndarray
    """Searches for the next neuron to move."""
    rows: np.ndarray
    """Weight rows added without a search: to reach the input, and in synchronous rounds."""
    rounds: np.ndarray

    def cycles(self, timing: Timing) -> np.ndarray:
        return timing.cycles(self.steps, self.rows, self.rounds)


def _fields(design: HopfieldDesign, states: np.ndarray) -> np.ndarray:
    bits = design.field_format.bits  # BLAS is exact while sums fit the mantissa
    exact = np.float32 if bits <= 23 else np.float64 if bits <= 52 else np.int64
    return (states.astype(exact) @ design.weights.astype(exact)).astype(np.int64) + design.bias


def energy(design: HopfieldDesign, states: np.ndarray) -> np.ndarray:
    climbed = np.cumsum(np.append(0, design.rungs))[states].sum(axis=-1) if design.rungs.size else 0
    return climbed - ((_fields(design, states) + design.bias) * states).sum(axis=-1) // 2


@_compiled
def _next(state: np.uint64) -> np.uint64:
    state ^= state << _SHIFTS[0]
    state ^= state >> _SHIFTS[1]
    return state ^ state << _SHIFTS[2]


@_compiled
def _seeded(seed: int) -> np.uint64:
    state = np.uint64(SEED_HIGH) << _HALF | np.uint64(seed)
    for _ in range(WARM_UP):
        state = _next(state) ^ np.uint64(_draw(state))  # the sum's carries part seeds that are alike
    return state


@_compiled
def _draw(state: np.uint64) -> np.int64:
    return np.int64((state + (state >> _HALF)) & _LOW_HALF)


@_compiled
def draws(seed: int, count: int) -> np.ndarray:
    """The 32-bit numbers that the random source gives for `seed`."""
    numbers, state = np.empty(count, np.int64), _seeded(seed)
    for k in range(count):
        numbers[k], state = _draw(state), _next(state)
    return numbers


@_compiled
def _threshold(state: np.uint64, temperature: int) -> int:
    return NOISE[_draw(state) >> 23] * temperature >> NOISE_FRACTION + TEMPERATURE_FRACTION


@_compiled
def _move(weights: np.ndarray, fields: np.ndarray, levels: np.ndarray, neuron: int, down: bool) -> None:
    row = weights[neuron]
    if down:
        levels[neuron] -= 1
        for k in range(len(row)):
            fields[k] -= row[k]
    else:
        levels[neuron] += 1
        for k in range(len(row)):
            fields[k] += row[k]


@_compiled
def _descend(
    weights: np.ndarray, fields: np.ndarray, levels: np.ndarray, rungs: np.ndarray, limit: int, moves: np.ndarray
) -> tuple[int, int, bool]:
    """Returns flips, sweeps and whether it converged. `moves` records as many moved neurons as it holds."""
    flips = 0
    for sweep in range(1, limit + 1):
        before = flips
        for k in range(len(levels)):
            down = levels[k] > 0 and fields[k] < rungs[levels[k] - 1]
            if down or (levels[k] < len(rungs) and fields[k] > rungs[levels[k]]):
                _move(weights, fields, levels, k, down)
                if flips < len(moves):
                    moves[flips] = ~k if down else k
                flips += 1
        if flips == before:
            return flips, sweep, True
    return flips, limit, False


@_compiled
def _sample(
    weights: np.ndarray,
    fields: np.ndarray,
    levels: np.ndarray,
    temperatures: np.ndarray,
    taps: np.ndarray,
    seed: int,
    hold: int,
) -> int:
    """A demon holds energy, pays for each flip and is drawn afresh each sweep, which keeps the
    Boltzmann distribution exact with one shared threshold. Half the neurons, at random, sit out a sweep."""
    state, flips = _seeded(seed), 0
    for temperature in temperatures:
        for _ in range(hold):
            demon, coins, state = _threshold(state, temperature), np.int64(state & _LOW_HALF), _next(state)
            for k in range(len(levels)):
                cost = fields[k] if levels[k] else -fields[k]
                if cost <= demon and (coins >> taps[k, 0] ^ coins >> taps[k, 1] ^ coins >> taps[k, 2]) & 1:
                    _move(weights, fields, levels, k, levels[k] > 0)
                    demon, flips = demon - cost, flips + 1
    return flips


@_compiled
def _anneal(
    weights: np.ndarray,
    start_fields: np.ndarray,
    best: np.ndarray,
    temperatures: np.ndarray,
    replicas: int,
    seed: int,
    hold: int,
) -> int:
    """Each step flips the next neuron, in index order, whose cost is within a fresh threshold."""
    size, state, flips, lowest = len(best), _seeded(seed), 0, 0
    fields, levels = np.empty((replicas, size), start_fields.dtype), np.empty((replicas, size), best.dtype)
    fields[:], levels[:] = start_fields, best
    chosen, energies = np.full(replicas, -1), np.zeros(replicas, np.int64)
    for temperature in temperatures:
        for _ in range(hold):
            for replica in range(replicas):
                own_fields, own_levels, k = fields[replica], levels[replica], chosen[replica]
                if k >= 0:
                    energies[replica] += own_fields[k] if own_levels[k] else -own_fields[k]
                    _move(weights, own_fields, own_levels, k, own_levels[k] > 0)
                    flips += 1
                    if energies[replica] < lowest:
                        lowest, best[:] = energies[replica], own_levels

                threshold = _threshold(state, temperature) or -np.int64(not state & _TIE_MASK)
                state, k = _next(state), k + 1
                while k < size and own_fields[k] * (2 * own_levels[k] - 1) > threshold:
                    k += 1
                chosen[replica] = k if k < size else -1
    return flips


@_compiled
def _in_step(weights: np.ndarray, fields: np.ndarray, levels: np.ndarray, limit: int) -> tuple[int, int, int]:
    """Synchronous rounds. Returns flips, rounds and the outcome."""
    flips, rounds, previous = 0, 0, np.zeros(len(levels), np.bool_)
    while True:
        wanted = fields * (2 * levels - 1) < 0
        if not wanted.any():
            return flips, rounds, Outcome.CONVERGED.value
        if (wanted == previous).all():
            return flips, rounds, Outcome.TWO_CYCLE.value
        if rounds == limit:
            return flips, rounds, Outcome.LIMIT.value
        for neuron in np.flatnonzero(wanted):
            _move(weights, fields, levels, neuron, levels[neuron] > 0)
        flips, rounds, previous = flips + wanted.sum(), rounds + 1, wanted


def _rungs(design: HopfieldDesign) -> np.ndarray:
    return design.rungs if design.rungs.size else np.zeros(1, np.int64)


def run(design: HopfieldDesign, codes: np.ndarray) -> Runs:
    """One run per row of feature codes. Levels above the top saturate, and `hold` is kept within 1..2**24 - 1."""
    codes = np.asarray(codes)
    if codes.ndim != 2 or codes.shape[1] != design.features.count or codes.dtype.kind not in "iu":
        raise InputError(f"expected rows of {design.features.count} integer codes, not {codes.dtype}{codes.shape}")
    # Narrow fields let the row additions use wide vector instructions.
    narrow = next(kind for kind in (np.int16, np.int32, np.int64) if np.iinfo(kind).bits > design.field_format.bits)
    weights = design.weights.astype(narrow)
    states = np.tile(design.start, (len(codes), 1)) if design.stochastic else np.clip(codes, 0, design.top)
    states = states.astype(np.int64)
    counts = np.zeros((5, len(codes)), np.int64)
    for index, (levels, fields) in enumerate(zip(states, _fields(design, states).astype(narrow), strict=True)):
        if design.stochastic:
            seed, hold = codes[index].tolist()
            counts[:, index] = _stochastic(design, weights, fields, levels, seed, min(max(hold, 1), 2**HOLD_BITS - 1))
            continue
        # The input is reached a level at a time, and a round with nothing to flip still makes one pass.
        rows = sum(int(np.count_nonzero((levels > level) != design.start)) or 1 for level in range(design.top))
        if design.mode is Mode.SYNC:
            flips, rounds, outcome = _in_step(weights, fields, levels, design.limit)
            counts[:, index] = outcome, flips, 0, rows + flips, rounds + 1
        else:
            flips, sweeps, converged = _descend(
                weights, fields, levels, _rungs(design), design.limit, np.zeros(0, np.int64)
            )
            counts[:, index] = (
                Outcome.CONVERGED if converged else Outcome.LIMIT,
                flips,
                flips + sweeps,
                rows,
                design.top,
            )
    return Runs(states, counts[0], energy(design, states), *counts[1:])


def _stochastic(
    design: HopfieldDesign, weights: np.ndarray, fields: np.ndarray, levels: np.ndarray, seed: int, hold: int
) -> tuple[int, ...]:
    length = len(design.temperatures) * hold
    if design.mode is Mode.ANNEAL:
        return (
            Outcome.LIMIT,
            _anneal(weights, fields, levels, design.temperatures, design.replicas, seed, hold),
            length,
            0,
            0,
        )
    flips = _sample(weights, fields, levels, design.temperatures, design.coin_taps, seed, hold)
    return Outcome.LIMIT, flips, length + flips, 0, 0


def trajectory(design: HopfieldDesign, state: np.ndarray) -> np.ndarray:
    """`state`, and the state after each move of an asynchronous run from it."""
    moves, levels = np.zeros(design.limit * design.size, np.int64), state.astype(np.int64)
    flips, _, _ = _descend(
        design.weights, design.bias + levels @ design.weights, levels, _rungs(design), design.limit, moves
    )
    changes = np.zeros((flips + 1, design.size), np.int64)
    changes[np.arange(1, flips + 1), np.maximum(moves, ~moves)[:flips]] = np.where(moves[:flips] < 0, -1, 1)
    return state + changes.cumsum(axis=0)
