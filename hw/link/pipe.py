"""Makes frames into byte streams in which nothing is lost, doubled or changed."""

from typing import Any

from amaranth import Cat, Const, Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.link import BUFFER_BYTES, CHECK_BYTES, IDENTITY_BYTES, Channel
from ..pipeline import delay, register
from ..target import Target
from .framing import FrameReceiver, FrameSender
from .uart import Pace, UartReceiver, UartSender

_SETTLE = 3  # clocks between bytes, for which the RAMs and the registered comparisons lag


def _every_few_clocks(m: Module, wanted: Any) -> Signal:
    """Pulses while `wanted`, but only once `wanted` has caught up with the previous pulse."""
    recent = Signal(_SETTLE + 1)
    m.d.sync += recent.eq(Cat(wanted & ~recent.any(), recent))
    return recent[0]


class BytePipe(wiring.Component):
    """The device side of a stop-and-wait protocol (see `golden.link`).

    A payload is passed on only after its checksum has matched. A damaged request gets no reply, and a
    repeated one gets the same reply again, so the host can always simply retry.

    Ports: `rx` and `tx`, the pins; `o`, the host's bytes, for channel `channel`; `i`, bytes for the
    host; `hello` pulses to reset the core; `traffic` toggles with each good request.
    Latency: a payload starts a few clocks after its frame ends. Throughput: the line's, in half duplex.
    """

    def __init__(self, pace: Pace, identity: bytes, target: Target) -> None:
        self._pace, self._identity, self._target = pace, identity, target
        super().__init__(
            {
                **{"rx": In(1, init=1), "tx": Out(1, init=1), "hello": Out(1), "traffic": Out(1), "channel": Out(2)},
                **{"i": In(stream.Signature(8)), "o": Out(stream.Signature(8))},
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.uart_in = uart_in = UartReceiver(self._pace)
        m.submodules.uart_out = uart_out = UartSender(self._pace)
        m.submodules.frames_in = frames = FrameReceiver()
        m.submodules.frames_out = replies = FrameSender()
        wiring.connect(m, uart_in.o, frames.i)
        wiring.connect(m, replies.o, uart_out.i)
        m.d.comb += [uart_in.line.eq(self.rx), self.tx.eq(uart_out.line)]

        number = Signal(8, reset_less=True)
        answered = Signal(8)
        channel = Signal(2, reset_less=True)
        header = Signal(2)
        replying = Signal()
        taken = Signal()
        with m.If(frames.end):
            m.d.sync += header.eq(0)
        with m.Elif(frames.o.valid):
            m.d.sync += header.eq(Cat(1, header))
            with m.If(~header[0]):
                m.d.sync += number.eq(frames.o.payload)
            with m.Elif(~header[1]):
                m.d.sync += channel.eq(frames.o.payload)
        request = register(m, frames.end & frames.intact & header[1] & ~replying, "request", reset=True)
        greets, fresh = (register(m, channel == Channel.HELLO, "greets"), register(m, number != answered, "fresh"))
        new = register(m, request & fresh & ~greets, "new", reset=True)
        m.d.sync += self.hello.eq(request & greets)
        vacant = self._pass_on_payload(m, frames, header[1], new, channel)
        with m.If(new | self.hello):
            m.d.sync += [answered.eq(number), taken.eq(vacant), self.traffic.eq(~self.traffic)]
        self._reply(
            m, replies, delay(m, request, _SETTLE, reset=True), new, replying, Cat(answered, taken, Const(0, 7))
        )
        return m

    def _pass_on_payload(self, m: Module, frames: Any, in_payload: Any, new: Signal, channel: Signal) -> Signal:
        """Stores a payload and, once it proves `new`, plays it out. Returns whether there was room for it."""
        memory = self._target.ram(m, "received", 8, BUFFER_BYTES)
        write, head, tail, end = (
            memory.write_port(),
            *(Signal(range(BUFFER_BYTES), name=n) for n in ("head", "tail", "end")),
        )
        pending = register(m, tail != end, "pending", reset=True)
        vacant = Signal()
        m.d.comb += [
            write.addr.eq(head),
            write.data.eq(frames.o.payload),
            write.en.eq(frames.o.valid & in_payload & vacant),
        ]
        with m.If(frames.o.valid):
            m.d.sync += head.eq(head + 1)
            with m.If(~in_payload):
                m.d.sync += [head.eq(0), vacant.eq(~pending & ~self.o.valid)]
        byte = self._target.read(m, memory, tail)
        with m.If(self.o.ready):
            m.d.sync += self.o.valid.eq(0)
        with m.If(_every_few_clocks(m, pending & ~self.o.valid)):
            m.d.sync += [self.o.valid.eq(1), self.o.payload.eq(byte), tail.eq(tail + 1)]
        length = register(m, head - CHECK_BYTES, "length", len(head))
        with m.If(new & vacant):
            m.d.sync += [tail.eq(0), end.eq(length), self.channel.eq(channel)]
        with m.If(self.hello | register(m, self.hello) | delay(m, self.hello, 2)):  # a byte may be under way
            m.d.sync += [tail.eq(0), end.eq(0), self.o.valid.eq(0)]
        return vacant

    def _reply(self, m: Module, replies: Any, begin: Signal, new: Signal, replying: Signal, status: Any) -> None:
        """Keeps output bytes in a ring until the request after the one whose reply carried them."""
        memory = self._target.ram(m, "unsent", 8, BUFFER_BYTES)
        write = memory.write_port()
        head, start, end, tail = (
            Signal(range(BUFFER_BYTES), name=n) for n in ("ring_head", "start", "stop", "ring_tail")
        )
        room = register(m, register(m, head + 1, "ahead", len(head)) != start, "room")
        m.d.comb += [
            self.i.ready.eq(_every_few_clocks(m, self.i.valid & room)),
            write.addr.eq(head),
            write.data.eq(self.i.payload),
            write.en.eq(self.i.valid & self.i.ready),
        ]
        with m.If(write.en):
            m.d.sync += head.eq(head + 1)
        with m.If(new):
            m.d.sync += [start.eq(end), end.eq(head)]
        with m.If(self.hello | delay(m, self.hello, 1) | delay(m, self.hello, 2)):
            m.d.sync += [head.eq(0), start.eq(0), end.eq(0)]

        header = Cat(status, Const(int.from_bytes(self._identity, "little"), 8 * IDENTITY_BYTES))
        place = Signal(range(len(header) // 8))
        in_body = Signal()
        stored, out = self._target.read(m, memory, tail), replies.i
        drained = register(m, tail == end, "drained")
        ending = register(m, register(m, tail + 1, "following", len(tail)) == end, "ending")
        with m.If(out.ready):
            m.d.sync += out.valid.eq(0)
        with m.If(_every_few_clocks(m, replying & ~out.valid)):
            m.d.sync += out.valid.eq(1)
            with m.If(in_body):
                m.d.sync += [out.payload.data.eq(stored), out.payload.last.eq(ending), tail.eq(tail + 1)]
            with m.Else():
                m.d.sync += [
                    out.payload.data.eq(header.word_select(place, 8)),
                    out.payload.last.eq(place.all() & drained),
                ]
                m.d.sync += [place.eq(place + 1), in_body.eq(place.all())]
        with m.If(out.valid & out.payload.last):
            m.d.sync += replying.eq(0)
        with m.If(begin):
            m.d.sync += [replying.eq(1), in_body.eq(0), tail.eq(start)]
