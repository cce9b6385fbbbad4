"""Random thresholds on a temperature schedule."""

from typing import Any

from amaranth import Cat, Const, EnableInserter, Module, Mux, ResetInserter, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...golden.hopfield.design import (
    HOLD_BITS,
    NOISE,
    NOISE_FRACTION,
    SEED_HIGH,
    TEMPERATURE_FRACTION,
    WARM_UP,
    XORSHIFT,
)
from ..loader import Image
from ..pipeline import delay, every, multiply_in_logic, register
from .layout import NOISE_BITS, Layout

PHASE = data.StructLayout({"closing": 1, "ends": 1})
"""`closing` marks each replica's last draw, and `ends` the last replica's."""


class RandomSource(wiring.Component):
    """A 64-bit xorshift generator whose halves are added.

    Ports: `load` takes `seed`; `advance` steps. `draw` is 32 random bits, and `coins` 32 more that are
    independent of it. `stir` the first WARM_UP steps after a load, so that like seeds give unlike draws.
    Latency: 0. Throughput: a draw a clock.
    """

    def __init__(self) -> None:
        super().__init__(
            {"load": In(1), "seed": In(32), "advance": In(1), "stir": In(1), "draw": Out(32), "coins": Out(32)}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        state = Signal(64, reset_less=True)
        mixed = state ^ state.shift_left(XORSHIFT[0])[:64]
        mixed ^= mixed.shift_right(XORSHIFT[1])
        with m.If(self.load):
            m.d.sync += state.eq(Cat(self.seed, Const(SEED_HIGH, 32)))
        with m.Elif(self.advance):
            m.d.sync += state.eq(mixed ^ mixed.shift_left(XORSHIFT[2]) ^ Mux(self.stir, self.draw, 0))
        m.d.comb += [self.draw.eq(state[:32] + state[32:]), self.coins.eq(state[:32])]
        return m


class Thresholds(wiring.Component):
    """Exponentially distributed thresholds whose mean is the schedule's temperature.

    Ports: `start` takes `seed` and `hold`. `primed` pulses a clock before the first `threshold`, with its
    `coins` and `phase`, is there. `take` comes a clock before a threshold is used, and moves on to the next.
    Latency: WARM_UP + `layout.noise_latency` to `primed`. Throughput: a threshold a clock.
    """

    def __init__(self, layout: Layout, temperatures: Image, writes: Any = None) -> None:
        self._layout, self._temperatures, self._writes = layout, temperatures, writes
        bits = max(temperatures.width + NOISE_BITS - NOISE_FRACTION - TEMPERATURE_FRACTION, 1)
        inputs = {"start": In(1), "seed": In(32), "hold": In(HOLD_BITS), "take": In(1)}
        super().__init__(inputs | {"primed": Out(1), "threshold": Out(bits), "coins": Out(32), "phase": Out(PHASE)})

    def elaborate(self, platform: Any) -> Module:
        m, layout, target = Module(), self._layout, self._layout.target
        priming, warming = Signal(), Signal()
        filled = every(m, "fill", WARM_UP + layout.noise_latency, priming)
        warm = every(m, "warm_up", WARM_UP, warming)
        m.d.sync += [priming.eq(self.start | (priming & ~filled)), warming.eq(self.start | (warming & ~warm))]
        m.d.comb += self.primed.eq(priming & filled)
        # This enables hundreds of flip-flops, so it comes straight from one.
        advance = register(m, self.start | (priming & ~filled) | self.take, "advance", reset=True)
        m.submodules.source = source = RandomSource()
        m.d.comb += [
            source.load.eq(self.start),
            source.seed.eq(self.seed),
            source.advance.eq(advance),
            source.stir.eq(warming),
        ]
        level, phase = self._schedule(m, advance, warming)
        image = self._temperatures
        temperature = target.bare_rom(m, "temperatures", image.width, image.words, level, advance, self._writes)

        inner = Module()  # moves only when a threshold is taken
        index = register(inner, source.draw[-len(NOISE).bit_length() + 1 :], "index")
        noise = target.rom(inner, "noise", NOISE_BITS, NOISE.tolist(), index)
        temperature = delay(inner, Cat(temperature, 0).as_signed(), target.read_latency(len(NOISE)), "temperature")
        m.d.comb += [
            self.threshold.eq(
                multiply_in_logic(inner, temperature, noise).shift_right(NOISE_FRACTION + TEMPERATURE_FRACTION)
            ),
            self.coins.eq(delay(inner, source.coins, layout.noise_latency, "coins")),
            self.phase.eq(delay(inner, phase, layout.noise_latency, "phase")),
        ]
        m.submodules.scaler = EnableInserter(advance)(inner)
        return m

    def _schedule(self, m: Module, advance: Any, rewind: Signal) -> tuple[Signal, Any]:
        """The temperature's index and the phase of the draw now being made."""
        levels, inner = len(self._temperatures.words), Module()
        hold = Signal(HOLD_BITS, reset_less=True)
        with m.If(self.start):
            m.d.sync += hold.eq(self.hold)
        single = register(m, ~hold[1:].any(), "single")
        level = Signal(range(levels))
        count = Signal(HOLD_BITS)  # steps done at this level
        due = Signal()
        last_replica = every(inner, "replica", self._layout.design.replicas, advance)
        level_ends = single | due
        last_level = every(inner, "levels", levels, advance & last_replica & level_ends)
        penultimate = register(m, hold - 2, "penultimate", HOLD_BITS)
        with inner.If(advance & last_replica):
            inner.d.sync += [count.eq(Mux(level_ends, 0, count + 1)), due.eq(~level_ends & (count == penultimate))]
            with inner.If(level_ends & ~last_level):
                inner.d.sync += level.eq(level + 1)
            with inner.Elif(level_ends):
                inner.d.sync += level.eq(0)
        m.submodules.schedule = ResetInserter(rewind)(inner)
        return level, Cat(level_ends & last_level, level_ends & last_level & last_replica)
