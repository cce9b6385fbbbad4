"""What a technology offers the datapaths: its multipliers, and how it builds memories."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from types import SimpleNamespace
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ..golden.errors import CheckFailed
from .pipeline import delay, opaque, register


@dataclass(frozen=True)
class Dsp:
    """A vendor block that makes `products` signed `bits` x `bits` products in `latency` clocks.

    `primitive(m, a, b, p)` instantiates it, on operands and products packed side by side.
    """

    bits: int
    products: int
    latency: int
    primitive: Callable[[Module, Value, Value, Value], None]


class DspBlock(wiring.Component):
    """One `Dsp`: the vendor's primitive on a platform, and plain logic that does the same without one.

    Ports: `a` and `b` in, `p` out, each holding `dsp.products` signed values side by side.
    Latency: `dsp.latency`. Throughput: `dsp.products` products a clock.
    """

    def __init__(self, dsp: Dsp) -> None:
        self.dsp = dsp
        width = dsp.bits * dsp.products
        super().__init__({"a": In(width), "b": In(width), "p": Out(2 * width)})

    def elaborate(self, platform: Any) -> Any:
        if hasattr(platform, "get_dsp"):
            return platform.get_dsp(self)
        m, dsp = Module(), self.dsp
        if platform is not None:
            dsp.primitive(m, self.a, self.b, self.p)
            return m
        for k in range(dsp.products):
            a, b = (port.word_select(k, dsp.bits).as_signed() for port in (self.a, self.b))
            m.d.comb += self.p.word_select(k, 2 * dsp.bits).eq(delay(m, _product(m, a, b), dsp.latency - 2))
        return m


def _product(m: Module, a: Value, b: Value) -> Value:
    # `synth_ice40 -dsp` can drop bits, or a whole multiplier, when it packs a product's register or its adder.
    return register(m, opaque(register(m, a, "factor") * register(m, b, "factor")), "product")


@dataclass(frozen=True)
class Target:
    """`dsps` lists the block's modes, narrowest first; with none, products are left to the synthesiser.

    Memories up to `small_rom` or `small_ram` words deep are built from logic, the rest from block RAM.
    `slow_blocks` says that a block's output needs a register of its own to keep the clock up.
    `small_ram_style` names the small RAMs to the synthesiser; if None, it chooses every style itself.
    `fills_blocks` pads ROMs to whole iCE40 block rows: Yosys 0.71 corrupts a row that is partly unused.
    `fetch_latency` is the clocks from a memory's address to a multiplier's pins; a large part needs 3.
    `slowdown` is the delay of its logic over that of an ECP5.
    """

    name: str = "portable Verilog"
    dsps: tuple[Dsp, ...] = ()
    small_rom: int = 16
    small_ram: int = 64
    slow_blocks: bool = True
    small_ram_style: str | None = None
    fills_blocks: bool = True
    fetch_latency: int = 2
    slowdown: float = 1.0

    def dsp_for(self, bits: int) -> Dsp | None:
        if self.dsps and bits > self.dsps[-1].bits:
            raise CheckFailed(
                f"{bits}-bit operands are wider than the {self.dsps[-1].bits}-bit multipliers of {self.name}; "
                f"the nearest setting that works is --bits {self.dsps[-1].bits}, or leave out --board"
            )
        return next((dsp for dsp in self.dsps if bits <= dsp.bits), None)

    def multiply_latency(self, bits: int) -> int:
        dsp = self.dsp_for(bits)
        return dsp.latency if dsp else 2

    def multiply(self, m: Module, pairs: Sequence[tuple[Value, Value]]) -> list[Value]:
        """The products of signed pairs, `multiply_latency` clocks later."""
        dsp = self.dsp_for(max(len(operand) for pair in pairs for operand in pair))
        if dsp is None:
            return [_product(m, a, b) for a, b in pairs]
        products = []
        for index, (a, b) in enumerate(pairs):
            place = index % dsp.products
            if not place:
                m.submodules[f"dsp{index // dsp.products}"] = block = DspBlock(dsp)
            m.d.comb += [block.a.word_select(place, dsp.bits).eq(a), block.b.word_select(place, dsp.bits).eq(b)]
            products.append(block.p.word_select(place, 2 * dsp.bits)[: len(a) + len(b)].as_signed())
        return products

    def in_block(self, depth: int, writable: bool) -> bool:
        return depth > (self.small_ram if writable else self.small_rom)

    def read_latency(self, depth: int, writable: bool = False) -> int:
        return 1 + (self.slow_blocks and self.in_block(depth, writable))

    def _memory(self, m: Module, name: str, width: int, depth: int, init: Sequence[int], writable: bool) -> Memory:
        attrs: dict[str, Any] = {"no_rw_check": 1} if writable else {}
        if self.small_ram_style:
            small = self.small_ram_style if writable else "logic"
            attrs["ram_style"] = "block" if self.in_block(depth, writable) else small
        m.submodules[name] = memory = Memory(shape=width, depth=depth, init=init, attrs=attrs)
        return memory

    def ram(self, m: Module, name: str, width: int, depth: int, init: Sequence[int] = ()) -> Memory:
        """A RAM that is never read at the address being written."""
        return self._memory(m, name, width, depth, init, writable=True)

    def read(self, m: Module, memory: Memory, address: Value, enable: Any = 1) -> Any:
        """A RAM's word at `address`, `read_latency` clocks later."""
        port = memory.read_port()
        m.d.comb += [port.addr.eq(address), port.en.eq(enable)]
        return delay(m, port.data, self.read_latency(memory.depth, writable=True) - 1, "word")

    def rom(
        self,
        m: Module,
        name: str,
        layout: Any,
        words: Sequence[int],
        address: Value,
        enable: Any = 1,
        writes: Any = None,
    ) -> Any:
        """The entry of `words` at `address`, `read_latency(len(words))` clocks later, viewed as `layout`."""
        slow = self.read_latency(len(words), writes is not None) > 1
        sections = _sections(len(words)) if slow and not self.fills_blocks else [(0, len(words))]
        if len(sections) == 1:
            return delay(m, self.bare_rom(m, name, layout, words, address, enable, writes), slow, f"{name}_word")
        # The synthesiser would join the sections with a multiplexer straight after the blocks, which is too slow.
        entry = Signal(layout, name=f"{name}_word")
        parts: list[Value] = []
        for start, size in sections:
            bits, own = size.bit_length() - 1, None
            if writes is not None:
                own = SimpleNamespace(
                    en=writes.en & (writes.addr[bits:] == start >> bits), addr=writes.addr[:bits], data=writes.data
                )
            here = address[bits:] == start >> bits
            padded = [*words[start : start + size], *[words[start]] * (start + size - len(words))]
            word = self.bare_rom(m, f"{name}{len(parts)}", len(Value.cast(entry)), padded, address[:bits], enable, own)
            parts.append(register(m, Mux(register(m, here, "section"), word, 0), "section_word"))
        m.d.comb += entry.eq(reduce(operator.or_, parts))
        return entry

    def bare_rom(
        self,
        m: Module,
        name: str,
        layout: Any,
        words: Sequence[int],
        address: Value,
        enable: Any,
        writes: Any = None,
        role: str = "loaded",
    ) -> Any:
        """The same, always one clock later. `writes` (`en`, `addr`, `data`) makes it a RAM that starts as `words`.

        A ROM stores each distinct column of bits once, and constant ones not at all. The first contents of a
        RAM whose `role` is "loaded" are no part of the core's identity.
        """
        width, depth, entry = Shape.cast(layout).width, len(words), Signal(layout, name=f"{name}_entry")
        bits = _to_bits(words, width)
        columns = [bits[:, k].tobytes() if writes is None else k for k in range(width)]
        varying = [k for k in range(width) if writes is not None or bits[:, k].min() != bits[:, k].max()]
        kept = list({columns[k]: k for k in varying}.values())
        stored: dict[Any, Value] = {}
        if kept:
            if self.fills_blocks and self.in_block(depth, writable=writes is not None):
                sections = -(-depth // 256)
                depth = sections * 256 if sections > 1 else depth
                kept = np.resize(kept, len(kept) + -len(kept) % (16 // math.gcd(sections, 16))).tolist()
            memory = self._memory(
                m,
                f"{name}_{'rom' if writes is None else role}",
                len(kept),
                depth,
                from_bits(bits[:, kept]),
                writes is not None,
            )
            port = memory.read_port()
            m.d.comb += [port.addr.eq(address), port.en.eq(enable)]
            stored = {columns[k]: bit for k, bit in reversed(list(zip(kept, port.data, strict=True)))}
            if writes is not None:
                write = memory.write_port()
                m.d.comb += [
                    write.en.eq(writes.en),
                    write.addr.eq(writes.addr),
                    write.data.eq(Cat(writes.data[k] for k in kept)),
                ]
        m.d.comb += entry.eq(Cat(stored.get(columns[k], Const(int(bits[0, k]), 1)) for k in range(width)))
        return entry


def blank_ram(m: Module, name: str, depth: int, address: Value, enable: Value, writes: Any) -> Value:
    """A single-port RAM that a bitstream cannot fill, such as the UP5K's SPRAM. Reads take two clocks.

    `writes.data` must stay for a clock after `writes.en`.
    """
    memory = Memory(shape=len(writes.data), depth=depth, init=[], attrs={"ram_style": "huge"})
    m.submodules[f"{name}{BLANK}"] = memory
    read, write = memory.read_port(), memory.write_port()
    # One register for both addresses, or Yosys does not see that there is only one port.
    place, writing = (register(m, Mux(writes.en, writes.addr, address), "place"), register(m, writes.en, "writing"))
    m.d.comb += [read.addr.eq(place), read.en.eq(register(m, enable, "reading") & ~writing)]
    m.d.comb += [write.addr.eq(place), write.en.eq(writing), write.data.eq(writes.data)]
    return read.data


def _sections(depth: int) -> list[tuple[int, int]]:
    """(start, size) in falling powers of two, each of which an 18-kbit block takes in one of its shapes."""
    sections, start = [], 0
    while start < depth:
        left = depth - start
        size = next((size for size in (2048, 1024) if left > size - 512), 1 << (left - 1).bit_length())
        sections.append((start, size))
        start += size
    return sections


def _to_bits(words: Sequence[int], width: int) -> np.ndarray:
    raw = np.frombuffer(b"".join(word.to_bytes(width // 8 + 1, "little") for word in words), np.uint8)
    return np.unpackbits(raw.reshape(len(words), -1), axis=1, count=width, bitorder="little")


def from_bits(bits: np.ndarray) -> list[int]:
    """One integer per row of bits, low bit first."""
    return [int.from_bytes(row.tobytes(), "little") for row in np.packbits(bits, axis=1, bitorder="little")]


PORTABLE = Target()
BLANK = "_blank"
"""Ends the name of a memory whose initial contents must be left out of the Verilog."""


def signed_shape(values: Sequence[int]) -> Shape:
    """The narrowest signed shape that holds all `values`."""
    return signed(Shape.cast(range(min(min(values), -1), max(max(values), 0) + 1)).width)
