"""Reads weights out of the configuration flash at power-up."""

from typing import Any

from amaranth import Const, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import every

_WAKE, _READ = 0xAB, 0x03  # the FPGA leaves the flash powered down
_WAKE_CLOCKS = 4096
_CLOCKS_PER_BIT = 4


class FlashReader(wiring.Component):
    """Streams `count` bytes from `offset` of an SPI flash, once after each reset. `stop` abandons that.

    Ports: `select` (active high), `clock`, `to_flash` and `from_flash`, the pins; `o`, the bytes.
    Latency: about 4,300 clocks to the first byte. Throughput: a byte every 33 clocks.
    """

    def __init__(self, offset: int, count: int) -> None:
        self._offset, self._count = offset, count
        pins = {"select": Out(1), "clock": Out(1), "to_flash": Out(1), "from_flash": In(1)}
        super().__init__(pins | {"stop": In(1), "o": Out(stream.Signature(8))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        commands = Const(int(f"{_WAKE:08b}{_READ:08b}{self._offset:024b}"[::-1], 2), 40)
        phase = Signal(_CLOCKS_PER_BIT, init=1)
        sent = Signal(6)
        waking = Signal()
        finished = Signal()
        shifting = ~waking & ~finished & ~self.o.valid
        bit_ends = shifting & phase[-1]
        byte_ends = bit_ends & every(m, "bits", 8, bit_ends)
        reading = sent[5] & sent[3]  # all 40 bits of the commands have gone
        m.d.sync += [self.select.eq(~waking & ~finished), self.clock.eq(shifting & (phase[1] | phase[2]))]
        m.d.sync += self.to_flash.eq(commands.bit_select(sent, 1))
        with m.If(shifting):
            m.d.sync += phase.eq(phase.rotate_left(1))
        with m.If(bit_ends):
            m.d.sync += [sent.eq(sent + ~reading), self.o.payload.eq(self.o.payload << 1 | self.from_flash)]
        with m.If(byte_ends):
            m.d.sync += [waking.eq(sent == 7), self.o.valid.eq(reading)]
        with m.If(every(m, "wake", _WAKE_CLOCKS, waking)):
            m.d.sync += waking.eq(0)
        taken = self.o.valid & self.o.ready
        last = every(m, "bytes", self._count, taken)
        with m.If(taken | self.stop):
            m.d.sync += [self.o.valid.eq(0), finished.eq(last | self.stop)]
        return m
