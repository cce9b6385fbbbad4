"""Turns a set of neurons into one flip after another."""

import operator
from functools import reduce
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import delay, register
from .layout import Layout


def _lowest_bit(m: Module, bits: Value) -> Signal:
    """By shifts, since `bits & -bits` would take a carry chain."""
    above = bits.shift_left(1)[: len(bits)]
    for step in range((len(bits) - 1).bit_length()):
        spread = Signal(len(bits), name="above")
        m.d.comb += spread.eq(above | above.shift_left(1 << step))
        above = spread
    lowest = Signal(len(bits), name="lowest")
    m.d.comb += lowest.eq(bits & ~above)
    return lowest


class Burst(wiring.Component):
    """Names the set bits of `mask`, lowest first, and spends no clock on the others.

    Ports: `load` takes `mask`, and `cancel` a clock later takes that back. Each `valid` clock gives a
    neuron's `fold` and `lane`, and `down` if its bit of `goal`, from a clock after `load`, is 0. An empty
    mask gives one entry without `flip`. `last` marks the final entry.
    Latency: `layout.burst_latency` from `load`. Throughput: an entry every `layout.folds` clocks.
    """

    def __init__(self, layout: Layout) -> None:
        self._layout, size = layout, layout.design.size
        super().__init__(
            {
                **{"load": In(1), "cancel": In(1), "mask": In(size), "goal": In(size)},
                **{name: Out(1) for name in ("valid", "flip", "down", "last")},
                **{"fold": Out(range(layout.folds)), "lane": Out(range(layout.lanes))},
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, layout = Module(), self._layout
        size, folded = layout.design.size, layout.folds > 1
        # Two levels, each of about the square root: synthesis turns one long priority chain into a ripple.
        width = 1 << (size - 1).bit_length() // 2
        occupied = Signal(-(-size // width), reset_less=True)
        opening, active, more = register(m, self.load, "opening", reset=True), Signal(), occupied.any()
        due, turns = self._pace(m), _lowest_bit(m, occupied)
        if folded:  # there is time for a register between the two levels
            turns = register(m, Mux(due & (opening | active), turns, 0), "turns", reset=True)
        entries = [
            self._group(m, range(size)[k * width : (k + 1) * width], turn, occupied[k]) for k, turn in enumerate(turns)
        ]
        issues = due & ~self.cancel & (opening | (active & more))
        with m.If(due):
            m.d.sync += active.eq(issues)
        entry = Cat(reduce(operator.or_, entries), delay(m, more, 1 + folded, "had"), ~more)
        m.d.comb += [
            self.valid.eq(delay(m, issues, layout.burst_latency - 1, "issued", reset=True)),
            Cat(self.down, self.fold, self.lane, self.flip, self.last).eq(
                delay(m, entry, layout.burst_latency - 2 - folded, "entry")
            ),
        ]
        return m

    def _pace(self, m: Module) -> Any:
        """High a clock after `load`, and every `folds` clocks from then on."""
        if self._layout.folds == 1:
            return 1
        gap = Signal(range(self._layout.folds))
        restarts = self.load | (gap == self._layout.folds - 1)
        m.d.sync += gap.eq(Mux(restarts, 0, gap + 1))
        return register(m, restarts, "due", reset=True)

    def _group(self, m: Module, neurons: range, turn: Value, occupied: Value) -> Value:
        """A clock after its `turn`: the `down`, `fold` and `lane` of the group's first neuron; otherwise 0."""
        part, lanes = slice(neurons.start, neurons.stop), self._layout.lanes
        pending = Signal(len(neurons), name=f"pending{neurons.start}", reset_less=True)
        first = _lowest_bit(m, pending)
        with m.If(self.load):
            m.d.sync += [pending.eq(self.mask[part]), occupied.eq(self.mask[part].any())]
        with m.Elif(turn):
            m.d.sync += [pending.eq(pending ^ first), occupied.eq((pending ^ first).any())]
        places = [k // lanes | k % lanes << len(self.fold) for k in neurons]
        bits = [(first & ~self.goal[part]).any()]
        for bit in range(len(self.fold) + len(self.lane)):
            having = sum((place >> bit & 1) << k for k, place in enumerate(places))
            bits.append(Const(1) if having.bit_count() == len(neurons) else (first & having).any())
        return register(m, Mux(turn, Cat(bits), 0), "chosen")
