"""Hebb's rule on the engine's own weights.

A pattern is stored in two bursts over every neuron. In the first, each row of weights is changed as it passes.
The second adds up the new rows from zero, which gives the biases that balance them.
"""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Value, signed
from amaranth.lib import data

from ...golden.hopfield.design import HopfieldDesign
from ..activation import saturate
from ..pipeline import register
from .layout import Layout


def lesson_layout(design: HopfieldDesign) -> data.StructLayout:
    """With `blank`, fields start from zero and the bit of them that `planes` marks is captured.

    `stores` and `sums` are the two bursts that store `pattern`.
    """
    return data.StructLayout({"blank": 1, "stores": 1, "sums": 1, "planes": design.hebb_bits, "pattern": design.size})


def write_back(
    m: Module,
    layout: Layout,
    lesson: Any,
    writes: Any,
    row: Any,
    hits: list[Value],
    neurons: list[Any],
    words: list[Any],
    valid: Value,
    address: Value,
) -> None:
    """`row` comes with `words[0]`, `hits` with `words[1]`, and `neurons`, `valid` and `address` with `words[2]`."""
    design, learnt = layout.design, []
    for lane, hit in enumerate(hits):
        high = lesson.pattern[lane :: layout.lanes].bit_select(words[0].fold, 1)
        agrees = register(m, high ^ words[0].token.down, "agrees")
        # The row has come through the multiplexers that join its blocks, so it is added to a clock later.
        moved = register(m, row[lane].shift_right(1), "old") + Mux(agrees, design.hebb_step, -design.hebb_step)
        half = register(m, Mux(hit, 0, saturate(moved, signed(design.hebb_bits))), "learnt", design.hebb_bits)
        learnt.append(Cat(Const(0, 1), half))
    weights, fields = writes["weights"], writes["fields"]
    m.d.comb += [
        *(weights.en.eq(valid & lesson.stores), weights.addr.eq(address), weights.data.eq(Cat(learnt))),
        *(fields.en.eq(valid & lesson.sums & words[2].token.last), fields.addr.eq(words[2].fold)),
        fields.data.eq(Cat(Cat(neuron.field[1:], neuron.field[-1]) for neuron in neurons)),
    ]
