"""Simulates a synthesised netlist clock by clock, with no compiler and no set-up time to speak of.

Yosys expands the vendor's cell models into look-up tables, flip-flops, multipliers and memories, and
one fixed loop evaluates those in order. Compiling a netlist to C++ takes far longer than checking it.
"""

import json
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numba
import numpy as np

from ..golden.errors import CheckFailed
from .tools import cache_folder, digest, yosys

_TABLE, _PRODUCT, _READ = range(3)
_GATES = {"$_NOT_": ("A", 0x1), "$_AND_": ("AB", 0x8), "$_OR_": ("AB", 0xE), "$_XOR_": ("AB", 0x6)}
_GATES |= {"$_XNOR_": ("AB", 0x9), "$_MUX_": ("ABS", 0xCA), "$_BUF_": ("A", 0x2)}
_EXPAND = (
    "proc; flatten; opt_expr -keepdc; opt_clean; opt_dff -nodffe -nosdff -keepdc; memory_share -nosat -nowiden; memory_collect; "
    "async2sync; dffunmap; wreduce t:$mul; techmap t:* t:$mul t:$lut %u %d; opt_expr -keepdc; opt_clean -purge"
)


@numba.njit(cache=True)
def _gather(nets: np.ndarray, pool: np.ndarray, start: int, count: int) -> int:
    word = 0
    for k in range(count):
        word |= np.int64(nets[pool[start + k]]) << k
    return word


@numba.njit(cache=True)
def _settle(nets: np.ndarray, steps: np.ndarray, pool: np.ndarray, words: np.ndarray) -> None:
    for k in range(len(steps)):
        kind, a, b, c, d, e, out = steps[k, 0], steps[k, 1], steps[k, 2], steps[k, 3], steps[k, 4], steps[k, 5], steps[k, 6]
        if kind == _TABLE:
            nets[out] = e >> (nets[a] | nets[b] << 1 | nets[c] << 2 | nets[d] << 3) & 1
            continue
        if kind == _PRODUCT:
            word = _gather(nets, pool, a, e) * _gather(nets, pool, b, e)
        else:
            address = _gather(nets, pool, a, b)
            word = words[c + address] if address < d else 0
        for bit in range(e):
            nets[pool[out + bit]] = word >> bit & 1


@numba.njit(cache=True)
def _tick(nets: np.ndarray, flops: np.ndarray, writes: np.ndarray, pool: np.ndarray, words: np.ndarray) -> None:
    for k in range(len(writes)):
        address, address_bits, base, depth, width, enable, data = writes[k]
        mask = _gather(nets, pool, enable, width)
        if mask:
            place = _gather(nets, pool, address, address_bits)
            if place < depth:
                words[base + place] = words[base + place] & ~mask | _gather(nets, pool, data, width) & mask
    nets[flops[1]] = nets[flops[0]]


def _number(parameter: Any) -> int:
    return int(parameter.replace("x", "0").replace("z", "0") or "0", 2) if isinstance(parameter, str) else parameter


def _nets(bits: list[Any]) -> list[int]:
    """Yosys numbers nets from 2, which leaves 0 and 1 for the constants."""
    return [bit if isinstance(bit, int) else int(bit == "1") for bit in bits]


def expand(sources: Mapping[str, bytes], read: str, top: str) -> dict[str, Any]:
    """The flat module, in Yosys's JSON, that the commands `read` make of `sources`."""
    script = f"{read}; hierarchy -check -top {top}; {_EXPAND}; write_json flat.json"
    cached = cache_folder("gates") / f"{digest(script, *sources.values())}.json"
    if not cached.exists():
        with TemporaryDirectory(dir=cached.parent) as folder:
            for name, content in sources.items():
                Path(folder, name).write_bytes(content)
            yosys(script, Path(folder))
            Path(folder, "flat.json").replace(cached)
    return json.loads(cached.read_bytes())["modules"][top]


