"""Adds shifted values in the order that needs the narrowest carry chains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from amaranth import Cat, Const, Mux, Shape, Value

from ...golden.formats import Format
from ..pipeline import opaque
from .timeline import Timed, Timeline, adder_delay


@dataclass(frozen=True, eq=False)
class Addend:
    """`sign * 2**shift * timed.value`, where the value is `factors @ operands`, and lies in `low..high`."""

    timed: Timed
    factors: np.ndarray
    low: int
    high: int
    shift: int = 0
    sign: int = 1

    def times(self, shift: int, sign: int) -> "Addend":
        return replace(self, shift=self.shift + shift, sign=self.sign * sign)


def _carry_chain(a: Value, b: Value, subtract: bool, bits: int) -> Value:
    """The low `bits` of `a` plus or minus `b`. Chains come in pairs of bits, so an odd last bit is one LUT."""
    total = a - b if subtract else a + b
    if bits % 2 == 0 or bits < 3:
        return (total | Const(0, bits))[:bits]
    (a_under, a_top), (b_under, b_top) = ((value | Const(0, bits))[bits - 2 : bits] for value in (a, b))
    total = (total | Const(0, bits))[: bits - 1]
    carry = Mux(a_under ^ b_under ^ subtract, total[-1] ^ (not subtract), b_under)
    return Cat(total, a_top ^ b_top ^ carry[0])


def _shifted_sum(low: Value, high: Value, gap: int, subtract: bool, swapped: bool, bits: int) -> Value:
    """`low` plus or minus `high << gap`, whose bits below the gap need no logic; if `swapped`, `high` minus `low`."""
    if swapped:
        return _carry_chain(high.shift_left(gap), low, True, bits)
    low = low if len(low) > gap else (low | Const(0, Shape(gap + 1, low.shape().signed)))
    return Cat(low[:gap], _carry_chain(low.shift_right(gap), high, subtract, bits))


class Adders:
    """Builds the sums of one layer. Each is as wide as its range over every possible input, and no wider."""

    def __init__(self, timeline: Timeline, operands: Sequence[Timed], formats: Sequence[Format]) -> None:
        self._timeline = timeline
        # The last operand is the constant 1.
        self._ends = np.array([(fmt.low, fmt.high) for fmt in formats] + [(1, 1)], object).T
        self._units = np.eye(len(formats) + 1, dtype=np.int64)
        self.operands = [self.addend(timed, unit) for timed, unit in zip(operands, self._units, strict=False)]
        self.chain_bits = self.count = 0

    def addend(self, timed: Timed, factors: np.ndarray) -> Addend:
        used = np.flatnonzero(factors)
        ends = self._ends[:, used] * factors[used].astype(object)
        return Addend(timed, factors, int(ends.min(axis=0).sum()), int(ends.max(axis=0).sum()))

    def constant(self, value: int) -> Addend:
        shift = max((value & -value).bit_length() - 1, 0)
        return self.addend(Timed(Const(value >> shift)), self._units[-1] * (value >> shift)).times(shift, 1)

    def add(self, one: Addend, other: Addend, positive: bool = False) -> Addend:
        """If `positive` and the signs differ, the result's sign is positive, at the cost of a longer chain."""
        low, high = sorted((one, other), key=lambda addend: (addend.shift, -addend.sign))
        gap, subtract = high.shift - low.shift, low.sign != high.sign
        swapped = positive and subtract and low.sign < 0
        sign = 1 if swapped else low.sign
        total = self.addend(low.timed, sign * (low.sign * low.factors + high.sign * (high.factors << gap)))
        fmt = Format.holding(total.low, total.high)
        bits = max(fmt.bits - gap * (not swapped), 0)
        self.chain_bits, self.count = self.chain_bits + bits, self.count + 1
        stage, _ = self._timeline.place((low.timed, high.timed), adder_delay(bits))

        def chain(*values: Value) -> Value:
            # Yosys would merge a chain of adders into one `$macc`, built from LUTs.
            first, second = (
                opaque(v) if a.timed.stage == stage else v for v, a in zip(values, (low, high), strict=True)
            )
            return _shifted_sum(first, second, gap, subtract, swapped, bits)

        timed = self._timeline.logic(chain, (low.timed, high.timed), adder_delay(bits), Shape(fmt.bits, fmt.signed))
        return replace(total, timed=timed, shift=low.shift, sign=sign)

    def total(self, addends: Sequence[Addend], positive: bool = False) -> Addend:
        """Pairs off whatever is ready first, narrowest result first, until one is left."""
        waiting = list(addends) or [self.constant(0)]
        while len(waiting) > 1:
            waiting.sort(key=self._ready)
            count = sum(self._ready(addend) <= self._ready(waiting[1]) for addend in waiting)
            ready, waiting = waiting[:count], waiting[count:]
            spare_positives = sum(addend.sign > 0 for addend in (*ready, *waiting)) - 1
            for pair in _pairs(ready):
                if len(pair) == 1:
                    waiting += pair
                    continue
                waiting.append(self.add(pair[0], pair[1], positive and not spare_positives))
                spare_positives -= sum(addend.sign > 0 for addend in pair) - (waiting[-1].sign > 0)
        return waiting[0]

    def exact(self, addends: Sequence[Addend], bias: int) -> Addend:
        """The sum with `bias`, with a positive sign."""
        total = self.total(addends, positive=not bias)
        if bias or total.sign < 0:
            return self.add(total, self.constant(bias) if bias else self.constant(0).times(total.shift, 1), True)
        return total

    def _ready(self, addend: Addend) -> tuple[int, int]:
        """A stage, and the adders that come before the next one in it."""
        stage, settles = self._timeline.place([addend.timed], adder_delay(12))
        return stage, round(settles / adder_delay(12))


def _pairs(addends: list[Addend]) -> list[list[Addend]]:
    shifts = np.array([addend.shift for addend in addends], float)
    spans = np.array([max(addend.high - addend.low, 1) for addend in addends], float) * np.exp2(shifts)
    tops = np.log2(spans[:, None] + spans)
    # The chain starts at the higher shift, but later adders pay from the lower. The weights are tuned by LUT count.
    starts = 0.75 * np.minimum(shifts[:, None], shifts) + 0.25 * np.maximum(shifts[:, None], shifts)
    costs = 1.5 * tops + 0.5 * np.ceil(tops + 1e-9) - starts
    firsts, seconds = np.triu_indices(len(addends), 1)
    free, pairs = set(range(len(addends))), []
    order = np.argsort(costs[firsts, seconds], kind="stable")
    for first, second in zip(firsts[order].tolist(), seconds[order].tolist(), strict=True):
        if first in free and second in free:
            free -= {first, second}
            pairs.append([addends[first], addends[second]])
    return pairs + [[addends[place]] for place in free]
