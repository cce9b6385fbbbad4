"""Connects a generated core's AXI4-Stream ports to the byte pipe."""

from typing import Any

from amaranth import Cat, ClockSignal, Instance, Module, Mux, ResetInserter, ResetSignal, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.link import Channel
from ...golden.ports import Port
from ..pipeline import every, packet, register
from ..target import Target
from .flash import FlashReader
from .pipe import BytePipe
from .uart import Pace


class BytesToBeats(wiring.Component):
    """Ports: `i`, bytes, low first; `o`, beats of `port`, with `last` on each sample's final one.

    Latency: 1 from a beat's last byte. Throughput: a beat per `port.beat_bytes` + 1 clocks.
    """

    def __init__(self, port: Port) -> None:
        self._port = port
        super().__init__({"i": In(stream.Signature(8)), "o": Out(stream.Signature(packet(8 * port.beat_bytes)))})

    def elaborate(self, platform: Any) -> Module:
        m, takes, gives = Module(), self.i.valid & self.i.ready, self.o.valid & self.o.ready
        beat = Signal(8 * self._port.beat_bytes, reset_less=True)
        full = every(m, "bytes", self._port.beat_bytes, takes)
        m.d.comb += [
            self.i.ready.eq(~self.o.valid),
            self.o.payload.data.eq(beat),
            self.o.payload.last.eq(every(m, "beats", self._port.beats, register(m, gives, reset=True))),
        ]
        with m.If(takes):
            m.d.sync += [beat.eq(Cat(beat[8:], self.i.payload)), self.o.valid.eq(full)]
        with m.Elif(gives):
            m.d.sync += self.o.valid.eq(0)
        return m


class BeatsToBytes(wiring.Component):
    """Ports: `i`, beats of `port`; `o`, their bytes, low first.

    Latency: 1. Throughput: a beat per `port.beat_bytes` + 1 clocks.
    """

    def __init__(self, port: Port) -> None:
        self._bytes = port.beat_bytes
        super().__init__({"i": In(stream.Signature(8 * port.beat_bytes)), "o": Out(stream.Signature(8))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        beat = Signal(8 * self._bytes, reset_less=True)
        final = every(m, "bytes", self._bytes, self.o.valid & self.o.ready)
        m.d.comb += [self.i.ready.eq(~self.o.valid), self.o.payload.eq(beat)]
        with m.If(self.i.ready):
            m.d.sync += [beat.eq(self.i.payload), self.o.valid.eq(self.i.valid)]
        with m.Elif(self.o.ready):
            m.d.sync += [beat.eq(beat[8:]), self.o.valid.eq(~final)]
        return m


class Bridge(wiring.Component):
    """The Verilog module `top`, reached over a UART. `loads` says that it has a `w_axis` port for weights.

    With `flash`, that reader fills the port at power-up, unless the host speaks first.
    Ports: `rx` and `tx`, the pins; `traffic` toggles with each request from the host.
    Latency and throughput: set by the line, at `divisor` clocks a bit unless `pace` is driven.
    """

    def __init__(
        self,
        top: str,
        ports: tuple[Port, Port],
        loads: bool,
        identity: bytes,
        divisor: int,
        target: Target,
        flash: FlashReader | None = None,
    ) -> None:
        self.flash = flash
        self._top, self._ports, self._loads = top, ports, loads
        self.pace = Pace(divisor)
        self._pipe = BytePipe(self.pace, identity, target)
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1), "traffic": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.pipe = pipe = self._pipe
        clear = register(m, pipe.hello | register(m, pipe.hello) | ResetSignal(), "clear")
        gather, scatter = BytesToBeats(self._ports[0]), BeatsToBytes(self._ports[1])
        m.submodules.gather, m.submodules.scatter = (ResetInserter(clear)(gather), ResetInserter(clear)(scatter))
        wiring.connect(m, scatter.o, pipe.i)
        for_weights = pipe.channel == Channel.WEIGHTS
        weights_ready = Signal(init=1)
        m.d.comb += [
            pipe.rx.eq(self.rx),
            self.tx.eq(pipe.tx),
            self.traffic.eq(pipe.traffic),
            gather.i.payload.eq(pipe.o.payload),
            gather.i.valid.eq(pipe.o.valid & ~for_weights),
            pipe.o.ready.eq(Mux(for_weights, weights_ready, gather.i.ready)),
        ]
        byte, offered = pipe.o.payload, pipe.o.valid & for_weights
        if self.flash:
            m.submodules.flash = flash = self.flash
            m.d.comb += [flash.stop.eq(pipe.hello), flash.o.ready.eq(weights_ready)]
            byte, offered = Mux(flash.o.valid, flash.o.payload, byte), offered | flash.o.valid
        weights = {"i_w_axis_tdata": byte, "i_w_axis_tvalid": offered, "o_w_axis_tready": weights_ready}
        m.submodules.core = Instance(
            self._top,
            i_clk=ClockSignal(),
            i_rst=clear,
            i_s_axis_tdata=gather.o.payload.data,
            i_s_axis_tlast=gather.o.payload.last,
            i_s_axis_tvalid=gather.o.valid,
            o_s_axis_tready=gather.o.ready,
            o_m_axis_tdata=scatter.i.payload,
            o_m_axis_tvalid=scatter.i.valid,
            i_m_axis_tready=scatter.i.ready,
            **(weights if self._loads else {}),
        )
        return m
