"""Finds the first of many candidates."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Const, Module, Mux, Value

from ..pipeline import register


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
