"""How a technology builds ROMs and RAMs."""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from types import SimpleNamespace
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Shape, Signal, Value
from amaranth.lib.memory import Memory

from .pipeline import delay, local_copy, register

BLANK = "_blank"
"""Ends the name of a memory whose initial contents must be left out of the Verilog."""
_LONGEST_TAIL = 32  # words at the end of a deep ROM that are cheaper in logic than in a row of blocks
_STRIP_BITS = 144  # whole blocks in any of their shapes


@dataclass(frozen=True, kw_only=True)
class Memories:
    """Memories up to `small_rom` or `small_ram` words deep are built from logic, the rest from block RAM.

    `slow_blocks` says that a block's output needs a register of its own to keep the clock up.
    `small_ram_style` names the small RAMs to the synthesiser; if None, it chooses every style itself.
    `fills_blocks` pads ROMs to whole iCE40 block rows: Yosys 0.71 corrupts a row that is partly unused.
    """

    small_rom: int = 16
    small_ram: int = 64
    slow_blocks: bool = True
    small_ram_style: str | None = None
    fills_blocks: bool = True

    def in_block(self, depth: int, writable: bool) -> bool:
        return depth > (self.small_ram if writable else self.small_rom)

    def read_latency(self, depth: int, writable: bool = False) -> int:
        return 1 + (self.slow_blocks and self.in_block(depth, writable))

    def read_enable(self, wanted: Any) -> Any:
        """An enable only saves power, and it would keep a slow block from taking over the register after it."""
        return 1 if self.slow_blocks else wanted

    def sections(self, depth: int, writable: bool = False) -> list[tuple[int, int, bool]]:
        """(start, size, whether in blocks), in falling powers of two that 18-kbit blocks take without waste."""
        if self.fills_blocks or self.read_latency(depth, writable) == 1:
            return [(0, depth, self.in_block(depth, writable))]
        sections, start = [], 0
        while (left := depth - start) > 0:
            tail = 0 if writable else _LONGEST_TAIL
            size = next((size for size in (2048, 1024) if left > size - 512 + tail), 1 << (left - 1).bit_length())
            size = min(size, 512) if left <= 512 + tail else size
            sections.append((start, size, self.in_block(size, writable) and (not start or size > tail)))
            start += size
        return sections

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
        role: str = "loaded",
    ) -> Any:
        """The entry of `words` at `address`, `read_latency(len(words))` clocks later, viewed as `layout`."""
        slow, sections = (
            self.read_latency(len(words), writes is not None) > 1,
            self.sections(len(words), writes is not None),
        )
        enable = self.read_enable(enable) if slow else enable
        if len(sections) == 1:
            return delay(m, self.bare_rom(m, name, layout, words, address, enable, writes, role), slow, f"{name}_word")
        # The synthesiser would join the sections with a multiplexer straight after the blocks, which is too slow.
        entry, late = Signal(layout, name=f"{name}_word"), register(m, address, "address")
        parts: list[Value] = []
        for start, size, in_blocks in sections:
            bits, own = size.bit_length() - 1, None
            if writes is not None:
                own = SimpleNamespace(
                    en=writes.en & (writes.addr[bits:] == start >> bits), addr=writes.addr[:bits], data=writes.data
                )
            padded = [*words[start : start + size], *[words[start]] * (start + size - len(words))]
            # Logic reads in one clock, so a ROM of it waits before reading, which takes fewer flip-flops.
            waits = not in_blocks and writes is None
            word = (replace(self, small_rom=size) if waits else self).bare_rom(
                m,
                f"{name}{len(parts)}",
                len(Value.cast(entry)),
                padded,
                (late if waits else address)[:bits],
                1,
                own,
                role,
            )
            here = register(m, late[bits:] == start >> bits, "section")
            parts.append(Mux(here, delay(m, word, not waits, "section_word"), 0))
        m.d.comb += entry.eq(reduce(operator.or_, parts))
        return entry

    def spread_rom(self, m: Module, name: str, width: int, words: Sequence[int], address: Value, writes: Any) -> Value:
        """A `rom` that covers the chip, a clock later: each strip of it has a copy of the address close by."""
        strips: list[Value] = []
        for low in range(0, width, _STRIP_BITS):
            bits = min(_STRIP_BITS, width - low)
            own = None
            if writes is not None:
                own = SimpleNamespace(en=writes.en, addr=writes.addr, data=writes.data[low : low + bits])
            strip = [word >> low & (1 << bits) - 1 for word in words]
            strips.append(self.rom(m, f"{name}{len(strips)}_", bits, strip, local_copy(m, address, "address"), 1, own))
        return Cat(strips)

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


def _to_bits(words: Sequence[int], width: int) -> np.ndarray:
    raw = np.frombuffer(b"".join(word.to_bytes(width // 8 + 1, "little") for word in words), np.uint8)
    return np.unpackbits(raw.reshape(len(words), -1), axis=1, count=width, bitorder="little")


def from_bits(bits: np.ndarray) -> list[int]:
    """One integer per row of bits, low bit first."""
    return [int.from_bytes(row.tobytes(), "little") for row in np.packbits(bits, axis=1, bitorder="little")]
