# amaranth: UnusedElaboratable=no
"""The unrolled pipeline behind its streams."""

from typing import Any

from amaranth import EnableInserter, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.delays import fed_back
from ...golden.design import Design
from ...golden.errors import InputError
from ...golden.ports import Port
from ..pipeline import delay, packet, register, shape_of
from ..target import PORTABLE, Target
from .layers import Layers
from .timeline import LOGIC, Timed, Timeline

DEFAULT_CLOCK_MHZ = 100.0
_CLAMP_IN_A_LUT = 3  # high bits that a LUT4 can read beside the bit that it clamps


class Unrolled(wiring.Component):
    """Every weight of `design` as shifts and adds, with registers placed for `clock_mhz`.

    Up to `dsps` of the dearest products are written as multiplications, for the synthesiser to map.

    Ports: `i` and `o`, streams with a whole sample in `data`, and `last`. A packet's later beats are
    dropped. Without `stalls`, neither has `ready`, which saves a LUT and a flip-flop per output bit.
    Latency: `latency`. Throughput: a sample a clock.
    """

    interval = 1

    def __init__(
        self,
        design: Design,
        clock_mhz: float = DEFAULT_CLOCK_MHZ,
        target: Target = PORTABLE,
        dsps: int = 0,
        stalls: bool = True,
    ) -> None:
        if fed_back(design.layers) or design.loadable_bits:
            raise InputError("an unrolled core has neither feedback nor weights to load; use --arch folded")
        self.input, self.output = (Port(side.count, side.count, side.format) for side in (design.input, design.output))
        i, o = (
            stream.Signature(packet(shape_of(port.format), port.count), always_ready=not stalls)
            for port in (self.input, self.output)
        )
        super().__init__({"i": In(i), "o": Out(o)})
        self._stalls, self._timeline = stalls, Timeline(clock_mhz, target.slowdown)
        self._front, self._starts = Module(), Signal(name="starts")
        # Saturating a lane this much wider than its code is too slow to share a clock with adders.
        spare = self.input.lane_bits - self.input.format.bits + self.input.format.signed
        settles = self._timeline.budget if spare > _CLAMP_IN_A_LUT else 2 * LOGIC
        inputs = [[Timed(value, 0, settles) for value in sample] for sample in self._delay_line(design.history)]
        layers = Layers(self._timeline, design, inputs, target, dsps)
        self.latency = max(timed.stage for timed in layers.outputs) + 1
        self._results = [self._timeline.at(timed, self.latency) for timed in layers.outputs]
        self._valid = delay(self._front, self._starts, self.latency, "valid", reset=True)
        self.adders, self.products = layers.adders, len(layers.products)
        read = sum(len(timed.value) for timed in inputs[0] if len(timed.value) % 8)
        self.estimated_luts = layers.luts + read + stalls * sum(map(len, self._results))

    def _delay_line(self, history: int) -> list[list[Value]]:
        """The sample at each lag. Until there are enough, the first stands in for those before it."""
        m, within, begun = self._front, Signal(), Signal()
        m.d.comb += self._starts.eq(self.i.valid & ~within)
        samples = [list(self.i.payload.data)]
        with m.If(self.i.valid):
            m.d.sync += [within.eq(~self.i.payload.last), begun.eq(1)]
        with m.If(self._starts):
            for _ in range(history):
                kept = [register(m, value, "earlier") for value in samples[-1]]
                samples.append([Mux(begun, old, new) for old, new in zip(kept, samples[0], strict=True)])
        return samples

    def elaborate(self, platform: Any) -> Module:
        m, o = Module(), self.o
        fresh = Signal.like(o.payload.data, name="fresh")
        m.d.comb += [o.payload.last.eq(1), *(lane.eq(value) for lane, value in zip(fresh, self._results, strict=True))]
        sections = [self._front, *self._timeline.sections]
        if not self._stalls:
            m.submodules += sections
            m.d.comb += [o.valid.eq(self._valid), o.payload.data.eq(fresh)]
            return m
        # The pipeline stops a clock late, and `spare` catches the result that it pushes out meanwhile. So
        # each enable comes straight from a flip-flop; as each reads itself, synthesis cannot merge them.
        running = [Signal(init=1, name="running") for _ in sections]
        for index, (runs, section) in enumerate(zip(running, sections, strict=True)):
            m.d.sync += runs.eq(o.ready | (runs & ~self._valid))
            m.submodules[f"section{index}"] = EnableInserter(runs)(section)
        with m.If(running[0]):
            spare = register(m, fresh.as_value(), "spare")
        m.d.comb += [
            self.i.ready.eq(running[0]),
            o.valid.eq(self._valid | ~running[0]),
            o.payload.data.as_value().eq(Mux(running[0], fresh.as_value(), spare)),
        ]
        return m
