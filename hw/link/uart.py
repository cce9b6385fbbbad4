"""An 8N1 serial port."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from ..pipeline import Countdown, flow


class UartReceiver(wiring.Component):
    """Ports: `line`, the pin; `o`, the bytes, which cannot be stalled.

    Latency: a byte appears in the middle of its stop bit. Throughput: a byte per 10 * `divisor` clocks.
    """

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"line": In(1, init=1), "o": Out(flow(8))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line = Signal()
        m.submodules.synchroniser = FFSynchronizer(self.line, line, init=1)
        timer = Countdown("timer", self._divisor - 1)
        # Ones are shifted out until the start bit reaches the bottom.
        busy = Signal()
        bits = Signal(9, reset_less=True)
        m.d.comb += self.o.payload.eq(bits[1:])
        m.d.sync += [timer.step(), self.o.valid.eq(0)]
        with m.If(timer.expired):
            m.d.sync += timer.start(self._divisor - 1)
        with m.If(~busy):
            m.d.sync += [busy.eq(~line), timer.start(self._divisor // 2 - 1), bits.eq(-1)]
        with m.Elif(timer.expired & bits[0]):
            m.d.sync += [bits.eq(Cat(bits[1:], line)), busy.eq(~(line & bits.all()))]  # a glitch is no start bit
        with m.Elif(timer.expired):
            m.d.sync += [busy.eq(0), self.o.valid.eq(line)]
        return m


class UartSender(wiring.Component):
    """Ports: `i`, a stream of bytes; `line`, the pin.

    Latency: 1 to the start bit. Throughput: a byte per 10 * `divisor` + 1 clocks.
    """

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        super().__init__({"i": In(stream.Signature(8)), "line": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        timer = Countdown("timer", self._divisor - 1)
        busy = Signal()
        bits = Signal(9, reset_less=True)
        m.d.comb += self.i.ready.eq(~busy)
        m.d.sync += timer.step()
        with m.If(timer.expired | ~busy):
            m.d.sync += timer.start(self._divisor - 1)
        with m.If(~busy):
            m.d.sync += [busy.eq(self.i.valid), self.line.eq(~self.i.valid), bits.eq(Cat(self.i.payload, 1))]
        with m.Elif(timer.expired):
            m.d.sync += [busy.eq(bits.any()), self.line.eq(bits[0] | ~bits.any()), bits.eq(bits[1:])]
        return m
