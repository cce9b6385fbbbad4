"""Each neuron's error: by the rule for an output, and from the layer above for a hidden one."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value

from ...golden.formats import Rounding
from ...golden.learning.design import ERROR, FIELDS, ONE, RATE_BITS, SLOPE, VALUE, Curve, Rule
from ..activation import TransferLogic, finish_sum, rounding_offset, saturate
from ..pipeline import delay, multiply_in_logic, register, shape_of, tree_latency
from .control import Steps
from .program import Op, Program


def along(m: Module, program: Program, curve: Curve, value: Value, name: str) -> Value:
    """In `program.curve_latency(curve)` clocks."""
    return finish_sum(m, value, 0, curve.shift, TransferLogic(curve.transfer, program.target), name)


def _rounded(value: Value, shift: int) -> Value:
    return (value + rounding_offset(shift, Rounding.HALF_UP)).shift_right(shift)


def narrowed(m: Module, total: Value, shift: int, shape: Any) -> Value:
    """Rounded and saturated, in 2 clocks."""
    return register(m, saturate(register(m, _rounded(total, shift), "rounded"), shape), "narrowed", shape)


class Places:
    """The row and column, on the map, of the neuron that `advances` has counted to."""

    def __init__(self, m: Module, program: Program, advances: Value, ends: Value) -> None:
        design = program.design
        self.row, self.column = Signal(range(design.neurons // design.columns + 1)), Signal(range(design.columns))
        wraps = self.column == design.columns - 1
        with m.If(advances):
            m.d.sync += [
                self.column.eq(Mux(wraps | ends, 0, self.column + 1)),
                self.row.eq(Mux(ends, 0, self.row + wraps)),
            ]


def output_error(m: Module, program: Program, steps: Steps, header: Any, output: Value, winner: Value) -> Value:
    """The scaled error at `program.errors_at`, from the `output` that comes 2 clocks after its ERROR step."""
    design, (_, rate, index, extra) = program.design, header[: len(FIELDS)]
    number = register(m, steps.field("neuron", 0) - program.first_neuron(len(design.weights) - 1), "number")
    chosen, wins = (register(m, number == other, "is") for other in (index, winner))
    if design.targets:
        targets = header[len(FIELDS) : len(FIELDS) + design.targets]
        wanted = register(m, targets[number.as_unsigned()[: (design.targets - 1).bit_length()]], "wanted")
        error = wanted - output
    elif design.rule is Rule.HEBB:
        error = output
    elif design.rule is Rule.REWARD:
        error = Mux(chosen, extra - output, 0)
    elif design.rule is Rule.PERCEPTRON:
        error = (chosen - wins).shift_left(VALUE.fraction)
    elif design.rule is Rule.COMPETITIVE:
        error = Mux(_near(m, program, steps, winner, extra), ONE, 0)
    else:
        error = chosen.shift_left(VALUE.fraction) - Mux(output[-1], 0, Mux(output[VALUE.fraction :].any(), ONE, output))
    if design.square:
        lag = program.curve_latency(design.square)
        error = Mux(
            steps.does(Op.DECAY, 2 + lag), -along(m, program, design.square, output, "square"), delay(m, error, lag)
        )
    # One bit more than is kept, so that adding one and halving rounds.
    error = (register(m, error, "error") | Const(0, shape_of(VALUE))).shift_left(ERROR.fraction - VALUE.fraction + 1)
    error = register(m, register(m, error >> rate[:2], "scaled") >> Cat(0, 0, rate[2:RATE_BITS]), "scaled")
    return narrowed(m, error, 1, shape_of(ERROR))


def _near(m: Module, program: Program, steps: Steps, winner: Value, radius: Value) -> Value:
    """Whether the neuron is within `radius` of the winner, 2 clocks after its step."""
    design = program.design
    here = Places(m, program, steps.does(Op.ERROR, 0), steps.field("ends", 0))
    rows, columns = (Const(0, 1), Const(0, 1))
    for neuron in range(1, design.neurons):
        rows, columns = (
            total | Mux(winner == neuron, place, 0)
            for total, place in zip((rows, columns), divmod(neuron, design.columns), strict=True)
        )
    gaps = [
        register(m, own - register(m, best, "best"), "gap") for own, best in ((here.row, rows), (here.column, columns))
    ]
    return register(m, Cat((gap <= radius) & (-gap <= radius) for gap in gaps).all(), "near")


def hidden_error(m: Module, program: Program, steps: Steps, blame: Value, slope: Value) -> tuple[Value, ...]:
    """The address of the `slope` that is wanted 2 clocks later; then an error's valid flag, neuron and value."""
    at, design = program.products_at + 1, program.design
    left, neuron = Signal(range(design.lanes + 1)), Signal.like(steps.field("blamed", 0), reset_less=True)
    with m.If(steps.does(Op.BACK, at, "ends")):
        m.d.sync += [left.eq(steps.field("drains", at)), neuron.eq(steps.field("blamed", at))]
    with m.Elif(left != 0):
        m.d.sync += [left.eq(left - 1), neuron.eq(neuron + 1)]
    product = multiply_in_logic(
        m, narrowed(m, blame, design.weight_format.fraction, shape_of(ERROR)), slope[: SLOPE.bits]
    )
    error = register(m, _rounded(product, SLOPE.fraction), "error", shape_of(ERROR))
    lag = 3 + tree_latency(SLOPE.bits)
    return neuron, delay(m, left != 0, lag, "blames", reset=True), delay(m, neuron, lag), error
