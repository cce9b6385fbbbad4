"""Frames on a byte stream. Bytes come at least 10 clocks apart, so the CRC takes a bit a clock."""

from typing import Any

from amaranth import Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.crc.catalog import CRC32_ETHERNET
from amaranth.lib.wiring import In, Out

from ...golden.link import CHECK_BYTES, END, ESCAPE, ESCAPE_MASK
from ..pipeline import flow, packet, register


def _checksum(m: Module, start: Value, valid: Value, byte: Value) -> Any:
    m.submodules.crc = crc = CRC32_ETHERNET(data_width=1).create()
    bits = Signal(8, reset_less=True)
    left = Signal(8)  # a one for each bit still to go
    m.d.comb += [crc.start.eq(start), crc.data.eq(bits[0]), crc.valid.eq(left[0])]
    m.d.sync += [bits.eq(Mux(valid, byte, bits[1:])), left.eq(Mux(valid, -1, left[1:]))]
    return crc


class FrameReceiver(wiring.Component):
    """Ports: `i`, raw bytes; `o`, the body and its checksum; `end` pulses after a frame, with `intact`.

    Latency: 2. Throughput: a byte every 10 clocks.
    """

    def __init__(self) -> None:
        super().__init__({"i": In(flow(8)), "o": Out(flow(8)), "end": Out(1), "intact": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        escaped = Signal()
        arrived, byte = register(m, self.i.valid, "arrived", reset=True), register(m, self.i.payload, "byte")
        ends, escapes = (register(m, self.i.payload == END, "ends"), register(m, self.i.payload == ESCAPE, "escapes"))
        with m.If(arrived):
            m.d.sync += escaped.eq(escapes)
        m.d.sync += [
            self.o.valid.eq(arrived & ~ends & ~escapes),
            self.o.payload.eq(byte ^ Mux(escaped, ESCAPE_MASK, 0)),
            self.end.eq(arrived & ends),
            self.intact.eq(_checksum(m, self.end, self.o.valid, self.o.payload).match_detected),
        ]
        return m


class FrameSender(wiring.Component):
    """Ports: `i`, a body's bytes, with `last` on the final one; `o`, the frame's raw bytes.

    Latency: 2 to the opening END. Throughput: that of `o`, which must be under a byte in 10 clocks.
    """

    def __init__(self) -> None:
        super().__init__({"i": In(stream.Signature(packet(8))), "o": Out(stream.Signature(8))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        start = Signal()
        fed = Signal()
        byte = Signal(8, reset_less=True)
        place = Signal(range(CHECK_BYTES))
        in_check = Signal()
        finished = Signal()
        crc = _checksum(m, start, fed, byte)
        m.d.sync += [start.eq(0), fed.eq(0)]

        def send(value: Any, then: str) -> None:
            with m.If(~self.o.valid):
                m.d.sync += [self.o.valid.eq(1), self.o.payload.eq(value)]
                m.next = then

        with m.If(self.o.valid & self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        special = register(m, (byte == END) | (byte == ESCAPE), "special")
        with m.FSM():
            with m.State("idle"):
                m.d.sync += [start.eq(1), in_check.eq(0), finished.eq(0)]
                with m.If(self.i.valid):
                    send(END, "next")
            with m.State("next"), m.If(~self.o.valid):
                with m.If(finished):
                    send(END, "idle")
                with m.Elif(in_check):
                    m.d.sync += [byte.eq(crc.crc.word_select(place, 8)), place.eq(place + 1), finished.eq(place.all())]
                    m.next = "inspect"
                with m.Elif(self.i.valid):
                    m.d.comb += self.i.ready.eq(1)
                    m.d.sync += [byte.eq(self.i.payload.data), fed.eq(1), in_check.eq(self.i.payload.last)]
                    m.next = "inspect"
            with m.State("inspect"):
                m.next = "escape"
            with m.State("escape"):
                with m.If(special):
                    send(ESCAPE, "byte")
                with m.Else():
                    m.next = "byte"
            with m.State("byte"):
                send(byte ^ Mux(special, ESCAPE_MASK, 0), "next")
        return m
