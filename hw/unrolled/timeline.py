# amaranth: UnusedElaboratable=no
"""Places registers in a graph of logic, by a model of its delays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from amaranth import Const, Module, Signal, Value

from ..pipeline import register

# Nanoseconds on an ECP5, estimated; long routes are not modelled.
_REGISTER = 1.0
LOGIC = 1.3  # one LUT and the route to it
_CHAIN, _CHAIN_PER_BIT = 2.0, 0.035
_BITS_PER_SECTION = 400


def adder_delay(bits: int) -> float:
    return _CHAIN + _CHAIN_PER_BIT * bits


@dataclass(eq=False)
class Timed:
    """A value that settles `delay` after the clock edge that starts `stage`."""

    value: Any
    stage: int = 0
    delay: float = 0.0
    later: list[Value] = field(default_factory=list)


class Timeline:
    """Each operation goes in the first stage that has time for it.

    The logic is spread over `sections`, so that each can have a clock enable of its own.
    """

    def __init__(self, clock_mhz: float, slowdown: float) -> None:
        self.budget = 1000 / clock_mhz / slowdown - _REGISTER
        self.sections: list[Module] = []
        self._bits = _BITS_PER_SECTION

    def _section(self, bits: int) -> Module:
        if self._bits >= _BITS_PER_SECTION:
            self.sections.append(Module())
            self._bits = 0
        self._bits += bits
        return self.sections[-1]

    def at(self, timed: Timed, stage: int) -> Any:
        if stage == timed.stage or isinstance(timed.value, Const):
            return timed.value
        while len(timed.later) < stage - timed.stage:
            timed.later.append(register(self._section(len(timed.value)), (timed.later or [timed.value])[-1], "r"))
        return timed.later[stage - timed.stage - 1]

    def place(self, operands: Sequence[Timed], delay: float) -> tuple[int, float]:
        """The stage of an operation on `operands`, and when its result settles."""
        stage, start = max((operand.stage, operand.delay) for operand in operands)
        return (stage + 1, delay) if start and start + delay > self.budget else (stage, start + delay)

    def logic(self, make: Callable[..., Value], operands: Sequence[Timed], delay: float, shape: Any = None) -> Timed:
        stage, settles = self.place(operands, delay)
        value = make(*(self.at(operand, stage) for operand in operands))
        result = Signal(value.shape() if shape is None else shape, name="n")
        self._section(0).d.comb += result.eq(value)
        return Timed(result, stage, settles)

    def pipelined(self, make: Callable[..., Value], operands: Sequence[Timed], latency: int) -> Timed:
        """`make(m, *values)` has `latency` registers of its own, and starts from registers."""
        stage, _ = self.place(operands, self.budget)
        values, own = [self.at(operand, stage) for operand in operands], Module()
        value = make(own, *values)
        self._section(len(value) * latency).submodules += own
        return Timed(value, stage + latency, LOGIC)
