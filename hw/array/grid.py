"""The multipliers, adder trees and accumulators."""

from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import delay, register, sum_tree, tree_latency
from .plan import Backend
from .schedule import Geometry


class Grid(wiring.Component):
    """`rows` dot products over shared operands. There is no handshake, only first and last flags.

    Ports: `operands` (one per column), `weights` (one per lane, row by row), and `first` and `last`,
    which frame a pass. `sums` gives `drain` rows a clock, starting with row 0.
    Latency: from `last` to the first sums, the multiplier's + log2(columns) + 1, and 1 more if the
    rows take several clocks to drain. Throughput: `rows * columns` products a clock.
    """

    def __init__(self, geometry: Geometry, backend: Backend) -> None:
        operand_bits, weight_bits, sum_bits = (
            backend.design.operand_bits,
            backend.design.weight_bits,
            backend.sum_bits,
        )
        self._geometry, self._sum_bits, self._backend = geometry, sum_bits, backend
        self._lag = backend.multiply_latency + tree_latency(geometry.columns)
        super().__init__(
            {
                "operands": In(data.ArrayLayout(signed(operand_bits), geometry.columns)),
                "weights": In(data.ArrayLayout(signed(weight_bits), geometry.lanes)),
                "first": In(1),
                "last": In(1),
                "sums": Out(data.ArrayLayout(signed(sum_bits), geometry.drain)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, geometry, columns = Module(), self._geometry, self._geometry.columns
        pairs = [(self.operands[lane % columns], self.weights[lane]) for lane in range(geometry.lanes)]
        if self._backend.design.signs_only:
            products = [register(m, Mux(w[0], Mux(w[-1], ~x, x), 0), "product", x.shape()) for x, w in pairs]
        else:
            products = self._backend.target.multiply(m, pairs)
        first = delay(m, self.first, self._lag, "first")
        totals = []
        for row in range(geometry.rows):
            part = sum_tree(m, products[row * columns : (row + 1) * columns], self._sum_bits)
            totals.append(total := Signal(signed(self._sum_bits), name=f"total{row}", reset_less=True))
            m.d.sync += total.eq(Mux(first, part, total + part))
        if geometry.drain_cycles > 1:
            complete = delay(m, self.last, self._lag + 1, "complete")
            held = [Signal.like(total, name=f"held{row}") for row, total in enumerate(totals)]
            for row, total in enumerate(totals):
                behind = held[row + geometry.drain] if row + geometry.drain < geometry.rows else total
                m.d.sync += held[row].eq(Mux(complete, total, behind))
            totals = held
        m.d.comb += [lane.eq(total) for lane, total in zip(self.sums, totals, strict=False)]
        return m
