"""Turns a set of neurons into one flip after another."""

import math
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import every, register
from .layout import Layout


def _later_bits(bits: Value) -> Value:
    """`bits` without the lowest one that is set."""
    return Cat(bit & bits[:k].any() for k, bit in enumerate(bits))


class Burst(wiring.Component):
    """Names the set bits of `mask`, lowest first, and spends no clock on the others.

    Ports: `load` takes `mask`, and `cancel` a clock later takes that back. Each `valid` clock gives a
    neuron's `fold` and `lane`, and `down` if its bit of `goal` is 0. An empty mask gives one entry
    without `flip`. `last` marks the final entry.
    Latency: 3 from `load`. Throughput: an entry every `layout.folds` clocks.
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
        pop = Signal()
        first = Signal()
        # Two levels, each of about the square root: synthesis turns one long priority chain into a ripple.
        size = layout.design.size
        width = math.isqrt(size - 1) + 1
        occupied = Signal(-(-size // width), reset_less=True)
        current = occupied ^ _later_bits(occupied)
        chosen = Signal(size, reset_less=True)
        for index, start in enumerate(range(0, size, width)):
            given = self.mask[start : start + width]
            pending = Signal(len(given), name=f"pending{index}", reset_less=True)
            rest = _later_bits(pending)
            with m.If(self.load):
                m.d.sync += [pending.eq(given), occupied[index].eq(given.any())]
            with m.Elif(pop & current[index]):
                m.d.sync += [pending.eq(rest), occupied[index].eq(rest.any())]
            m.d.sync += chosen[start : start + width].eq(Mux(current[index], pending ^ rest, 0))
        popped = register(m, pop & ~self.cancel, "popped", reset=True)
        opens, more = register(m, first, "opens"), occupied.any()
        had = register(m, more, "had")
        if layout.folds == 1:  # one pop too many is made, and comes out empty
            again = pop & ~self.cancel & (first | more)
        else:
            waiting = Signal()
            continues = (popped & more) | waiting
            again = continues & every(m, "gap", layout.folds - 1, continues)
            m.d.sync += waiting.eq(continues & ~again)
        m.d.sync += [
            pop.eq(self.load | again),
            first.eq(self.load),
            self.valid.eq(popped & (opens | had)),
            self.flip.eq(had),
            self.down.eq((chosen & ~self.goal).any()),
            self.last.eq(~more),
        ]
        for port, place in ((self.fold, lambda k: k // layout.lanes), (self.lane, lambda k: k % layout.lanes)):
            masks = [sum((place(k) >> bit & 1) << k for k in range(len(chosen))) for bit in range(len(port))]
            m.d.sync += port.eq(Cat((chosen & Const(mask, len(chosen))).any() for mask in masks))
        return m
