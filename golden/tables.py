"""Turns real functions into integer tables that are right to within one output step."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from .design import Softmax, Table, Transfer
from .errors import InputError
from .formats import Format, Rounding
from .functions import Function

_PLAIN_CODES = 1024  # up to here a plain table is smaller than an interpolator
SEGMENT_INDEX_BITS = 8  # 256 segments fill the smallest block RAM, and keep the multiplier narrow
_GUARD_BITS = 2
_MAX_KNOTS = 1 << 17
# Rounding the output costs half a step, and the knots and the product up to 3/8 more between them.
_MAX_CHORD_ERROR = 0.2


def tabulate(curve: Callable[[np.ndarray], np.ndarray], low: int, high: int, unit: float = 1) -> Table:
    """A table for codes `low..high`; `curve` maps a code to the ideal, unrounded output code.

    Interpolation strays by a small part of `unit` codes.
    """
    span = high - low + 1
    segment_bits = 0 if span <= _PLAIN_CODES else (span - 1).bit_length() - SEGMENT_INDEX_BITS
    while segment_bits:
        first, last = low >> segment_bits, high >> segment_bits
        places = np.arange(first, last + 2, dtype=np.float64) * (1 << segment_bits)
        ideal = curve(places)
        between = np.linspace(0, 1, min(1 << segment_bits, 16) + 1)[1:-1, None]
        chords = ideal[:-1] + between * np.diff(ideal)
        if np.abs(curve(places[:-1] + between * (1 << segment_bits)) - chords).max() <= _MAX_CHORD_ERROR * unit:
            # The half added here makes the final truncation round to nearest.
            knots = np.rint(ideal * (1 << _GUARD_BITS)).astype(np.int64) + (1 << _GUARD_BITS) // 2
            return Table(knots, first, segment_bits, _GUARD_BITS)
        segment_bits -= 1
        if span >> segment_bits > _MAX_KNOTS:
            raise InputError(f"this activation needs a table of over {_MAX_KNOTS} entries; use fewer bits")
    return Table(np.rint(curve(np.arange(low, high + 1, dtype=np.float64))).astype(np.int64), low)


def threshold(levels: tuple[int, ...]) -> Transfer:
    """Maps negative, zero and positive sums to three output codes."""
    codes = levels[:2] if levels[1] == levels[2] else levels
    table = None if codes == (-1, 0, 1) else Table(np.array(codes, np.int64), -1)
    return Transfer(-1, len(codes) - 2, table, Rounding.FLOOR)


def fit_activation(
    function: Function | str, source: Format, result: Format, rounding: Rounding = Rounding.HALF_UP
) -> tuple[Transfer, int]:
    """The transfer, and the shift before it, that apply `function` between two binary-point formats."""
    function = Function.of(function)

    def code(values: np.ndarray) -> np.ndarray:
        return np.clip(values / result.step, result.low, result.high)

    if function.limits:
        low, high = np.rint(code(np.array(function.limits)))
        return Transfer(int(low), int(high), rounding=rounding), source.fraction - result.fraction
    if function.levels:
        return threshold(tuple(int(level) for level in np.rint(code(np.array(function.levels))))), 0
    # Input bits this far below the output's step cannot move it by more than a tenth of that step.
    shift = max(source.fraction - result.fraction - 4, 0)
    step = source.step * (1 << shift)
    low, high = _moving_part(lambda c: code(function(c * step)), source.low >> shift, -(-source.high >> shift))
    return Transfer(low, high, tabulate(lambda c: code(function(c * step)), low, high), rounding), shift


def _moving_part(curve: Callable[[np.ndarray], np.ndarray], low: int, high: int) -> tuple[int, int]:
    """Narrows `low..high` past the flat ends, to powers of two because those are cheap to clamp to."""

    def flat(inner: int, outer: int) -> bool:
        return bool(np.ptp(curve(np.linspace(inner, outer, 257))) < 0.1)

    reach = [1 << bits for bits in range(64)]
    return (
        next((-r for r in reach if -r > low and flat(-r, low)), low),
        next((r - 1 for r in reach if r - 1 < high and flat(r - 1, high)), high),
    )


def _power_bits(bits: int, count: int) -> int:
    """Rounding errors of the `count` powers add up in their sum, so they carry extra bits."""
    return bits + 2 + math.ceil(math.log2(count) / 2)


def softmax_score_step(bits: int, count: int) -> float:
    """The score step at which `2**bits` codes just span the distances that still have a share."""
    return (_power_bits(bits, count) + 1) * math.log(2) / ((1 << max(bits, 8)) - 2)


def fit_softmax(score_step: float, bits: int, count: int) -> Softmax:
    """A softmax over `count` scores that are `score_step` apart, giving `bits`-wide probabilities."""
    if bits < 2:
        raise InputError(f"probabilities need at least 2 bits, not {bits}")
    full = (1 << _power_bits(bits, count)) - 1
    reach = Format.holding(0, math.ceil(math.log(2 * full) / score_step)).high
    table = tabulate(lambda behind: full * np.exp(-score_step * behind), 0, reach, unit=2 * full / 2**bits)
    table = replace(table, knots=np.append(table.knots[:-1], 0))  # far behind must mean no share at all
    return Softmax(Transfer(0, reach, table, Rounding.FLOOR), bits)
