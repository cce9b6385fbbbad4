"""Small pieces from which the fixed-latency pipelines are built."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from amaranth import Cat, Const, EnableInserter, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..golden.formats import Format

_NEIGHBOURS = 16


def shape_of(fmt: Format) -> Shape:
    return Shape(fmt.bits, fmt.signed)


def signed_shape(values: Sequence[int]) -> Shape:
    """The narrowest signed shape that holds all `values`."""
    return signed(Shape.cast(range(min(min(values), -1), max(max(values), 0) + 1)).width)


def packet(shape: Shape, per_beat: int | None = None) -> data.StructLayout:
    """A stream payload: `data` (one value, or an array of `per_beat`) and `last`, which ends a sample."""
    return data.StructLayout({"data": shape if per_beat is None else data.ArrayLayout(shape, per_beat), "last": 1})


def flow(payload: Any) -> stream.Signature:
    """A stream that cannot be stalled."""
    return stream.Signature(payload, always_ready=True)


def register(m: Module, value: Any, name: str = "stage", shape: Any = None, *, reset: bool = False) -> Any:
    """`value` one clock later. Only flags need a reset; data without one packs into RAMs and DSPs."""
    staged = Signal(value.shape() if shape is None else shape, name=name, reset_less=not reset)
    m.d.sync += staged.eq(value)
    return staged


def delay(m: Module, value: Any, cycles: int, name: str = "delayed", *, reset: bool = False) -> Any:
    for _ in range(cycles):
        value = register(m, value, name, reset=reset)
    return value


def opaque(value: Value) -> Value:
    """The same value, through gates that Yosys removes only after it has packed its arithmetic."""
    if len(value) < 2 or isinstance(value, Const):
        return value
    hidden = Cat(value[0] ^ value[1] ^ value[1], value[1:])
    return hidden.as_signed() if value.shape().signed else hidden


def local_copy(m: Module, value: Value, name: str) -> Signal:
    """A register for one part of a large load. It reads itself through gates that cancel, so Yosys merges none."""
    copy = Signal(value.shape(), name=name, reset_less=True)
    m.d.sync += copy.eq(value | (value & copy))
    return copy


def neighbourhoods(m: Module, lanes: int) -> list[tuple[range, Callable[[Any, str], Any]]]:
    """Lanes in groups that can be placed together, each with a function that registers a control signal for it."""
    if lanes <= 2 * _NEIGHBOURS:
        return [(range(lanes), partial(register, m))]
    return [(range(lanes)[k : k + _NEIGHBOURS], partial(local_copy, m)) for k in range(0, lanes, _NEIGHBOURS)]


class Countdown:
    """Up to `most` steps to go, with `expired` straight from a flip-flop.

    It has no initial value: iCE40 flip-flops start at 0, and the inverters that stand in for a 1 break
    the carry chain at every bit.
    """

    def __init__(self, name: str, most: int) -> None:
        self._top = 1 << max(most - 1, 0).bit_length()
        self.value = Signal(self._top.bit_length(), name=name, reset_less=True)
        self.expired = self.value[-1]

    def code(self, steps: int) -> int:
        """What `value` holds with `steps` to go."""
        return self._top - steps

    def start(self, steps: int) -> Any:
        return self.value.eq(self.code(steps))

    def step(self) -> Any:
        return self.value.eq(self.value + 1)


def every(m: Module, name: str, count: int, advance: Any) -> Value:
    """High on the last of each `count` steps."""
    steps, final = Signal(range(count), name=name), Signal(name=f"{name}_final", init=count == 1)
    if count > 1:
        with m.If(advance):
            m.d.sync += [steps.eq(Mux(final, 0, steps + 1)), final.eq(steps == count - 2)]
    return final


def tree_latency(terms: int) -> int:
    return (terms - 1).bit_length()


def sum_tree(m: Module, terms: Sequence[Value], bits: int) -> Value:
    """Adds signed `terms`, whose partial sums fit `bits`, in `tree_latency(len(terms))` clocks.

    Every adder is registered: Yosys builds a chain of unregistered ones from LUTs, not carry chains.
    """
    while len(terms) > 1:
        sums = [terms[k] + terms[k + 1] if k + 1 < len(terms) else terms[k] for k in range(0, len(terms), 2)]
        terms = [register(m, total, "partial", signed(min(len(total), bits))) for total in sums]
    return terms[0]


def multiply_in_logic(m: Module, value: Value, factor: Value) -> Value:
    """Signed `value` times unsigned `factor` in `tree_latency(len(factor))` clocks, leaving the DSPs free."""
    rows = [Mux(bit, value, 0).shift_left(place) for place, bit in enumerate(factor)]
    return sum_tree(m, rows, len(value) + len(factor))


class Stallable(wiring.Component):
    """Gives back-pressure to a pipeline that has none, by stopping its clock while the output waits.

    Ports: `i` and `o`, streams with the pipeline's payloads.
    Latency and throughput: those of the pipeline.
    """

    def __init__(self, pipeline: wiring.Component) -> None:
        self._pipeline = pipeline
        super().__init__(
            {
                "i": In(stream.Signature(pipeline.i.payload.shape())),
                "o": Out(stream.Signature(pipeline.o.payload.shape())),
            }
        )

    def elaborate(self, platform: Any) -> Module:
        m, inner = Module(), self._pipeline
        m.submodules.pipeline = EnableInserter(self.i.ready)(inner)
        m.d.comb += [
            self.i.ready.eq(self.o.ready | ~self.o.valid),
            inner.i.valid.eq(self.i.valid),
            inner.i.payload.eq(self.i.payload),
            self.o.valid.eq(inner.o.valid),
            self.o.payload.eq(inner.o.payload),
        ]
        return m
