"""Runs a whole design on one shared grid of multipliers."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.design import Design
from ..buffers import InputBuffer, count_tokens
from ..loader import Loader
from ..memories import blank_ram
from ..pipeline import delay, packet, register, shape_of
from ..target import PORTABLE, Target
from . import program
from .grid import Grid
from .plan import Plan
from .planner import rank_plans
from .results import Results
from .sequencer import Pacer, Sequencer, weight_address

DEFAULT_LANES = 16


class MacArray(wiring.Component):
    """Every layer of `design` on `lanes` multipliers, with input, layers and output overlapped.

    `Design.of_matrix` makes it a plain matrix-vector product. `lanes` may also be a ready `Plan`.

    Ports: `i` and `o`, streams with `data` (`input.per_beat` and `output.per_beat` codes) and `last`.
    A packet that is too short is padded with code 0, and one that is too long is cut.
    A loadable design also has `weights`, a stream that takes `loader.to_bytes(program.images(plan))`.
    Samples wait while a load is under way or incomplete, and a load waits for the samples inside.
    Latency: `latency`, from the first beat in to the last beat out.
    Throughput: a sample every `interval` clocks.
    """

    def __init__(self, design: Design, lanes: int | Plan = DEFAULT_LANES, target: Target = PORTABLE) -> None:
        self.plan = plan = lanes if isinstance(lanes, Plan) else rank_plans(design, [lanes], target)[0]
        self.input, self.output, self.latency, self.interval = (plan.input, plan.output, plan.latency, plan.interval)
        i, o = (stream.Signature(packet(shape_of(port.format), port.per_beat)) for port in (plan.input, plan.output))
        weights = {"weights": In(stream.Signature(8))} if design.loadable_bits else {}
        super().__init__({"i": In(i), "o": Out(o)} | weights)

    def elaborate(self, platform: Any) -> Module:
        m, plan = Module(), self.plan
        geometry, target = plan.geometry, plan.target
        m.submodules.inputs = inputs = InputBuffer(
            plan.input, geometry.columns, plan.input_slots, target, plan.design.history
        )
        m.submodules.pacer = pacer = Pacer(plan)
        m.submodules.sequencer = sequencer = Sequencer(plan)
        m.submodules.grid = grid = Grid(geometry, plan.backend)
        writes, whole = self._loading(m, inputs) if plan.design.loadable_bits else ({}, 1)
        m.submodules.results = results = Results(plan, sequencer.step.shape(), grid.sums.shape(), writes.get("routes"))
        wiring.connect(m, wiring.flipped(self.i), inputs.i)
        wiring.connect(m, results.o, wiring.flipped(self.o))

        step, admitted = sequencer.step, register(m, pacer.admit, "admitted", reset=True)
        delivered = register(m, self.o.valid & self.o.ready & self.o.payload.last, "delivered", reset=True)
        room = count_tokens(m, "credits", plan.credits, True, delivered, admitted)
        m.d.comb += [
            pacer.admissible.eq(inputs.waiting & room),
            *(
                getattr(sequencer, name).eq(getattr(pacer, name))
                for name in ("launch", "restart", "live", "bank", "slot", "seen", "later")
            ),
            inputs.claim.eq(admitted),
            inputs.enabled.eq(whole),
            inputs.release.eq(pacer.release),
            inputs.slot.eq(step.slot),
            inputs.word.eq(step.word),
            inputs.read.eq(target.read_enable(step.reads & step.from_input)),
            results.step.eq(step),
            results.sums.eq(grid.sums),
        ]

        fetch = plan.backend.fetch_latency
        m.d.comb += [
            grid.operands.eq(self._operands(m, step, inputs.values, results.write, grid.operands)),
            grid.weights.eq(self._weights(m, pacer.launch, step.reads, writes.get("weights"))),
            # A pass starts on the clock after one that ended a pass or read nothing.
            grid.first.eq(delay(m, step.ends_pass | ~step.reads, fetch + 1, "first")),
            grid.last.eq(delay(m, step.ends_pass, fetch, "last")),
        ]
        return m

    def _operands(self, m: Module, step: Any, inputs: Any, write: Any, like: Any) -> Any:
        """The word that `step` reads, `fetch_latency` clocks later."""
        plan, fetched = self.plan, Signal.like(like)
        # With a clock to spare, each memory has a register straight after it, which a block RAM can take over.
        early = int(plan.backend.fetch_latency > 2)
        operands = list(delay(m, inputs, early, "input_word"))
        if plan.hidden_words:
            from_input, hidden = delay(m, step.from_input, 1 + early, "from_input"), self._hidden(m, step, write, early)
            operands = [Mux(from_input, *pair) for pair in zip(operands, hidden, strict=True)]
        m.d.comb += [lane.eq(operand) for lane, operand in zip(fetched, operands, strict=True)]
        return delay(m, fetched, plan.backend.fetch_latency - 1 - early, "operands")

    def _weights(self, m: Module, launch: Signal, reads: Signal, writes: Any) -> Any:
        """The weights that go with those operands."""
        plan, rom = self.plan, program.weights(self.plan)
        address, enable = weight_address(m, plan, launch, reads, len(rom.words))
        if plan.backend.blank:
            weights = blank_ram(m, "weights", len(rom.words), address, enable, writes)
        elif plan.backend.spread:
            weights = plan.target.spread_rom(m, "weights", rom.image.width, rom.words, address, writes)
        else:
            weights = plan.target.rom(m, "weights", rom.layout, rom.words, address, enable, writes)
        return delay(m, weights, plan.target.fetch_latency - 2, "weights")

    def _loading(self, m: Module, inputs: InputBuffer) -> tuple[dict[str, Any], Value]:
        """The memories' write ports, and whether the weights are whole, so that a sample may start."""
        plan, images = self.plan, program.images(self.plan)
        m.submodules.loader = loader = Loader(images)
        wiring.connect(m, wiring.flipped(self.weights), loader.i)
        inside = Signal(range(plan.input_slots + plan.credits + 2))
        enters = register(m, inputs.begins, "enters", reset=True)
        leaves = register(m, self.o.valid & self.o.ready & self.o.payload.last, "leaves", reset=True)
        # A reset does not undo a load, nor mend one that was cut short.
        whole = Signal(init=not plan.backend.blank, reset_less=True)
        asked = register(m, self.weights.valid, "asked", reset=True)
        m.d.sync += [
            inside.eq(inside + enters - leaves),
            loader.allowed.eq(asked & self.weights.valid & (inside == 0) & ~enters),
        ]
        with m.If(loader.done | loader.busy):
            m.d.sync += whole.eq(loader.done)
        return {name: loader.writes[name] for name in images}, whole & ~loader.busy & ~asked

    def _hidden(self, m: Module, step: Any, write: Any, wait: int) -> list[Value]:
        """The memory between layers; returns the word that `step` reads, `1 + wait` clocks later."""
        plan = self.plan
        layout = data.ArrayLayout(signed(plan.design.operand_bits), plan.geometry.columns)
        memory = plan.target.ram(m, "hidden", layout.size, plan.hidden_words * plan.banks)
        writer, reader = memory.write_port(granularity=len(write.values.as_value())), memory.read_port()
        m.d.comb += [
            writer.addr.eq(Cat(write.bank, write.word)),
            writer.data.eq(write.values.as_value().replicate(len(write.groups))),
            writer.en.eq(write.groups),
            reader.addr.eq(Cat(step.bank ^ step.earlier if plan.backend.feeds_back else step.bank, step.word)),
            reader.en.eq(plan.target.read_enable(step.reads & ~step.from_input)),
        ]
        word = delay(m, reader.data, wait, "hidden_word")
        if plan.backend.feeds_back:  # the first sample after a reset has nothing before it
            word = Mux(delay(m, step.blank, 1 + wait, "blank"), 0, word)
        return list(layout(word))
