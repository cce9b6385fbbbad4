"""The array's control: when a round starts, and what is read on each of its clocks."""

from dataclasses import replace
from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..pipeline import delay, register
from . import program
from .plan import RESTART_LATENCY, Plan


class Pacer(wiring.Component):
    """Starts rounds, at least `plan.interval` clocks apart, while there is a sample to work on.

    Ports: `admissible` says that a sample is in and that its results will have room. `launch` starts
    a round, and `admit` takes the sample into it. From the next clock, `live[age]` says which samples
    the round holds, `bank` is the new one's half of the hidden memory and `slot` its input slot.
    `seen` counts the samples since reset, up to one more than the longest lag, and `later` says that
    this is not the first. `release` says that its input has been read.
    `restart` cuts short a round that has no new sample.
    Latency: `launch` follows `admissible` at once. Throughput: a round every `plan.interval` clocks.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        super().__init__(
            {
                "admissible": In(1),
                **{name: Out(1) for name in ("launch", "admit", "release", "restart")},
                "live": Out(plan.ages),
                "bank": Out(plan.banks - 1),
                "slot": Out(range(plan.input_slots), init=plan.input_slots - 1),
                "seen": Out(range(plan.design.history + 2)),
                "later": Out(1),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, plan = Module(), self._plan
        free = Signal(init=1)
        elapsed = Signal(range(plan.interval), reset_less=True)
        m.d.comb += [self.admit.eq(free & self.admissible), self.launch.eq(self.admit | (free & self.live[:-1].any()))]
        expires = ~free & (elapsed == plan.interval - 2)
        m.d.sync += [elapsed.eq(Mux(free, 0, elapsed + 1)), self.release.eq(self.live[0] & expires)]
        restarted = register(m, self.restart, "restarted", reset=True)
        with m.If(self.launch):
            m.d.sync += [free.eq(0), self.live.eq(Cat(self.admit, self.live)), self.bank.eq(~self.bank)]
        with m.Elif(expires | restarted):
            m.d.sync += free.eq(1)
        with m.If(self.admit):
            m.d.sync += [self.slot.eq(self.slot + 1), self.later.eq(self.seen != 0)]
            with m.If(self.seen <= plan.design.history):
                m.d.sync += self.seen.eq(self.seen + 1)
        # Without this, a lone sample would find the array still turning an empty round.
        if plan.ages > 1 and plan.last_old_clock + RESTART_LATENCY < plan.interval - 2:
            m.d.sync += self.restart.eq(~self.live[0] & ~free & (elapsed == plan.last_old_clock + 1))
        return m


class Sequencer(wiring.Component):
    """Plays a round's instructions, one read a clock, with no gap between instructions.

    Ports: `launch`, `restart`, `live`, `bank`, `slot`, `seen` and `later` from the `Pacer`; `step`, this clock's read.
    Latency: a round's first read is 2 clocks after `launch`. Throughput: one read a clock.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan, self._program = plan, program.instructions(plan)
        step = {
            **dict.fromkeys(("reads", "from_input", "ends_pass", "opens_round", "live", "blank", "earlier"), 1),
            "word": range(max(plan.hidden_words, plan.geometry.words(plan.input.count))),
            "bank": plan.banks - 1,
            "slot": range(plan.input_slots),
        }
        inputs = {
            "launch": 1,
            "restart": 1,
            "live": plan.ages,
            "bank": plan.banks - 1,
            "slot": step["slot"],
            "seen": range(plan.design.history + 2),
            "later": 1,
        }
        super().__init__({name: In(shape) for name, shape in inputs.items()} | {"step": Out(data.StructLayout(step))})

    def elaborate(self, platform: Any) -> Module:
        m, step, rom = Module(), self.step, self._program
        counter = Signal(range(len(rom.words)))
        following = Signal(rom.layout, reset_less=True)
        # The ROM's output and `following` hold the next two instructions; they fill after any reset.
        priming = Signal(init=1)
        fetch = Signal(init=1)
        load = Signal()
        # Where the weights take the whole part, a block for the instructions would lie far from this logic.
        target = replace(self._plan.target, small_rom=512) if self._plan.backend.spread else self._plan.target
        fetched = target.bare_rom(m, "instructions", rom.layout, rom.words, counter, fetch)
        with m.If(fetch):
            m.d.sync += [counter.eq(Mux(counter == len(rom.words) - 1, 0, counter + 1)), following.eq(fetched)]

        running = Signal()
        reads = Signal()
        left = Signal(following.left.shape(), reset_less=True)  # a Countdown's value
        current = Signal(rom.layout, reset_less=True)
        held = {
            name: Signal.like(step[name], name=name, reset_less=True)
            for name in ("word", "live", "bank", "slot", "blank", "earlier")
        }
        word, live, bank, slot, blank, earlier = held.values()
        final = Signal()  # this is the instruction's last clock
        final_next = Mux(load, following.single, running & ~final & left[-1])
        continues = final_next & ~Mux(load, following.ends_round, current.ends_round)
        m.d.sync += [
            final.eq(final_next),
            load.eq(continues | self.launch),
            fetch.eq(continues | self.launch | priming),
            priming.eq(0),
            left.eq(left + 1),
            word.eq(word + 1),
        ]
        with m.If(load):
            m.d.sync += [
                current.eq(following),
                running.eq(1),
                reads.eq(following.reads),
                left.eq(following.left),
                word.eq(following.word),
                live.eq(self.live.bit_select(following.age, 1)),
                bank.eq(self.bank ^ following.age),
                earlier.eq(following.lag.any()),
                # Until there are enough samples, a lag reaches back only as far as the first.
                slot.eq(
                    Mux(following.lag < self.seen, self.slot - following.lag, 0)
                    if self._plan.design.history
                    else self.slot
                ),
                blank.eq(following.lag.any() & ~following.from_input & ~self.later),
            ]
        with m.Elif(final):
            m.d.sync += [running.eq(0), reads.eq(0)]
        with m.If(self.restart):
            m.d.sync += [flag.eq(flag.init) for flag in (counter, priming, load, fetch, running, reads, final)]
        m.d.comb += [
            step.reads.eq(reads),
            step.ends_pass.eq(final & current.ends_pass),
            *(step[name].eq(current[name]) for name in ("from_input", "opens_round")),
            *(step[name].eq(value) for name, value in held.items()),
        ]
        return m


def weight_address(m: Module, plan: Plan, launch: Signal, reads: Signal, depth: int) -> tuple[Signal, Signal]:
    """The weight ROM's address and enable, timed so that a word arrives with its operands."""
    lag = 2 - (2 if plan.backend.blank else plan.target.read_latency(depth, plan.design.loadable_bits > 0))
    rewind, enable = delay(m, register(m, launch), lag, "rewind"), delay(m, reads, lag, "fetch", reset=True)
    address = Signal(range(depth), reset_less=True)
    with m.If(rewind | enable):
        m.d.sync += address.eq(Mux(rewind, 0, address + 1))
    return address, enable
