"""Where streams meet datapaths that cannot stall."""

from typing import Any

from amaranth import Cat, Module, Mux, Shape, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..golden.ports import Port
from .pipeline import every, flow, packet, register, shape_of
from .target import Target


def count_tokens(m: Module, name: str, capacity: int, full: bool, give: Value, take: Value) -> Value:
    """Whether a pool holds a token. It counts in thermometer code, so the answer is a flip-flop."""
    tokens = Signal(capacity, name=name, init=-full % (1 << capacity))
    with m.If(give != take):
        m.d.sync += tokens.eq(Mux(give, Cat(1, tokens), tokens[1:]))
    return tokens[0]


class Framer(wiring.Component):
    """Makes every packet exactly `port.beats` long: pads a short one with zeros, and cuts a long one.

    Ports: `i`, a stream of beats; `o`, the framed beats; `open`, high while a new beat can be stored.
    Latency: 0. Throughput: one beat a clock.
    """

    def __init__(self, port: Port) -> None:
        self._beats = port.beats
        beat = packet(shape_of(port.format), port.per_beat)
        super().__init__({"i": In(stream.Signature(beat)), "o": Out(flow(beat)), "open": In(1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        padding = Signal()
        cutting = Signal()
        final = every(m, "beats", self._beats, self.o.valid)
        m.d.comb += [
            self.i.ready.eq(cutting | (self.open & ~padding)),
            self.o.valid.eq(padding | (self.i.valid & self.open & ~cutting)),
            self.o.payload.data.eq(Mux(padding, 0, self.i.payload.data.as_value())),
            self.o.payload.last.eq(final),
        ]
        with m.If(self.o.valid):
            ended = padding | self.i.payload.last
            m.d.sync += [padding.eq(ended & ~final), cutting.eq(final & ~ended)]
        with m.Elif(self.i.valid & self.i.payload.last):
            m.d.sync += cutting.eq(0)
        return m


class InputBuffer(wiring.Component):
    """Collects whole samples in a ring of `slots`, and reads them out `columns` values at a time.

    Ports: `i`, a stream of beats. `waiting` is high while a whole sample has not been claimed; `claim`
    takes it, and `release` frees the oldest claimed slot. A sample `begins` only while `enabled`.
    `slot`, `word` and `read` address `values`.
    Latency: `waiting` rises 1 clock after the last beat; `values` follows its address by 1.
    Throughput: one beat in and one word out a clock.
    """

    def __init__(self, port: Port, columns: int, slots: int, target: Target, history: int = 0) -> None:
        """`history` slots are kept back, for samples that have been released but may still be read."""
        self._history = history
        self._port, self._columns, self._slots, self._target = port, columns, slots, target
        self._words = -(-port.count // columns)
        shape = shape_of(port.format)
        super().__init__(
            {
                "i": In(stream.Signature(packet(shape, port.per_beat))),
                **{"waiting": Out(1), "claim": In(1), "release": In(1), "enabled": In(1), "begins": Out(1)},
                **{"slot": In(range(slots)), "word": In(range(self._words)), "read": In(1)},
                "values": Out(data.ArrayLayout(shape, columns)),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, groups = Module(), self._columns // self._port.per_beat
        m.submodules.framer = framer = Framer(self._port)
        wiring.connect(m, wiring.flipped(self.i), framer.i)
        complete = framer.o.valid & framer.o.payload.last
        under_way = Signal()
        with m.If(framer.o.valid):
            m.d.sync += under_way.eq(~complete)
        m.d.comb += [
            self.begins.eq(framer.o.valid & ~under_way),
            framer.open.eq(
                count_tokens(m, "free", self._slots - self._history, True, self.release, complete)
                & (self.enabled | under_way)
            ),
            self.waiting.eq(count_tokens(m, "filled", self._slots - self._history, False, complete, self.claim)),
        ]

        stored, beat = (register(m, framer.o.valid, "stored", reset=True), register(m, framer.o.payload, "beat"))
        slot = Signal.like(self.slot)
        word = Signal.like(self.word)
        group = Signal(groups, init=1)
        with m.If(stored & beat.last):
            m.d.sync += [slot.eq(slot + 1), word.eq(0), group.eq(1)]
        with m.Elif(stored):
            m.d.sync += [word.eq(word + group[-1]), group.eq(group.rotate_left(1))]
        memory = self._target.ram(m, "samples", self.values.shape().size, self._words * self._slots)
        write, read = memory.write_port(granularity=len(beat.data.as_value())), memory.read_port()
        m.d.comb += [
            write.addr.eq(Cat(slot, word)),
            write.data.eq(beat.data.as_value().replicate(groups)),
            write.en.eq(Mux(stored, group, 0)),
            read.addr.eq(Cat(self.slot, self.word)),
            read.en.eq(self.read),
            self.values.eq(read.data),
        ]
        return m


class Queue(wiring.Component):
    """A FIFO with no full flag: the writer must never have more than `depth` entries outstanding.

    Ports: `i`, a stream that cannot be stalled; `o`, one that can.
    Latency: 2. Throughput: one entry a clock.
    """

    def __init__(self, payload: Any, depth: int, target: Target) -> None:
        self._depth, self._target = 1 << max(depth - 1, 1).bit_length(), target
        super().__init__({"i": In(flow(payload)), "o": Out(stream.Signature(payload))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        memory = self._target.ram(m, "entries", Shape.cast(self.i.payload.shape()).width, self._depth)
        write, read = memory.write_port(), memory.read_port()
        head = Signal(range(self._depth))
        tail = Signal(range(self._depth))
        shortfall = Signal(range(-self._depth, 1))  # minus the number of entries, so its sign says "not empty"
        moves = self.o.ready | ~self.o.valid
        m.d.comb += [
            write.addr.eq(head),
            write.data.eq(self.i.payload),
            write.en.eq(self.i.valid),
            read.addr.eq(tail),
            read.en.eq(moves & shortfall[-1]),
            self.o.payload.eq(read.data),
        ]
        with m.If(self.i.valid):
            m.d.sync += head.eq(head + 1)
        with m.If(read.en):
            m.d.sync += tail.eq(tail + 1)
        with m.If(self.i.valid != read.en):
            m.d.sync += shortfall.eq(shortfall + Cat(1, self.i.valid).as_signed())
        with m.If(moves):
            m.d.sync += self.o.valid.eq(shortfall[-1])
        return m


def join_packets(m: Module, parts: list[Any], whole: Any) -> None:
    """Drives the stream `whole` with one packet from each of `parts` in turn, as a single packet."""
    turn = Signal(len(parts), init=1)
    for index, part in enumerate(parts):
        m.d.comb += part.ready.eq(whole.ready & turn[index])
        with m.If(turn[index] if index else 1):
            m.d.comb += [whole.valid.eq(part.valid), whole.payload.last.eq(part.payload.last & (part is parts[-1]))]
            m.d.comb += [lane.eq(value) for lane, value in zip(whole.payload.data, part.payload.data, strict=True)]
        if len(parts) > 1:
            with m.If(part.valid & part.ready & part.payload.last):
                m.d.sync += turn.eq(turn.rotate_left(1))
