"""Yosys's combinational cells as LLVM instructions."""

from collections.abc import Callable

from ...golden.errors import CheckFailed
from .flatten import Bits, Cell, extend

_ARITHMETIC = {"$and": "and", "$or": "or", "$xor": "xor", "$add": "add", "$sub": "sub", "$mul": "mul"}
_SHIFTS = {"$shl": "shl", "$shr": "lshr", "$sshr": "ashr"}


def translate(cell: Cell, value: Callable[[Bits], str], emit: Callable[[str], str]) -> tuple[str, int]:
    """Returns the result and its width, which may differ from the cell's. `value` gathers nets into an integer."""
    kind, a, b, width = cell.kind, cell.pins.get("A", ()), cell.pins.get("B", ()), len(cell.pins.get("Y", ()))
    signed = cell.settings.get("A_SIGNED", 0)

    def sized(bits: Bits, size: int) -> str:
        return value(extend(bits, size, signed))

    def any_of(bits: Bits) -> str:
        return emit(f"icmp ne i{len(bits)} {value(bits)}, 0")

    if kind in _ARITHMETIC:
        return emit(f"{_ARITHMETIC[kind]} i{width} {sized(a, width)}, {sized(b, width)}"), width
    if kind in _SHIFTS:
        size, arithmetic = max(width, len(a), len(b), 8), kind == "$sshr" and signed
        x = value(extend(extend(a, max(width, len(a)), signed), size, arithmetic))
        amount = value(extend(b, size, 0))
        within = emit(f"icmp ult i{size} {amount}, {size}")
        shifted = emit(f"{'lshr' if kind == '$sshr' and not signed else _SHIFTS[kind]} i{size} {x}, {amount}")
        beyond = emit(f"ashr i{size} {x}, {size - 1}") if arithmetic else "0"
        return emit(f"select i1 {within}, i{size} {shifted}, i{size} {beyond}"), size
    match kind:
        case "$mux":
            return emit(f"select i1 {value(cell.pins['S'])}, i{width} {value(b)}, i{width} {value(a)}"), width
        case "$not":
            return emit(f"xor i{width} {sized(a, width)}, -1"), width
        case "$neg":
            return emit(f"sub i{width} 0, {sized(a, width)}"), width
        case "$lut":
            return emit(f"lshr i32 {cell.settings['LUT']}, {value(extend(a, 32, 0))}"), 32
        case "$eq" | "$ne" | "$lt" | "$le" | "$gt" | "$ge":
            size, order = max(len(a), len(b)), "" if kind in ("$eq", "$ne") else "s" if signed else "u"
            return emit(f"icmp {order}{kind[1:]} i{size} {sized(a, size)}, {sized(b, size)}"), 1
        case "$reduce_or" | "$reduce_bool":
            return any_of(a), 1
        case "$reduce_and":
            return emit(f"icmp eq i{len(a)} {value(a)}, -1"), 1
        case "$reduce_xor":
            parity = "0"
            for bit in a:
                parity = emit(f"xor i1 {parity}, {value((bit,))}")
            return parity, 1
        case "$logic_not":
            return emit(f"xor i1 {any_of(a)}, 1"), 1
        case "$logic_and" | "$logic_or":
            return emit(f"{kind[7:]} i1 {any_of(a)}, {any_of(b)}"), 1
    raise CheckFailed(f"the design holds a {kind} cell, which the simulator cannot model")
