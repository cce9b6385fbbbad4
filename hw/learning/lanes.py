"""The multipliers that serve the forward pass, the backward pass and the update in turn."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data

from ...golden.learning.design import DITHER_BITS, VALUE, WORD, Rule
from ..activation import saturate
from ..loader import Image
from ..pipeline import delay, neighbourhoods, register, shape_of, sum_tree
from .control import Steps
from .program import OPERANDS_AT, Op, Program


class Lanes:
    """`error` comes 1 clock after its step and `values` 2, and `selected` marks the lane to read out.

    `total` is a row's sum at `program.sums_at`. `blame` gives one lane's backward sum a clock, from
    `products_at` + 2 after a BACK's last step. Every accumulator holds the sum of any weights and values.
    """

    def __init__(self, m: Module, program: Program, steps: Steps, values: Any, error: Value, selected: Value) -> None:
        self._m, self._program, self._steps = m, program, steps
        design = program.design
        weights, write = self._memory("weights", design.image(), 0)
        pairs = []
        for lanes, local in neighbourhoods(m, design.lanes):
            updates, reads, decays = (
                local(steps.does(op, 1), op.name.lower()) for op in (Op.UPDATE, Op.READ, Op.DECAY)
            )
            takes_error = local(steps.does(Op.UPDATE, 1) | steps.does(Op.BACK, 1), "takes_error")
            own_error = local(error, "error")
            for lane in lanes:
                weight, value = weights[lane], values[lane]
                as_value = weight.shift_right(design.weight_format.fraction - VALUE.fraction)
                if design.rule is Rule.COMPETITIVE:
                    a, b = Mux(reads, weight, value - as_value), value - as_value
                else:
                    a, b = Mux(updates, Mux(decays, as_value, value) if design.square else value, weight), value
                b = Mux(reads, selected[lane], Mux(takes_error, own_error, b))
                pairs.append((register(m, a, "a", shape_of(WORD)), register(m, b, "b", shape_of(WORD))))
        products = program.target.multiply(m, pairs)
        self.total = self._forward(products)
        self.blame = self._backward(products) if len(design.weights) > 1 else None
        self._update(products, weights, write)

    def _memory(self, name: str, image: Any, reads_at: int) -> tuple[Any, Any]:
        """The word of the step `reads_at` clocks ago, 2 clocks on; and the write port."""
        m, design = self._m, self._program.design
        layout = data.ArrayLayout(shape_of(design.weight_format), design.lanes)
        write = Signal((content := Image.of(image, design.weight_format.bits)).write_port, name=name)
        words, address = content.words, self._steps.field("weight", reads_at)
        return register(
            m, self._program.weight_memories.bare_rom(m, name, layout, words, address, 1, write, "learnt"), name
        ), write

    def _forward(self, products: list[Value]) -> Value:
        m, design, at = self._m, self._program.design, self._program.sums_at - 1
        operand = VALUE.bits + 1 if design.rule is Rule.COMPETITIVE else design.weight_format.bits
        bits = operand + VALUE.bits + 1 + max(weights.shape[1] for weights in design.weights).bit_length()
        part, total = sum_tree(m, products, bits), Signal(signed(bits), reset_less=True)
        fresh = register(m, self._steps.field("opens", at - 1) | self._steps.field("ends_row", at), "fresh")
        m.d.sync += total.eq(Mux(fresh, part, total + part))
        return total

    def _backward(self, products: list[Value]) -> Value:
        m, design, at = self._m, self._program.design, self._program.products_at
        bits = design.weight_format.bits + WORD.bits + max(map(len, design.weights[1:])).bit_length()
        size = min(max(map(len, design.weights[:-1])), design.lanes)
        held = [Signal(signed(bits), name="held", reset_less=True) for _ in range(size)]
        for lanes, local in neighbourhoods(m, size):
            opens = local(self._steps.field("opens", at - 1), "opens")
            complete = local(self._steps.does(Op.BACK, at, "ends"), "complete")
            for lane in lanes:
                total = Signal(signed(bits), name="blame", reset_less=True)
                m.d.sync += total.eq(Mux(opens, products[lane], total + products[lane]))
                m.d.sync += held[lane].eq(Mux(complete, total, held[lane + 1]) if lane + 1 < size else total)
        return held[0]

    def _update(self, products: list[Value], weights: Any, write: Any) -> None:
        m, program, design = self._m, self._program, self._program.design
        at, shift, shape = program.products_at, design.update_shift, shape_of(design.weight_format)

        def phase(clocks: int) -> Value:
            return self._steps.field("phase", clocks) if design.dither else Const(1 << DITHER_BITS - 1, DITHER_BITS)

        changes = []
        for lanes, local in neighbourhoods(m, design.lanes):
            dither = (local(phase(at - 1), "phase") if design.dither else phase(at)).shift_left(shift - DITHER_BITS)
            changes += [register(m, (products[lane] + dither).shift_right(shift), "change") for lane in lanes]
        if design.momentum:
            velocities, keep = self._memory("velocities", 0 * design.image(), at - 2)
            for lane, velocity in enumerate(velocities):
                friction = (velocity + phase(at)[-design.momentum :]).shift_right(design.momentum)
                faster = register(m, register(m, velocity - friction, "slowed") + changes[lane], "faster")
                changes[lane] = register(m, saturate(faster, shape), "velocity", shape)
            self._write(keep, changes, at + 3)
        old = delay(m, weights, program.written_at - 2 - (OPERANDS_AT - 1), "old")
        moved = [register(m, weight + change, "moved") for weight, change in zip(old, changes, strict=True)]
        self._write(write, [register(m, saturate(value, shape), "new", shape) for value in moved], program.written_at)

    def _write(self, port: Any, values: list[Value], at: int) -> None:
        self._m.d.comb += [
            port.en.eq(self._steps.does(Op.UPDATE, at)),
            port.addr.eq(self._steps.field("weight", at)),
            port.data.eq(Cat(values)),
        ]
