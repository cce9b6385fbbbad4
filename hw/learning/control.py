"""Plays a learning core's instructions."""

from typing import Any

from amaranth import Module, Mux, Signal, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ...golden.learning.design import DITHER_BITS, DITHER_STEP
from ..array.program import Rom
from .program import Op, Program

_COUNTS = ("words", "rows", "wait", "haste")


class Control(wiring.Component):
    """Runs the inference, then the learning if `learns`; or, if `reads`, only the reading of word `word`.

    Ports: `start`, with those three steady from 2 clocks before; `step`, this clock's addresses and flags;
    `done`, which pulses on the last clock.
    Latency: the first step is a clock after `start`. Throughput: a word a clock within an instruction.
    """

    def __init__(self, program: Program) -> None:
        self._program, design = program, program.design
        self._entries = [dict(entry) for entry in (*program.inference, *program.learning, program.reading)]
        self._entries[len(program.inference) - 1]["ends_inference"] = 1
        self._entries[-1]["ends"] = self._entries[-2]["ends"] = 1
        neurons = range(program.first_neuron(len(design.weights)))
        step = {
            "op": len(Op),
            "weight": range(len(design.image())),
            "value": range(program.first_word(len(design.weights))),
            "neuron": neurons,
            "blamed": neurons,
            "drains": range(design.lanes + 1),
            "phase": DITHER_BITS,
            **dict.fromkeys(("opens", "ends_row", "ends"), 1),
        }
        inputs = {"start": In(1), "learns": In(1), "reads": In(1), "word": In(step["weight"])}
        super().__init__(inputs | {"step": Out(data.StructLayout(step)), "done": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m, step = Module(), self.step
        # Counters hold two less than the count, so that their sign marks the last turn.
        shapes = {name: signed(max(e[name] for e in self._entries).bit_length() + 1) for name in _COUNTS}
        shapes["wait"] = signed(max(shapes["wait"].width, shapes["haste"].width))
        spare = {"drains": 0, "blamed": 0}
        rom = Rom.of([spare | entry | {name: entry[name] - 2 for name in _COUNTS} for entry in self._entries], shapes)
        counter = Signal(range(len(rom.words)), reset_less=True)
        entry = self._program.target.bare_rom(m, "instructions", rom.layout, rom.words, counter, 1)
        held = Signal(rom.layout, reset_less=True)
        words, rows, wait = (Signal(shapes[name], name=name, reset_less=True) for name in _COUNTS[:3])
        names = ("weight", "value", "neuron", "phase", "opens")
        weight, value, neuron, phase, opens = (Signal.like(step[name], name=name, reset_less=True) for name in names)
        op, resting, follows, busy, first_phase = Signal(len(Op)), Signal(), Signal(), Signal(), Signal(DITHER_BITS)
        rested, load = resting & wait[-1], self.start | follows
        m.d.comb += self.done.eq(rested & (held.ends | (held.ends_inference & ~self.learns)))
        m.d.sync += [follows.eq(rested & ~self.done), busy.eq(load | (busy & ~self.done))]
        with m.If(~busy):
            m.d.sync += counter.eq(Mux(self.reads, len(rom.words) - 1, 0))
        with m.If(self.done & self.learns):
            m.d.sync += first_phase.eq(first_phase + DITHER_STEP)
        with m.If(resting):
            m.d.sync += [wait.eq(wait - 1), resting.eq(~wait[-1])]
        with m.If(load):
            m.d.sync += [held.eq(entry), op.eq(entry.op), counter.eq(counter + 1), opens.eq(1)]
            m.d.sync += [words.eq(entry.words), rows.eq(entry.rows), phase.eq(first_phase)]
            m.d.sync += wait.eq(Mux(self.learns, entry.haste, entry.wait))
            m.d.sync += [
                weight.eq(Mux(self.reads, self.word, entry.weight)),
                value.eq(entry.value),
                neuron.eq(entry.neuron),
            ]
        with m.Elif(busy & ~resting):
            m.d.sync += [weight.eq(weight + held.stride), value.eq(value + 1), words.eq(words - 1), opens.eq(0)]
            with m.If(words[-1]):
                m.d.sync += [words.eq(held.words), value.eq(held.value), rows.eq(rows - 1), neuron.eq(neuron + 1)]
                m.d.sync += phase.eq(phase + DITHER_STEP)
                with m.If(rows[-1]):
                    m.d.sync += [op.eq(0), resting.eq(1)]
        m.d.comb += [
            *(step[name].eq(signal) for name, signal in zip(names, (weight, value, neuron, phase, opens), strict=True)),
            *(step.op.eq(op), step.blamed.eq(held.blamed), step.drains.eq(held.drains)),
            *(step.ends_row.eq(words[-1]), step.ends.eq(words[-1] & rows[-1])),
        ]
        return m


class Steps:
    """The control's step as it was some clocks ago."""

    def __init__(self, m: Module, step: Any) -> None:
        m.submodules.steps = self._m = Module()  # of its own, so that a caller's `If` does not gate it
        self._late = {(name, 0): step[name] for name, _ in step.shape()}

    def field(self, name: str, clocks: int) -> Any:
        if (name, clocks) not in self._late:
            earlier = self.field(name, clocks - 1)
            self._late[name, clocks] = late = Signal(len(earlier), name=name, reset_less=name != "op")
            self._m.d.sync += late.eq(earlier)
        return self._late[name, clocks]

    def does(self, op: Op, clocks: int, *flags: str) -> Any:
        result = self.field("op", clocks)[op]
        for flag in flags:
            result &= self.field(flag, clocks)
        return result
