"""Has Yosys reduce a design to one module of the few cell types that the compiler knows."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..tools import write_files, yosys

WORD = 64
_BITWISE = ("$not", "$and", "$or", "$xor", "$mux", "$dff")
_KNOWN = (
    *(*_BITWISE, "$neg", "$add", "$sub", "$mul", "$shl", "$shr", "$sshr", "$eq", "$ne", "$lt", "$le", "$gt", "$ge"),
    *(
        "$reduce_and",
        "$reduce_or",
        "$reduce_bool",
        "$reduce_xor",
        "$logic_not",
        "$logic_and",
        "$logic_or",
        "$lut",
        "$mem_v2",
    ),
)
_GATES = {"$_NOT_": "$not", "$_AND_": "$and", "$_OR_": "$or", "$_XOR_": "$xor", "$_MUX_": "$mux", "$_DFF_P_": "$dff"}
_REDUCE = (
    "proc -norom; flatten; opt_expr -keepdc; opt_merge; opt_clean; memory_share -nosat -nowiden; memory_collect; "
    "async2sync; "
    f"dffunmap; pmuxtree; wreduce -keepdc; techmap t:* {' '.join(f't:{kind} %d' for kind in _KNOWN)}; "
    f"aigmap t:$_XNOR_; "
    "opt_expr -keepdc; opt_clean -purge"
)

Bits = tuple[int, ...]
"""Net numbers, low bit first. Yosys starts them at 2, which leaves 0 and 1 for the constants."""


@dataclass(frozen=True)
class Cell:
    kind: str
    pins: dict[str, Bits]
    settings: dict[str, int]


@dataclass(frozen=True)
class Circuit:
    inputs: dict[str, Bits]
    outputs: dict[str, Bits]
    cells: list[Cell]
    initial: dict[int, int]
    """The nets that have a value at power-up."""


def _bits(bits: list[Any]) -> Bits:
    return tuple(bit if isinstance(bit, int) else int(bit == "1") for bit in bits)


def _number(value: Any) -> int:
    return int(value.replace("x", "0").replace("z", "0") or "0", 2) if isinstance(value, str) else value


def extend(bits: Bits, width: int, signed: int) -> Bits:
    return (bits + (bits[-1] if signed and bits else 0,) * width)[:width]


def _in_words(cell: Cell) -> Iterator[Cell]:
    """Wide vectors compile slowly, so bitwise cells are cut into machine words."""
    width = len(cell.pins.get("Y") or cell.pins["Q"])
    wide = {
        name: extend(bits, width, cell.settings.get(f"{name}_SIGNED", 0))
        for name, bits in cell.pins.items()
        if name in ("A", "B", "Y", "D", "Q")
    }
    for start in range(0, width, WORD):
        yield Cell(cell.kind, cell.pins | {name: bits[start : start + WORD] for name, bits in wide.items()}, {})


def flatten(sources: Mapping[str, bytes], read: str, top: str) -> Circuit:
    """The design that the Yosys commands `read` make of the files `sources`."""
    with TemporaryDirectory() as folder:
        write_files(Path(folder), sources)
        yosys(f"{read}; hierarchy -check -top {top}; {_REDUCE}; write_json flat.json", Path(folder))
        module = json.loads(Path(folder, "flat.json").read_bytes())["modules"][top]
    cells: list[Cell] = []
    for entry in module["cells"].values():
        if entry["type"] != "$scopeinfo":
            pins = {name: _bits(bits) for name, bits in entry["connections"].items()}
            settings = {name: _number(value) for name, value in entry["parameters"].items() if name != "MEMID"}
            cell = Cell(_GATES.get(entry["type"], entry["type"]), pins, settings)
            cells += _in_words(cell) if cell.kind in _BITWISE else [cell]
    initial = {
        net: int(value)
        for wire in module["netnames"].values()
        for net, value in zip(_bits(wire["bits"]), reversed(wire["attributes"].get("init", "")), strict=False)
        if value in "01"
    }
    inputs, outputs = (
        {n: _bits(p["bits"]) for n, p in module["ports"].items() if p["direction"] == d} for d in ("input", "output")
    )
    return Circuit(inputs, outputs, cells, initial)
