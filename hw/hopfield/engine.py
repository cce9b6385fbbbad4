"""Runs a Hopfield design from start to done."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.hopfield.design import HOLD_BITS, HopfieldDesign, Mode
from ..buffers import Framer
from ..loader import Loader
from ..pipeline import packet, register, shape_of
from ..target import PORTABLE, Target
from .control import Annealing, Recall, Storing
from .layout import Layout


class Hopfield(wiring.Component):
    """A Hopfield network on `lanes` adders (default: one per neuron). Results do not depend on `lanes`.

    Ports: `i` and `o`, streams of one beat per run. `i` is the starting state, or for a stochastic design
    a seed and a hold; `o` is the answer. While `o` is valid, `status` gives the run's `outcome`, `flips`
    and `energy`. A reloadable design also has `weights`, a stream that takes `Layout.image()` between runs.
    If the design learns, `i` starts with a header that can store the state or read weights; see `design.packets`.
    Latency: `timing`, which is linear in the flips. Throughput: the next run starts a clock after `o`.
    """

    def __init__(self, design: HopfieldDesign, lanes: int | None = None, target: Target = PORTABLE) -> None:
        self.design, self.layout = design, Layout(design, design.size if lanes is None else lanes, target)
        self.input, self.output, self.timing = self.layout.input, self.layout.output, self.layout.timing
        self._images = self.layout.images()
        sweeps = len(design.temperatures) << HOLD_BITS if design.stochastic else design.limit
        flips = sweeps * (design.replicas if design.mode is Mode.ANNEAL else design.size)
        status = {"outcome": 2, "flips": range(flips + 1), "energy": shape_of(design.energy_format)}
        i, o = (stream.Signature(packet(shape_of(port.format), port.per_beat)) for port in (self.input, self.output))
        weights = {"weights": In(stream.Signature(8))} if design.reloadable else {}
        super().__init__({"i": In(i), "o": Out(o), "status": Out(data.StructLayout(status))} | weights)

    def elaborate(self, platform: Any) -> Module:
        m, design = Module(), self.design
        m.submodules.framer = framer = Framer(self.input)
        wiring.connect(m, wiring.flipped(self.i), framer.i)
        start, given, running, writes = framer.o.valid, framer.o.payload.data, Signal(name="running"), None
        m.d.comb += framer.open.eq(~running)
        if design.reloadable:
            m.submodules.loader = loader = Loader(self._images)
            wiring.connect(m, wiring.flipped(self.weights), loader.i)
            m.d.comb += [loader.allowed.eq(~running), framer.open.eq(~running & ~loader.busy & ~self.weights.valid)]
            writes = loader.writes
        with m.If(start):
            m.d.sync += running.eq(1)
        with m.If(self.o.valid & self.o.ready):
            m.d.sync += [running.eq(0), self.o.valid.eq(0)]

        control = Annealing if design.stochastic else Storing if design.hebb_bits else Recall
        run = control(m, self.layout, self._images, writes, start, given)
        counted = register(m, run.counts, "counted", reset=True)
        flips = Signal.like(self.status.flips, reset_less=True)
        with m.If(~running):
            m.d.sync += flips.eq(0)
        with m.Elif(counted):
            m.d.sync += flips.eq(flips + 1)
        with m.If(run.done):
            m.d.sync += self.o.valid.eq(1)
        m.d.comb += [
            self.o.payload.data.eq(run.answer),
            self.o.payload.last.eq(1),
            self.status.outcome.eq(run.outcome),
            self.status.flips.eq(flips),
            self.status.energy.eq(run.energy),
        ]
        return m
