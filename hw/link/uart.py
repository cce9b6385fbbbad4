"""An 8N1 serial port."""

from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.cdc import FFSynchronizer
from amaranth.lib.wiring import In, Out

from ..pipeline import Countdown, flow


class Pace:
    """The length of a bit, `divisor` clocks. Drive `codes` with `codes_for` a smaller divisor to shorten it."""

    def __init__(self, divisor: int) -> None:
        self._divisor = divisor
        self.codes = Signal(2 * len(self.timer().value), init=self.codes_for(divisor))
        self.whole, self.half = (self.codes.word_select(k, len(self.codes) // 2) for k in range(2))

    def timer(self) -> Countdown:
        return Countdown("timer", self._divisor - 1)

    def codes_for(self, divisor: int) -> int:
        timer = self.timer()
        return timer.code(divisor - 1) | timer.code(divisor // 2 - 1) << len(timer.value)


class UartReceiver(wiring.Component):
    """Ports: `line`, the pin; `o`, the bytes, which cannot be stalled.

    Latency: a byte appears in the middle of its stop bit. Throughput: a byte per 10 bits.
    """

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        super().__init__({"line": In(1, init=1), "o": Out(flow(8))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        line = Signal()
        m.submodules.synchroniser = FFSynchronizer(self.line, line, init=1)
        timer = self._pace.timer()
        # Ones are shifted out until the start bit reaches the bottom.
        busy = Signal()
        bits = Signal(9, reset_less=True)
        m.d.comb += self.o.payload.eq(bits[1:])
        m.d.sync += [timer.step(), self.o.valid.eq(0)]
        with m.If(timer.expired):
            m.d.sync += timer.value.eq(self._pace.whole)
        with m.If(~busy):
            m.d.sync += [busy.eq(~line), timer.value.eq(self._pace.half), bits.eq(-1)]
        with m.Elif(timer.expired & bits[0]):
            m.d.sync += [bits.eq(Cat(bits[1:], line)), busy.eq(~(line & bits.all()))]  # a glitch is no start bit
        with m.Elif(timer.expired):
            m.d.sync += [busy.eq(0), self.o.valid.eq(line)]
        return m


class UartSender(wiring.Component):
    """Ports: `i`, a stream of bytes; `line`, the pin.

    Latency: 1 to the start bit. Throughput: a byte per 10 bits and a clock.
    """

    def __init__(self, pace: Pace) -> None:
        self._pace = pace
        super().__init__({"i": In(stream.Signature(8)), "line": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        timer = self._pace.timer()
        busy = Signal()
        bits = Signal(9, reset_less=True)
        m.d.comb += self.i.ready.eq(~busy)
        m.d.sync += timer.step()
        with m.If(timer.expired | ~busy):
            m.d.sync += timer.value.eq(self._pace.whole)
        with m.If(~busy):
            m.d.sync += [busy.eq(self.i.valid), self.line.eq(~self.i.valid), bits.eq(Cat(self.i.payload, 1))]
        with m.Elif(timer.expired):
            m.d.sync += [busy.eq(bits.any()), self.line.eq(bits[0] | ~bits.any()), bits.eq(bits[1:])]
        return m