class GateSimulator:
    """A flat module with one clock. Flip-flops with no initial value start as `power_up` draws them, or at 0."""

    def __init__(self, module: dict[str, Any], power_up: np.random.Generator | None = None) -> None:
        self._ports = {name: np.array(_nets(port["bits"])) for name, port in module["ports"].items()}
        self._pool: list[int] = []
        self._words: list[int] = []
        self._writes: list[list[int]] = []
        self._steps: list[tuple[list[int], list[int], list[int]]] = []  # each with what it reads and drives
        flops = []
        for cell in module["cells"].values():
            pins = {name: _nets(bits) for name, bits in cell["connections"].items()}
            if cell["type"] == "$_DFF_P_":
                flops += [(pins["D"][0], pins["Q"][0])] * (pins["C"][0] > 1)
            elif cell["type"] != "$scopeinfo":
                self._add(cell["type"], {name: _number(v) for name, v in cell["parameters"].items() if name != "MEMID"}, pins)
        wires = module["netnames"].values()
        self._nets = np.zeros(max(max(_nets(wire["bits"]), default=1) for wire in wires) + 1, np.uint8)
        self._flops = np.array(flops, np.int32).reshape(-1, 2).T.copy()
        if power_up:
            self._nets[self._flops[1]] = power_up.integers(0, 2, len(flops))
        for wire in wires:
            for net, value in zip(_nets(wire["bits"]), reversed(wire["attributes"].get("init", "")), strict=False):
                if value in "01":
                    self._nets[net] = int(value)
        self._nets[:2] = 0, 1
        self._program = np.array(self._in_order(), np.int32).reshape(-1, 7)
        self._memory = np.array(self._pool, np.int32), np.array(self._words, np.int64)
        self._write_ports = np.array(self._writes, np.int32).reshape(-1, 7)

    def _place(self, nets: list[int]) -> int:
        self._pool += nets
        return len(self._pool) - len(nets)

    def _add(self, kind: str, settings: dict[str, int], pins: dict[str, list[int]]) -> None:
        if kind == "$lut" or kind in _GATES:
            names, table = _GATES.get(kind, ("A", settings.get("LUT", 0)))
            reads = [net for name in names for net in pins[name]]
            self._steps.append(([_TABLE, *[*reads, 0, 0, 0][:4], table, pins["Y"][0]], reads, pins["Y"]))
        elif kind == "$mul":
            width = len(pins["Y"])
            a, b = ((pins[n] + [pins[n][-1] * settings[f"{n}_SIGNED"]] * width)[:width] for n in "AB")
            step = [_PRODUCT, self._place(a), self._place(b), 0, 0, width, self._place(pins["Y"])]
            self._steps.append((step, a + b, pins["Y"]))
        elif kind == "$mem_v2":
            width, bits, depth, base = settings["WIDTH"], settings["ABITS"], settings["SIZE"], len(self._words)
            self._words += [settings["INIT"] >> width * k & (1 << width) - 1 for k in range(depth)]

            def part(name: str, port: int) -> list[int]:
                size = bits if name.endswith("ADDR") else width
                return pins[name][port * size : (port + 1) * size]

            for port in range(settings["RD_PORTS"]):
                address, data = part("RD_ADDR", port), part("RD_DATA", port)
                self._steps.append(([_READ, self._place(address), bits, base, depth, width, self._place(data)], address, data))
            for port in range(settings["WR_PORTS"]):
                address, enable, data = (self._place(part(f"WR_{name}", port)) for name in ("ADDR", "EN", "DATA"))
                self._writes.append([address, bits, base, depth, width, enable, data])
        else:
            raise CheckFailed(f"the netlist holds a {kind} cell, for which there is no model")

    def _in_order(self) -> list[list[int]]:
        driver = {net: index for index, (_, _, drives) in enumerate(self._steps) for net in drives}
        needs = {index: [driver[n] for n in reads if n in driver] for index, (_, reads, _) in enumerate(self._steps)}
        try:
            return [self._steps[index][0] for index in TopologicalSorter(needs).static_order()]
        except CycleError:
            raise CheckFailed("the netlist has a combinational loop") from None

    def __setitem__(self, port: str, bits: np.ndarray | int) -> None:
        self._nets[self._ports[port]] = bits

    def __getitem__(self, port: str) -> np.ndarray:
        """A port's bits, low first, as of the last `settle`."""
        return self._nets[self._ports[port]]

    def settle(self) -> None:
        _settle(self._nets, self._program, *self._memory)

    def tick(self) -> None:
        _tick(self._nets, self._flops, self._write_ports, *self._memory)
