"""A technology's multipliers: its DSP blocks, or plain logic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from amaranth import Module, Value
from amaranth.lib import wiring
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
class Multipliers:
    """`dsps` lists the block's modes, narrowest first; with none, products are left to the synthesiser."""

    name: str = "portable Verilog"
    dsps: tuple[Dsp, ...] = ()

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
