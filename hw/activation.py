"""From a sum to a neuron's output: round, saturate, look up."""

import itertools
from dataclasses import dataclass
from typing import Any

from amaranth import Const, Module, Mux, Shape, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..golden.design import Table, Transfer
from ..golden.formats import Format, Rounding
from ..golden.functions import Function
from ..golden.tables import fit_activation
from .pipeline import delay, flow, multiply_in_logic, register, shape_of, signed_shape, tree_latency
from .target import PORTABLE, Target


def rounding_offset(shift: int, rounding: Rounding) -> int:
    """What to add before a shift so that dropping the low bits rounds."""
    return 1 << (shift - 1) if shift > 0 and rounding is not Rounding.FLOOR else 0


@dataclass(frozen=True)
class Shifter:
    """An arithmetic shift right by `least + amount`, where `amount` is at most `most - least`."""

    least: int
    most: int

    @property
    def amount_bits(self) -> int:
        return (self.most - self.least).bit_length()

    @property
    def latency(self) -> int:
        return (self.amount_bits + 1) // 2

    def build(self, m: Module, value: Value, amount: Value, to_even: Value | None = None) -> Value:
        """With `to_even` high, `value` holds the rounding offset, and an exact tie lands on the even code."""
        dropped = value[: max(self.least, 0)].any()
        value = value.shift_right(self.least)
        for _ in range(self.latency):
            step = 1 << (self.amount_bits - len(amount))
            for place, bit in enumerate(amount[:2]):
                dropped |= bit & value[: step << place].any()
                value = Mux(bit, value.shift_right(step << place), value)
            value, amount = register(m, value, "shifted"), register(m, amount[2:], "amount")
            if to_even is not None:
                dropped, to_even = register(m, dropped, "dropped"), register(m, to_even, "to_even")
        return value if to_even is None else value ^ (value[0] & to_even & ~dropped)


def saturate(value: Value, shape: Shape) -> Value:
    """`value` limited to the range of `shape`, by looking only at the bits that would be lost."""
    value = value if value.shape().signed else (value | Const(0, len(value) + 1)).as_signed()
    kept, negative = shape.width - shape.signed, value[-1]
    over = ~negative & value[kept:].any()
    under = negative & ~value[kept:].all() if shape.signed else negative
    return Mux(over, (1 << kept) - 1, Mux(under, -(1 << kept) if shape.signed else 0, value))


@dataclass(frozen=True)
class TransferLogic:
    """The clamp and the table of a `Transfer`. `clamps` is False where the input is proved in range."""

    transfer: Transfer
    target: Target
    clamps: bool = True

    @property
    def _enclosing(self) -> Format:
        return Format.holding(self.transfer.low, self.transfer.high)

    @property
    def _compares(self) -> bool:
        return (self._enclosing.low, self._enclosing.high) != (self.transfer.low, self.transfer.high)

    @property
    def latency(self) -> int:
        latency, table = self.clamps * (1 + self._compares), self.transfer.table
        if table is None:
            return latency
        latency += self.target.read_latency(1 << self._enclosing.bits - table.segment_bits)
        return latency + (tree_latency(table.segment_bits) + 1 if table.segment_bits else 0)

    def build(self, m: Module, value: Value, name: str) -> Value:
        low, high, shape = self.transfer.low, self.transfer.high, shape_of(self._enclosing)
        if self.clamps:
            value = register(m, saturate(value, shape), "saturated", shape)
            if self._compares:
                value = register(m, Mux(value < low, low, Mux(value > high, high, value)), "clamped", shape)
        else:
            value = (value | Const(0, shape))[: shape.width]
            value = value.as_signed() if shape.signed else value
        return value if self.transfer.table is None else self._look_up(m, self.transfer.table, value, name)

    def _look_up(self, m: Module, table: Table, code: Value, name: str) -> Value:
        knots, fine = [int(knot) for knot in table.knots], table.segment_bits
        slopes = [b - a for a, b in itertools.pairwise(knots)] if fine else [0] * len(knots)
        fields = {"start": Shape.cast(range(min(knots), max(knots) + 1))}
        layout = data.StructLayout(fields | ({"slope": signed_shape(slopes)} if fine else {}))
        # The ROM is in two's-complement order, so a code's top bits are its address as they stand.
        words = [0] * (1 << len(code) - fine)
        for index, (start, slope) in enumerate(zip(knots, slopes, strict=False), table.first_segment):
            words[index % len(words)] = (start % (1 << fields["start"].width) | slope << fields["start"].width) % (
                1 << layout.size
            )
        entry = self.target.rom(m, name, layout, words, code[fine:])
        value = entry.start
        if fine:
            along = delay(m, code[:fine], self.target.read_latency(len(words)), "along")
            rise = multiply_in_logic(m, entry.slope, along).shift_right(fine)
            value = register(m, delay(m, value, tree_latency(fine), "start") + rise, "between", value.shape())
        return value.shift_right(table.guard_bits)


def finish_sum(m: Module, total: Value, bias: int, shift: int, logic: TransferLogic, name: str = "table") -> Value:
    """Adds a constant bias, then applies a constant shift and `logic`, in `logic.latency + 1` clocks."""
    rounding = logic.transfer.rounding
    biased = register(m, total + (bias + rounding_offset(shift, rounding)), "biased")
    to_even = Const(1) if rounding is Rounding.HALF_EVEN and shift > 0 else None
    return logic.build(m, Shifter(shift, shift).build(m, biased, Const(0, 0), to_even), name)


class Activation(wiring.Component):
    """An activation function between two fixed-point formats, right to within one output step.

    Ports: `i` and `o`, streams of one code that cannot be stalled; `Stallable` adds `ready`.
    Latency: `latency`; 2 for a clamp, 3 or 4 for a table, about 8 with interpolation.
    Throughput: one value a clock.
    The golden result is `arithmetic.activate(unit.transfer, codes, unit.shift)`.
    """

    def __init__(
        self,
        function: Function | str,
        input_format: Format,
        output_format: Format,
        rounding: Rounding = Rounding.HALF_UP,
        target: Target = PORTABLE,
    ) -> None:
        self.transfer, self.shift = fit_activation(function, input_format, output_format, rounding)
        self._logic = TransferLogic(self.transfer, target)
        self.latency = self._logic.latency + 1
        super().__init__({"i": In(flow(shape_of(input_format))), "o": Out(flow(shape_of(output_format)))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.d.comb += [
            self.o.payload.eq(finish_sum(m, self.i.payload, 0, self.shift, self._logic)),
            self.o.valid.eq(delay(m, self.i.valid, self.latency, "valid", reset=True)),
        ]
        return m
