"""What becomes of the grid's sums: bias, shift and activation, then memory or an output queue."""

from typing import Any

from amaranth import Array, Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ...golden.design import MAX_SUM_BITS, Softmax
from ..buffers import Queue, join_packets
from ..pipeline import Countdown, delay, multiply_in_logic, packet, register, shape_of
from ..reductions import Argmax, SoftmaxUnit
from . import program
from .plan import Plan


class Results(wiring.Component):
    """Finishes `drain` sums a clock, following the routes ROM.

    Ports: `step`, the sequencer's read; `sums`, from the grid `backend.sums_at` clocks after a pass's
    last read. `write` stores hidden values, and `o` is the design's output stream.
    `probe_valid`, `probe_index` and `probe_sums` show every sum, with its offset, to the test bench.
    Latency: from sums to `write`, 1 + the shifter's + the activation's. Throughput: `drain` sums a clock.
    """

    def __init__(self, plan: Plan, step: data.StructLayout, sums: data.ArrayLayout, writes: Any = None) -> None:
        self._plan, self._routes, self._writes = plan, program.routes(plan), writes
        geometry = plan.geometry
        write = {
            "values": data.ArrayLayout(signed(plan.design.operand_bits), geometry.drain),
            "groups": geometry.columns // geometry.drain,
            "word": range(plan.hidden_words),
            "bank": plan.banks - 1,
        }
        output = stream.Signature(packet(shape_of(plan.output.format), plan.output.per_beat))
        super().__init__({"step": In(step), "sums": In(sums), "write": Out(data.StructLayout(write)), "o": Out(output)})

    def elaborate(self, platform: Any) -> Module:
        m, backend = Module(), self._plan.backend
        route, valid, live, bank, index = self._follow_routes(m)
        sums = list(self.sums)
        if backend.gain_bits:
            sums = [multiply_in_logic(m, total, route[f"gain{k}"]) for k, total in enumerate(sums)]
            route, live, bank, index = (delay(m, value, backend.gain_latency) for value in (route, live, bank, index))
            valid = delay(m, valid, backend.gain_latency, "valid", reset=True)
        sums = [total + route[f"offset{k}"] for k, total in enumerate(sums)]
        biased = [register(m, total, "biased", signed(backend.biased_bits)) for total in sums]
        shifted = []
        for lane, value in enumerate(biased):
            to_even = register(m, route[f"to_even{lane}"], "to_even") if len(route[f"to_even{lane}"]) else None
            shifted.append(backend.shifter.build(m, value, register(m, route[f"shift{lane}"], "amount"), to_even))

        self._probe(m, valid & live, index, sums)
        lag = 1 + backend.shifter.latency
        if backend.hidden:
            self._store_hidden(m, shifted, route, valid, bank, lag)
        paths = [
            self._path(m, k, shifted, valid & live & route.heads[k], route.last, lag) for k in range(len(backend.paths))
        ]
        heads = len(self._plan.design.heads)
        for index, path in zip(backend.reduced, paths[heads:], strict=True):
            self._store_reduced(m, index, *path)
        join_packets(m, [self._queue(m, head, *path) for head, path in enumerate(paths[:heads])], self.o)
        return m

    def _probe(self, m: Module, valid: Value, index: Value, totals: list[Value]) -> None:
        """Nothing reads these signals, so synthesis removes them."""
        lanes = max(len(group) for _, group in self._plan.results)
        sums = Signal(data.ArrayLayout(signed(MAX_SUM_BITS + 2), lanes), name="probe_sums")
        m.d.comb += [Signal(name="probe_valid").eq(valid), Signal(max(len(index), 1), name="probe_index").eq(index)]
        m.d.comb += [probe.eq(total) for probe, total in zip(sums, totals, strict=False)]

    def _follow_routes(self, m: Module) -> tuple[Any, Value, Value, Value, Value]:
        """The route of the sums now leaving the grid, with its valid and live flags, its bank and its index."""
        plan, rom, step = self._plan, self._routes, self.step
        lookup = plan.target.read_latency(len(rom.words), self._writes is not None)
        early = plan.backend.sums_at(plan.geometry) - lookup - 1
        ends = delay(m, step.ends_pass, early, "ends", reset=True)
        opens, new_live, new_bank = (delay(m, step[name], early, name) for name in ("opens_round", "live", "bank"))
        index = Signal(range(len(rom.words)), reset_less=True)
        draining = Signal()
        left = Countdown("left", plan.geometry.drain_cycles - 1)
        live = Signal(reset_less=True)
        bank = Signal.like(step.bank, reset_less=True)
        m.d.sync += left.step()
        with m.If(draining):
            m.d.sync += [index.eq(index + 1), draining.eq(~left.expired)]
        with m.If(ends):
            m.d.sync += [
                draining.eq(1),
                left.start(plan.geometry.drain_cycles - 1),
                live.eq(new_live),
                bank.eq(new_bank),
            ]
            with m.If(opens):
                m.d.sync += index.eq(0)
        route = plan.target.rom(m, "routes", rom.layout, rom.words, index, draining, self._writes)
        valid = delay(m, draining, lookup, "valid", reset=True)
        return route, valid, delay(m, live, lookup), delay(m, bank, lookup), delay(m, index, lookup)

    def _store_hidden(self, m: Module, shifted: list[Value], route: Any, valid: Value, bank: Value, lag: int) -> None:
        backend, write = self._plan.backend, self.write
        slowest = max(logic.latency for logic in backend.hidden)
        kind = delay(m, route.kind, lag + slowest, "kind")
        for lane, value in enumerate(shifted):
            choices = [
                delay(m, logic.build(m, value, f"table{k}_{lane}"), slowest - logic.latency)
                for k, logic in enumerate(backend.hidden)
            ]
            chosen = choices[0] if len(choices) == 1 else register(m, Array(choices)[kind].as_value(), "activated")
            m.d.comb += write.values[lane].eq(chosen)
        lag += backend.hidden_latency
        stores, group = (delay(m, valid & route.hidden, lag - 1, "stores", reset=True), delay(m, route.group, lag - 1))
        groups = Cat(stores & (group == k) for k in range(len(write.groups)))
        m.d.comb += [
            write.groups.eq(register(m, groups, "groups", reset=True)),
            write.word.eq(delay(m, route.word, lag, "word")),
            write.bank.eq(delay(m, bank, lag, "bank")),
        ]

    def _store_reduced(self, m: Module, index: int, valid: Value, last: Value, values: list[Value]) -> None:
        """The schedule pauses while a softmax's results are written, so the port is free."""
        plan, write = self._plan, self.write
        word, group = Signal(range(plan.hidden_words)), Signal(len(write.groups), init=1)
        with m.If(valid):
            m.d.sync += [word.eq(Mux(last, 0, word + group[-1])), group.eq(Mux(last, 1, group.rotate_left(1)))]
            m.d.comb += [
                write.values[0].eq(values[0]),
                write.groups.eq(group),
                write.word.eq(word + plan.first_word[index + 1]),
            ]

    def _path(
        self, m: Module, head: int, shifted: list[Value], valid: Value, last: Value, lag: int
    ) -> tuple[Any, Any, Any]:
        """One serial layer's activation and reduction: their valid and last flags, and their values."""
        plan, per_beat = self._plan, self._plan.output.per_beat
        layer, logic = plan.design.layers[plan.backend.serial[head]], plan.backend.paths[head]
        values = [logic.build(m, shifted[lane], f"head{head}_table{lane}") for lane in range(per_beat)]
        valid, last = (delay(m, valid, lag + logic.latency, "valid", reset=True), delay(m, last, lag + logic.latency))
        if layer.reduction:
            scores = layer.transfer.format
            m.submodules[f"reduction{head}"] = unit = (
                SoftmaxUnit(layer.reduction, scores, layer.neurons, plan.target)
                if isinstance(layer.reduction, Softmax)
                else Argmax(scores, layer.neurons)
            )
            m.d.comb += [unit.i.valid.eq(valid), unit.i.payload.data.eq(values[0]), unit.i.payload.last.eq(last)]
            valid, last, values = unit.o.valid, unit.o.payload.last, [unit.o.payload.data]
        return valid, last, values

    def _queue(self, m: Module, head: int, valid: Value, last: Value, values: list[Value]) -> Any:
        plan, per_beat = self._plan, self._plan.output.per_beat
        layer = plan.design.layers[plan.design.heads[head] - 1]
        depth = plan.credits * -(-layer.size // per_beat)
        m.submodules[f"queue{head}"] = queue = Queue(packet(shape_of(layer.format), per_beat), depth, plan.target)
        m.d.comb += [queue.i.valid.eq(valid), queue.i.payload.last.eq(last)]
        for lane, value in enumerate(values):
            is_padding = lane > (layer.size - 1) % per_beat
            m.d.comb += queue.i.payload.data[lane].eq(Mux(last, 0, value) if is_padding else value)
        return queue.o
