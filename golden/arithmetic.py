"""The golden model's exact integer arithmetic. Hardware must not import this."""

import numpy as np
from numpy.typing import ArrayLike

from .design import Softmax, Table, Transfer
from .errors import InputError
from .formats import Format, Rounding


def shift_round(codes: np.ndarray, shift: ArrayLike, rounding: Rounding) -> np.ndarray:
    """`codes / 2**shift`, rounded. A negative shift is exact."""
    shift = np.asarray(shift, codes.dtype)
    right = np.maximum(shift, 0)
    if np.count_nonzero(left := right - shift):
        codes = codes << left
    if rounding is Rounding.FLOOR:
        return codes >> right
    half = (1 << right) >> 1
    if rounding is Rounding.HALF_EVEN:
        # One less than half carries only past a tie, unless the kept part is odd.
        half = np.where(right > 0, half - 1 + ((codes >> right) & 1), 0)
    return (codes + half) >> right


def saturate(codes: np.ndarray, fmt: Format) -> np.ndarray:
    return np.clip(codes, fmt.low, fmt.high)


def to_codes(values: ArrayLike, fmt: Format, rounding: Rounding = Rounding.HALF_EVEN) -> np.ndarray:
    """Real values as saturated codes of `fmt`."""
    if fmt.bits > 52:
        raise InputError(f"floats cannot be rounded exactly to {fmt.bits} bits; use 52 or fewer")
    scaled = np.clip(np.ldexp(np.asarray(values, np.float64), fmt.fraction), fmt.low, fmt.high)
    if np.isnan(scaled).any():
        raise InputError("NaN has no fixed-point code")
    whole = np.rint(scaled) if rounding is Rounding.HALF_EVEN else np.floor(scaled)
    if rounding is Rounding.HALF_UP:
        whole += scaled - whole >= 0.5
    return whole.astype(np.int64)


def look_up(table: Table, codes: np.ndarray) -> np.ndarray:
    segment = (codes >> table.segment_bits) - table.first_segment
    start = table.knots[segment]
    if table.segment_bits:
        along = codes & ((1 << table.segment_bits) - 1)
        start = start + (((table.knots[segment + 1] - start) * along) >> table.segment_bits)
    return start >> table.guard_bits


def clamp_and_look_up(transfer: Transfer, rounded: np.ndarray) -> np.ndarray:
    codes = np.clip(rounded, transfer.low, transfer.high)
    return codes if transfer.table is None else look_up(transfer.table, codes)


def activate(transfer: Transfer, sums: np.ndarray, shift: ArrayLike) -> np.ndarray:
    """Round, saturate and look up: everything between a neuron's sum and its output."""
    return clamp_and_look_up(transfer, shift_round(sums, shift, transfer.rounding))


def softmax(unit: Softmax, scores: np.ndarray) -> np.ndarray:
    """Probabilities in units of `1 / (2**bits - 1)`, with the same winner as the scores."""
    behind = scores.max(axis=-1, keepdims=True) - scores
    powers = clamp_and_look_up(unit.exponential, behind).astype(np.int64)
    shares = (powers << unit.bits) // (powers.sum(axis=-1, keepdims=True) + 1)
    # A share of one half or more already stands alone; a smaller one could have rounded into a tie.
    return shares + ((behind == 0) & (shares < 1 << (unit.bits - 1)))
