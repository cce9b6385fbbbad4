"""Functions of a whole vector of scores, which arrives one score at a time."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..golden.design import Softmax
from ..golden.formats import Format
from .activation import TransferLogic
from .pipeline import Countdown, delay, flow, packet, register, shape_of
from .target import PORTABLE, Target


def _is_first(m: Module, valid: Value, last: Value) -> Signal:
    first = Signal(init=1)
    with m.If(valid):
        m.d.sync += first.eq(last)
    return first


def _running_best(m: Module, scores: Any) -> tuple[Value, Value]:
    """The vector's best score up to the previous clock, and whether this clock's score replaces it."""
    # Kept inverted, so that the comparison is one carry chain straight from flip-flops: ~best is -best - 1.
    score = scores.payload.data
    inverse = Signal(score.shape(), reset_less=True)
    beats = ~(score + inverse)[-1] if score.shape().signed else (score + inverse)[-1]
    better = scores.valid & (_is_first(m, scores.valid, scores.payload.last) | beats)
    with m.If(better):
        m.d.sync += inverse.eq(~score)
    return ~inverse, better


class Argmax(wiring.Component):
    """The index of the largest of `count` scores; the first on a tie.

    Ports: `i`, a stream of scores with `last` on each vector's final one; `o`, one index per vector.
    Neither can be stalled; `Stallable` adds `ready`.
    Latency: 1 from the last score. Throughput: one score a clock.
    """

    latency = 1

    def __init__(self, score_format: Format, count: int) -> None:
        index = shape_of(Format.holding(0, count - 1))
        super().__init__({"i": In(flow(packet(shape_of(score_format)))), "o": Out(flow(packet(index)))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        place = Signal.like(self.o.payload.data)
        with m.If(self.i.valid):
            m.d.sync += place.eq(Mux(self.i.payload.last, 0, place + 1))
        winner = Signal.like(place, reset_less=True)
        with m.If(_running_best(m, self.i)[1]):
            m.d.sync += winner.eq(place)
        m.d.comb += [self.o.payload.data.eq(winner), self.o.payload.last.eq(1)]
        m.d.sync += self.o.valid.eq(self.i.valid & self.i.payload.last)
        return m


def _replay_depth(count: int) -> int:
    return 1 << count.bit_length()


def softmax_latency(softmax: Softmax, count: int, target: Target) -> int:
    """Clocks from a vector's last score to its first probability."""
    replay = 1 + target.read_latency(_replay_depth(count), writable=True)
    return 2 * replay + count + TransferLogic(softmax.exponential, target).latency + softmax.bits + 1


class SoftmaxUnit(wiring.Component):
    """Probabilities from `count` scores, with no multiplier. `softmax` comes from `tables.fit_softmax`.

    Ports: `i`, a stream of scores, and `o`, of probabilities in units of 1 / (2**bits - 1); `last`
    marks each vector's final value. Neither can be stalled; `Stallable` adds `ready`.
    Latency: `latency` from the last score to the first probability, about count + bits + 8.
    Throughput: one score a clock.
    """

    def __init__(self, softmax: Softmax, score_format: Format, count: int, target: Target = PORTABLE) -> None:
        self._softmax, self._count, self._target = softmax, count, target
        self.latency = softmax_latency(softmax, count, target)
        super().__init__({"i": In(flow(packet(shape_of(score_format)))), "o": Out(flow(packet(softmax.bits)))})

    def elaborate(self, platform: Any) -> Module:
        m, bits = Module(), self._softmax.bits
        best, _ = _running_best(m, self.i)
        valid, last, score, best = self._replay(
            m, "scores", self.i.valid, self.i.payload.last, self.i.payload.data, best
        )

        exponential = TransferLogic(self._softmax.exponential, self._target)
        behind = register(m, best - score, "behind", len(score))
        power = exponential.build(m, behind, "exponential").as_unsigned()
        wins = delay(m, behind == 0, exponential.latency, "wins")
        valid = delay(m, valid, exponential.latency + 1, "valid", reset=True)
        last = delay(m, last, exponential.latency + 1, "last")

        # Dividing by one more than this keeps every share below 1, so the quotient needs no integer bit.
        total = Signal(range(self._count * self._softmax.exponential.format.high + 2), reset_less=True)
        first = _is_first(m, valid, last)
        with m.If(valid):
            m.d.sync += total.eq(Mux(first, power, total + power))
        entry = data.StructLayout({"power": len(power), "wins": 1})(Cat(power, wins))
        valid, last, entry, inverse = self._replay(m, "powers", valid, last, entry, ~total)

        share = divide(m, entry.power, inverse, bits)
        tie_break = delay(m, entry.wins, bits, "wins") & ~share[-1]
        m.d.comb += [
            self.o.payload.data.eq(register(m, share + tie_break, "probability", bits)),
            self.o.payload.last.eq(delay(m, last, bits + 1, "last")),
            self.o.valid.eq(delay(m, valid, bits + 1, "valid", reset=True)),
        ]
        return m

    def _replay(self, m: Module, name: str, valid: Value, last: Value, value: Any, summary: Value) -> tuple[Any, ...]:
        """Stores a vector, then plays it back beside the `summary` that was complete a clock after its end."""
        target, depth = self._target, _replay_depth(self._count)
        memory = target.ram(m, name, len(Value.cast(value)), depth)
        write = memory.write_port()
        head = Signal(range(depth))
        tail = Signal(range(depth))
        m.d.comb += [write.addr.eq(head), write.data.eq(value), write.en.eq(valid)]
        playing = Signal()
        left = Countdown("left", self._count - 1)
        m.d.sync += [head.eq(head + valid), tail.eq(tail + playing), left.step()]
        with m.If(valid & last):
            m.d.sync += [playing.eq(1), left.start(self._count - 1)]
        with m.Elif(left.expired):
            m.d.sync += playing.eq(0)
        held = Signal.like(summary, reset_less=True)
        complete = register(m, valid & last, "complete")
        with m.If(complete):
            m.d.sync += held.eq(summary)
        lag = target.read_latency(depth, writable=True)
        stored = Signal(value.shape())
        m.d.comb += stored.eq(target.read(m, memory, tail))
        return (delay(m, playing, lag, reset=True), delay(m, left.expired, lag), stored, delay(m, held, lag - 1))


def divide(m: Module, dividend: Value, inverse: Value, bits: int) -> Value:
    """The first `bits` fraction bits of `dividend / (~inverse + 1)`, which is below 1; one bit a clock.

    The inverted bits are minus the divisor as they stand, so the carry chains need no inverters.
    """
    remainder, quotient, width = dividend, Const(0, 0), len(inverse)
    for _ in range(bits):
        doubled = remainder.shift_left(1)
        trial = doubled[:width] + inverse
        fits = trial[width] | doubled[width:].any()
        remainder = register(m, Mux(fits, trial, doubled), "remainder", width)
        quotient = register(m, Cat(fits, quotient), "quotient")
        inverse = register(m, inverse, "inverse")
    return quotient
