"""Tells lanes where they stand to a neuron, and finds the first of many candidates."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Value

from ..pipeline import register


class Place:
    """A lane number, decoded a clock later in two halves, so that each lane needs one gate and no signal feeds all.

    It counts only while `here`. While `past`, it stands before every lane.
    """

    def __init__(self, m: Module, lanes: int, number: Value, here: Value, past: Any = 0) -> None:
        self._bits = bits = (len(number) + 1) // 2
        low, high, blocks = number[:bits], number[bits:], range((lanes - 1 >> bits) + 1)
        self._low = [(register(m, low == k, "at"), register(m, low < k, "before")) for k in range(1 << bits)]
        self._high = [
            (register(m, here & (high == k), "at"), register(m, past | (here & (high < k)), "before")) for k in blocks
        ]

    def at(self, lane: int) -> Value:
        return self._high[lane >> self._bits][0] & self._low[lane % len(self._low)][0]

    def before(self, lane: int) -> Value:
        at_block, before_block = self._high[lane >> self._bits]
        return before_block | (at_block & self._low[lane % len(self._low)][1])


def first_of(m: Module, flags: Sequence[Value], payloads: Sequence[Value]) -> tuple[Any, Any, Any]:
    """Whether any flag is set, the index of the first, and its payload; one clock per factor of four."""
    entries = [(flag, Const(0, 0), payload) for flag, payload in zip(flags, payloads, strict=True)]
    while len(entries) > 1:
        for _ in range(2):
            if len(entries) > 1:
                entries = [_first_of_two(*entries[k : k + 2]) for k in range(0, len(entries), 2)]
        entries = [
            (register(m, flag, "found"), register(m, index, "index"), register(m, payload, "payload"))
            for flag, index, payload in entries
        ]
    return entries[0]


def _first_of_two(left: tuple[Any, Any, Any], right: tuple[Any, Any, Any] | None = None) -> tuple[Any, Any, Any]:
    flag, index, payload = left
    if right is None:
        return flag, Cat(index, Const(0, 1)), payload
    return flag | right[0], Cat(Mux(flag, index, right[1]), ~flag), Mux(flag, payload, right[2])
