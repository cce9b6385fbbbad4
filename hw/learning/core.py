"""A learning core: its packets, its memories of values and errors, and its output."""

from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.formats import Format
from ...golden.learning.design import ERROR, FIELDS, VALUE, WORD, Command, LearningDesign, Rule
from ..activation import saturate
from ..array.mac_array import MacArray
from ..buffers import Framer, Queue
from ..loader import Image
from ..pipeline import delay, every, packet, register, shape_of
from ..reductions import Argmax
from ..target import PORTABLE, Target
from .control import Control, Steps
from .errors import along, hidden_error, narrowed, output_error
from .lanes import Lanes
from .program import STARTS_AFTER, Op, Program


class LearningCore(wiring.Component):
    """Infers, learns and reads out weights on `design.lanes` multipliers. A front gets `front_lanes` more.

    Ports: `i`, a stream of the packets of `golden.learning.design`; `o`, one packet of outputs for each,
    made before any learning. A reset keeps the weights, but leaves a step that it interrupts half done.
    Latency: `latency`. Throughput: a sample every `interval` clocks, or `step_interval` if it is learnt from.
    """

    def __init__(self, design: LearningDesign, target: Target = PORTABLE, front_lanes: int = 1) -> None:
        self.program = program = Program(design, target, front_lanes)
        self.input, self.output = design.ports
        self.latency, self.interval, self.step_interval = program.latency, program.interval, program.step_interval
        i, o = (stream.Signature(packet(shape_of(WORD), port.per_beat)) for port in design.ports)
        super().__init__({"i": In(i), "o": Out(o)})

    def elaborate(self, platform: Any) -> Module:
        m, program, design = Module(), self.program, self.program.design
        m.submodules.control = control = Control(program)
        steps = Steps(m, control.step)
        header, beat = self._intake(m, control.done)
        command, _, index, extra = header[: len(FIELDS)]
        exists = register(m, index.as_unsigned() < len(design.image()), "exists")
        has_target = (index.as_unsigned() < design.neurons) | (not design.needs_index)
        m.d.comb += [
            control.start.eq(delay(m, beat.valid & beat.payload.last, STARTS_AFTER, "start", reset=True)),
            control.learns.eq(register(m, (command == Command.LEARN) & has_target, "learns")),
            control.reads.eq(register(m, command == Command.READ, "reads")),
            control.word.eq(Mux(exists, index, 0)),
        ]
        selected = Signal(design.lanes, reset_less=True)
        asked = register(m, Cat(exists & (extra == lane) for lane in range(design.lanes)), "asked")
        m.d.sync += selected.eq(Mux(steps.does(Op.READ, 2), selected << 1, asked))

        neurons = program.first_neuron(len(design.weights))
        errors, notes = (
            program.target.ram(m, name, fmt.bits, neurons) for name, fmt in (("errors", ERROR), ("notes", VALUE))
        )
        error_read, note_read, error_write, note_write = (
            errors.read_port(),
            notes.read_port(),
            errors.write_port(),
            notes.write_port(),
        )
        hidden = Signal(shape_of(VALUE))
        values = self._values(m, steps, beat, hidden)
        lanes = Lanes(m, program, steps, values, error_read.data.as_signed(), selected)
        value = narrowed(m, lanes.total, design.weight_format.fraction, shape_of(VALUE))
        winner = self._outputs(m, steps, lanes.total, value)

        # A neuron's note is what its error will need: its slope if it is hidden, else its output.
        at, note = program.values_at, register(m, note_read.data.as_signed(), "note")
        m.d.comb += [
            *(note_read.addr.eq(steps.field("neuron", 0)), error_read.addr.eq(steps.field("neuron", 0))),
            *(note_write.en.eq(steps.does(Op.OUTPUT, at, "ends_row")), note_write.addr.eq(steps.field("neuron", at))),
            note_write.data.eq(value),
            error_write.en.eq(steps.does(Op.ERROR, program.errors_at)),
            error_write.addr.eq(steps.field("neuron", program.errors_at)),
            error_write.data.eq(output_error(m, program, steps, header, note, winner)),
        ]
        if design.activation and design.slope:
            assert lanes.blame is not None
            at = program.hidden_at
            activated, slope = (
                delay(m, along(m, program, curve, value, name), at - program.values_at - program.curve_latency(curve))
                for name, curve in (("activation", design.activation), ("slope", design.slope))
            )
            m.d.comb += hidden.eq(activated)
            with m.If(steps.does(Op.HIDDEN, at, "ends_row")):
                m.d.comb += [
                    note_write.en.eq(1),
                    note_write.addr.eq(steps.field("neuron", at)),
                    note_write.data.eq(slope),
                ]
            wanted, blames, neuron, error = hidden_error(m, program, steps, lanes.blame, note)
            with m.If(~steps.does(Op.ERROR, 0)):
                m.d.comb += note_read.addr.eq(wanted)
            with m.If(blames):
                m.d.comb += [error_write.en.eq(1), error_write.addr.eq(neuron), error_write.data.eq(error)]
        return m

    def _intake(self, m: Module, done: Value) -> tuple[Any, Any]:
        """The packet's header, and the stream of the first learning layer's inputs."""
        design, per_beat = self.program.design, self.input.per_beat
        m.submodules.framer = framer = Framer(self.input)
        wiring.connect(m, wiring.flipped(self.i), framer.i)
        working, answering, in_inputs, beat = Signal(), Signal(), Signal(), framer.o
        ends = beat.valid & beat.payload.last
        answered = self.o.valid & self.o.ready & self.o.payload.last
        still = Cat(ends | (working & ~done), ends | (answering & ~answered))
        m.d.sync += Cat(working, answering).eq(still)
        m.d.comb += framer.open.eq(~register(m, still.any(), "closed", reset=True))
        header = Signal(data.ArrayLayout(shape_of(WORD), design.header), reset_less=True)
        header_ends = every(m, "header_beats", design.header // per_beat, beat.valid & ~in_inputs)
        with m.If(beat.valid & ~in_inputs):
            m.d.sync += [
                header.eq(Cat(header.as_value()[WORD.bits * per_beat :], beat.payload.data)),
                in_inputs.eq(header_ends),
            ]
        with m.If(ends):
            m.d.sync += in_inputs.eq(0)
        shape = shape_of(design.features.format)
        inputs = stream.Signature(packet(shape, per_beat)).create()
        if design.front and self.program.front:
            m.submodules.front = front = MacArray(design.front, self.program.front)
            m.d.comb += front.o.ready.eq(1)
            inputs = front.i  # it is never full, since it has one sample at a time
        m.d.comb += [inputs.valid.eq(beat.valid & in_inputs), inputs.payload.last.eq(beat.payload.last)]
        m.d.comb += [
            ours.eq(saturate(theirs, shape))
            for ours, theirs in zip(inputs.payload.data, beat.payload.data, strict=True)
        ]
        return header, front.o if design.front else inputs

    def _values(self, m: Module, steps: Steps, beat: Any, hidden: Value) -> Any:
        """The memory of every layer's inputs. Its constants and padding are there from power-up."""
        program, design, per_beat = self.program, self.program.design, self.input.per_beat
        sizes, lanes = [weights.shape[1] - 1 for weights in design.weights], design.lanes
        image = design.image([np.append(np.zeros(size, int), design.constant)[None] for size in sizes])
        memory = program.target.ram(m, "values", lanes * VALUE.bits, len(image), Image.of(image, VALUE.bits).words)
        write, read = memory.write_port(granularity=VALUE.bits), memory.read_port()
        word, group, lane = Signal.like(write.addr), Signal(lanes // per_beat, init=1), Signal(lanes, init=1)
        real = Cat(~beat.payload.last | (place <= (sizes[0] - 1) % per_beat) for place in range(per_beat))
        codes = Cat(register(m, code, "input", shape_of(VALUE)) for code in beat.payload.data)
        mask, written = Mux(beat.valid, Cat(Mux(flag, real, 0) for flag in group), 0), codes.replicate(len(group))
        with m.If(beat.valid):
            m.d.sync += [word.eq(word + group[-1]), group.eq(group.rotate_left(1))]
            with m.If(beat.payload.last):
                m.d.sync += [word.eq(0), group.eq(1)]
        address = word
        if len(sizes) > 1:
            at, place = program.hidden_at, Signal.like(word, name="place", reset_less=True)
            stores = steps.does(Op.HIDDEN, at, "ends_row")
            with m.If(steps.does(Op.HIDDEN, at - 1, "opens")):
                starts = (
                    Mux(steps.field("value", at - 1) == program.first_word(k), program.first_word(k + 1), 0)
                    for k in range(len(sizes) - 1)
                )
                m.d.sync += [place.eq(sum(starts)), lane.eq(1)]
            with m.Elif(stores):
                m.d.sync += [place.eq(place + lane[-1]), lane.eq(lane.rotate_left(1))]
            mask, address = Mux(stores, lane, mask), Mux(stores, place, word)
            written = Mux(register(m, stores, "stored"), register(m, hidden, "hidden").replicate(lanes), written)
        m.d.comb += [
            write.en.eq(register(m, mask, "mask", reset=True)),
            write.addr.eq(register(m, address, "address")),
            write.data.eq(written),
            read.addr.eq(steps.field("value", 0)),
        ]
        return data.ArrayLayout(shape_of(VALUE), lanes)(register(m, read.data, "values"))

    def _outputs(self, m: Module, steps: Steps, total: Value, value: Value) -> Value:
        """Queues the output packet, and returns the winner."""
        program, design = self.program, self.program.design
        competes = design.rule is Rule.COMPETITIVE
        at, score = (program.sums_at, ~total) if competes else (program.values_at, value)
        m.submodules.argmax = argmax = Argmax(Format(len(score)), design.neurons)
        m.submodules.queue = queue = Queue(self.o.payload.shape(), design.output.count, program.target)
        wiring.connect(m, queue.o, wiring.flipped(self.o))
        m.d.comb += [
            argmax.i.valid.eq(steps.does(Op.OUTPUT, at, "ends_row")),
            argmax.i.payload.data.eq(score),
            argmax.i.payload.last.eq(steps.field("ends", at)),
            queue.i.valid.eq(argmax.o.valid if competes else argmax.i.valid),
            queue.i.payload.data[0].eq(argmax.o.payload.data if competes else value),
            queue.i.payload.last.eq(1 if competes else argmax.i.payload.last),
        ]
        with m.If(steps.does(Op.READ, program.sums_at)):
            m.d.comb += [queue.i.valid.eq(1), queue.i.payload.data[0].eq(total)]
            m.d.comb += queue.i.payload.last.eq(steps.field("ends", program.sums_at))
        with m.If(argmax.o.valid):
            return register(m, argmax.o.payload.data, "winner")
