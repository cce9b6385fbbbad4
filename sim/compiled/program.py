"""Turns a flat circuit into LLVM assembly for one clock, over a block of bytes that holds all its state."""

from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import groupby

import numpy as np

from ...golden.errors import CheckFailed
from .flatten import WORD, Bits, Cell, Circuit, extend
from .operators import translate

_LINES_PER_FUNCTION = 1200  # LLVM's time grows faster than a function's length


@dataclass(frozen=True, eq=False)
class Program:
    """`step(state)` works out the outputs from the inputs and the state, and then clocks the state."""

    assembly: str
    state: np.ndarray
    """At power-up."""
    ports: tuple[tuple[str, int], ...]
    """Each port's offset in the state."""
    unknown: np.ndarray
    """A mask of the state's bits that the design gives no initial value."""


def _stored_bits(width: int) -> int:
    return next((bits for bits in (8, 16, 32) if width <= bits), -(-width // WORD) * WORD)


def _memory_cells(cell: Cell, base: int) -> Iterator[Cell]:
    """A cell for each machine word of each port. Words are `stride` bytes apart, with one spare at the end."""
    width, bits = cell.settings["WIDTH"], cell.settings["ABITS"]
    for side in ("RD", "WR"):
        for port in range(cell.settings[f"{side}_PORTS"]):
            for start in range(0, width, WORD):
                part = slice(port * width + start, port * width + min(start + WORD, width))
                pins = {
                    "ADDRESS": cell.pins[f"{side}_ADDR"][port * bits : (port + 1) * bits],
                    "Y" if side == "RD" else "D": cell.pins[f"{side}_DATA"][part],
                }
                if side == "WR":
                    pins["EN"] = cell.pins["WR_EN"][part]
                yield Cell(
                    side,
                    pins,
                    {"base": base + start // 8, "stride": _stored_bits(width) // 8, "size": cell.settings["SIZE"]},
                )


class _Compiler:
    def __init__(self, circuit: Circuit) -> None:
        self._state = bytearray()
        self._home: dict[int, tuple[int, int, int]] = {}  # a net's offset, its vector's width, and its place in it
        self._made: dict[int, tuple[list[str], str]] = {}  # the function and value behind an offset not yet stored
        self._functions: list[list[str]] = [[]]
        self._known: dict[object, str] = {}  # values that the current function already has
        flops = [cell for cell in circuit.cells if cell.kind == "$dff"]
        for flop in flops:
            self._place(flop.pins["Q"])
        self.flop_bytes = self._reserve(0, 8)
        self._reserve(self.flop_bytes)  # their next values
        self.unknown = bytearray(self.flop_bytes)
        for net, (offset, _, place) in self._home.items():
            target = self._state if net in circuit.initial else self.unknown
            target[offset + place // 8] |= circuit.initial.get(net, 1) << place % 8
        self.ports = {name: self._place_port(bits, True) for name, bits in circuit.inputs.items()}
        self.ports |= {name: self._place_port(bits, False) for name, bits in circuit.outputs.items()}

        cells = [cell for cell in circuit.cells if cell.kind not in ("$dff", "$mem_v2")]
        for memory in (cell for cell in circuit.cells if cell.kind == "$mem_v2"):
            cells += _memory_cells(memory, self._place_memory(memory))
        # A flip-flop's next value is stored as soon as it exists, while it is still in a register.
        cells += [
            Cell("STORE", {"D": f.pins["D"]}, {"at": self._home[f.pins["Q"][0]][0] + self.flop_bytes}) for f in flops
        ]
        for name, bits in circuit.outputs.items():
            cells += [
                Cell("STORE", {"D": bits[k : k + WORD]}, {"at": self.ports[name] + k // 8})
                for k in range(0, len(bits), WORD)
            ]
        for cell in sorted(_in_order(cells), key=lambda cell: cell.kind == "WR"):  # every read sees the old words
            if len(self._functions[-1]) > _LINES_PER_FUNCTION:
                self._functions.append([])
                self._known.clear()
            self._compile(cell)

    def _reserve(self, size: int, align: int = 1) -> int:
        self._state += bytes(-len(self._state) % align + size)
        return len(self._state) - size

    def _place(self, bits: Bits, offset: int | None = None) -> int:
        size = _stored_bits(len(bits)) // 8
        offset = self._reserve(size, min(size, 8)) if offset is None else offset
        self._home.update((net, (offset, len(bits), place)) for place, net in enumerate(bits) if net > 1)
        return offset

    def _place_port(self, bits: Bits, drives: bool) -> int:
        offset = self._reserve(-(-len(bits) // WORD) * 8, 8)
        for start in range(0, len(bits) * drives, WORD):
            self._place(bits[start : start + WORD], offset + start // 8)
        return offset

    def _place_memory(self, memory: Cell) -> int:
        width, size = memory.settings["WIDTH"], memory.settings["SIZE"]
        stride, base = _stored_bits(width) // 8, self._reserve(0, 8)
        raw = np.frombuffer(memory.settings["INIT"].to_bytes(width * size // 8 + 1, "little"), np.uint8)
        words = np.unpackbits(raw, count=width * size, bitorder="little").reshape(size, width)
        self._state += np.packbits(np.pad(words, ((0, 1), (0, 8 * stride - width))), bitorder="little").tobytes()
        return base

    def _emit(self, instruction: str, lines: list[str] | None = None) -> str:
        lines = self._functions[-1] if lines is None else lines
        lines.append(f"%v{len(lines)} = {instruction}")
        return f"%v{len(lines) - 1}"

    def _resize(self, value: str, old: int, new: int, signed: bool = False, lines: list[str] | None = None) -> str:
        cast = "trunc" if new < old else "sext" if signed else "zext"
        return value if new == old else self._emit(f"{cast} i{old} {value} to i{new}", lines)

    def _store(self, value: str, width: int, offset: int | str, lines: list[str] | None = None) -> None:
        lines, stored = self._functions[-1] if lines is None else lines, _stored_bits(width)
        value = self._resize(value, width, stored, lines=lines)
        lines.append(f"store i{stored} {value}, ptr {self._emit(f'getelementptr i8, ptr %s, i64 {offset}', lines)}")

    def _load(self, width: int, offset: int | str) -> str:
        stored = _stored_bits(width)
        return self._resize(
            self._emit(f"load i{stored}, ptr {self._emit(f'getelementptr i8, ptr %s, i64 {offset}')}"), stored, width
        )

    def _vector(self, offset: int, width: int) -> str:
        if offset not in self._known:
            if offset in self._made:  # an earlier function made it, and must now keep it
                lines, value = self._made.pop(offset)
                self._store(value, width, offset, lines)
            self._known[offset] = self._load(width, offset)
        return self._known[offset]

    def _value(self, bits: Bits) -> str:
        if bits not in self._known:
            self._known[bits] = self._gather(bits)
        return self._known[bits]

    def _gather(self, bits: Bits) -> str:
        """Joins runs of nets into one integer. A net that nothing drives is 0."""
        width, used = len(bits), len(bits)
        while used > 1 and bits[used - 1] == bits[used - 2]:
            used -= 1
        if used < width and bits[-1] in self._home:
            return self._resize(self._value(bits[:used]), used, width, signed=True)
        result = str(sum(1 << k for k, net in enumerate(bits) if net == 1))
        nets = [(k, *self._home[net]) for k, net in enumerate(bits) if net in self._home]
        for _, group in groupby(enumerate(nets), lambda n: (n[1][0] - n[0], n[1][1], n[1][3] - n[0])):
            (_, (start, offset, size, place)), *rest = group
            part = self._vector(offset, size)
            part = self._emit(f"lshr i{size} {part}, {place}") if place else part
            part = self._resize(self._resize(part, size, len(rest) + 1), len(rest) + 1, width)
            part = self._emit(f"shl i{width} {part}, {start}") if start else part
            result = part if result == "0" else self._emit(f"or i{width} {part}, {result}")
        return result

    def _word_offset(self, cell: Cell) -> str:
        address, size = self._value(extend(cell.pins["ADDRESS"], WORD, 0)), cell.settings["size"]
        address = self._emit(f"select i1 {self._emit(f'icmp ult i64 {address}, {size}')}, i64 {address}, i64 {size}")
        return self._emit(
            f"add i64 {self._emit(f'mul i64 {address}, ' + str(cell.settings['stride']))}, {cell.settings['base']}"
        )

    def _compile(self, cell: Cell) -> None:
        width = len(cell.pins.get("Y") or cell.pins["D"])
        if cell.kind == "STORE":
            return self._store(self._value(cell.pins["D"]), width, cell.settings["at"])
        if cell.kind == "WR":
            offset, data, mask = (self._word_offset(cell), self._value(cell.pins["D"]), self._value(cell.pins["EN"]))
            old = self._load(width, offset)
            changes = self._emit(f"and i{width} {self._emit(f'xor i{width} {old}, {data}')}, {mask}")
            return self._store(self._emit(f"xor i{width} {old}, {changes}"), width, offset)
        if cell.kind == "RD":
            result = self._load(width, self._word_offset(cell))
        else:
            result = self._resize(*translate(cell, self._value, self._emit), width)
        place = self._place(cell.pins["Y"])
        self._known[place], self._made[place] = result, (self._functions[-1], result)
        return None

    def program(self) -> Program:
        parts = [
            f"define internal void @part{k}(ptr %s) noinline {{\n" + "\n".join(lines) + "\nret void\n}"
            for k, lines in enumerate(self._functions)
        ]
        calls = "".join(f"call void @part{k}(ptr %s)\n" for k in range(len(parts)))
        parts.append(
            f"define void @step(ptr %s) {{\n{calls}%next = getelementptr i8, ptr %s, i64 {self.flop_bytes}\n"
            f"call void @llvm.memcpy.p0.p0.i64(ptr %s, ptr %next, i64 {self.flop_bytes}, i1 0)\nret void\n}}\n"
            "declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)"
        )
        return Program(
            "\n".join(parts),
            np.frombuffer(self._state, np.uint8),
            tuple(self.ports.items()),
            np.frombuffer(self.unknown, np.uint8),
        )


def _in_order(cells: list[Cell]) -> list[Cell]:
    """Depth first from each store, so that a value is used soon after it is made."""
    driver = {net: index for index, cell in enumerate(cells) for net in cell.pins.get("Y", ())}
    needs = [
        list({driver[n]: None for pin, bits in cell.pins.items() if pin != "Y" for n in bits if n in driver})
        for cell in cells
    ]
    try:
        TopologicalSorter(dict(enumerate(needs))).prepare()
    except CycleError:
        raise CheckFailed("the design has a combinational loop") from None
    done: dict[int, Cell] = {}
    stack = [index for index, cell in reversed(list(enumerate(cells))) if "Y" not in cell.pins]
    while stack:
        if waiting := [index for index in needs[stack[-1]] if index not in done]:
            stack += waiting
        else:
            index = stack.pop()
            done[index] = cells[index]
    return list(done.values())


def compile_circuit(circuit: Circuit) -> Program:
    return _Compiler(circuit).program()
