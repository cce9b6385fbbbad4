"""What neuroloom needs to know of an FPGA family, and of a board that carries one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from amaranth import Module, Signal, Value
from amaranth.lib import io

from ..hw.target import Target


def pin_in(m: Module, port: Any) -> Value:
    m.submodules += [buffer := io.Buffer("i", port)]
    return buffer.i


def pin_out(m: Module, port: Any, value: Any) -> None:
    m.submodules += [buffer := io.Buffer("o", port)]
    m.d.comb += buffer.o.eq(value)


@dataclass(frozen=True)
class Resources:
    lut4: int = 0
    ff: int = 0
    dsp: int = 0
    bram: int = 0
    spram: int = 0


@dataclass(frozen=True)
class Clocking:
    """All that differs from one clock to another: the PLL's dividers, and the codes of the UART's `Pace`."""

    pll: dict[str, int]
    pace: int


_LINK = Resources(lut4=600, bram=2)
_ROUTABLE = 0.8  # of a part's logic cells


class Family(ABC):
    name: ClassVar[str]
    """Families of one name share their cells, so a core built for one suits the other."""
    target: ClassVar[Target]
    clock_mhz: ClassVar[int]
    """The clock that synthesis aims for."""
    dsp_limit_mhz: ClassVar[float]
    """nextpnr does not time the inside of a DSP block, so this caps the clock."""
    block_shapes: ClassVar[tuple[tuple[int, int], ...]]
    """A block RAM's (width, depth) settings."""
    cell_costs: ClassVar[Mapping[str, tuple[str, float]]]
    """For each prefix of a cell's type, the resource that it uses and how much."""
    lut_weights: ClassVar[tuple[float, ...]]
    """LUTs for each of `estimate.logic_terms`."""
    divider_muxes: ClassVar[int]
    """1 if a divider's multiplexers cannot share LUTs with its adders."""
    place_and_route: ClassVar[str]
    packer: ClassVar[str]
    bitstream_suffix: ClassVar[str]
    cell_models: ClassVar[str]
    """Yosys commands that read simulation models of the cells."""

    @abstractmethod
    def synthesis(self, platform: Any, top: str, infer_dsps: bool, inner: bool = True) -> str:
        """The Yosys commands that map `top` to the family's cells; an `inner` module has no pins."""

    @abstractmethod
    def route_arguments(self, platform: Any, stem: str) -> list[str]:
        """The device, constraints and output for nextpnr."""

    @abstractmethod
    def pack_arguments(self, platform: Any, stem: str, bitstream: str) -> list[str]: ...

    @abstractmethod
    def pll_settings(self, platform: Any) -> dict[float, dict[str, int]]:
        """The clocks that the PLL can make of the board's oscillator, in MHz, and its dividers for each."""

    @abstractmethod
    def add_pll(self, m: Module, platform: Any, settings: dict[str, int], clock: Value, locked: Value) -> None: ...

    def arrange(self, width: int, depth: int, granule: int = 0) -> tuple[int, int]:
        """The block RAMs that a memory takes, and how many deep, if one write enable covers `granule` bits."""

        def needed(wide: int, deep: int) -> tuple[int, int]:
            byte, sections = self.write_granule(wide), -(-depth // deep)
            lanes = width // granule * -(-granule // byte) * byte if granule else width
            return -(-lanes * sections // wide), sections

        return min(needed(*shape) for shape in self.block_shapes)

    def refine(self, module: dict[str, Any]) -> None:  # noqa: B027
        """Improves a mapped module of Yosys's JSON in place, where Yosys leaves something of the part unused."""

    def expose_pace(self, m: Module, codes: Signal) -> None:  # noqa: B027
        """Drives `codes` with their initial value, from cells that `change_clock` can find."""

    def change_clock(self, folder: Path, stem: str, old: Clocking, new: Clocking) -> bool:
        """Gives the routed design in `folder` another clock, if that can be done without routing it again."""
        return False

    def ease_routing(self, module: dict[str, Any]) -> None:  # noqa: B027
        """Spends a little logic in a mapped module, in place, to save the router time."""

    @abstractmethod
    def write_granule(self, wide: int) -> int:
        """The fewest bits that can be written in a block that is `wide` bits wide."""

    def large_blocks(self, width: int, depth: int) -> int:
        return -(-width // 16) * -(-depth // 16384)

    def count(self, cells: Mapping[str, int]) -> Resources:
        totals: dict[str, float] = {}
        for cell, number in cells.items():
            for prefix, (resource, each) in self.cell_costs.items():
                if cell.startswith(prefix):
                    totals[resource] = totals.get(resource, 0) + each * number
                    break
        return Resources(**{resource: math.ceil(total) for resource, total in totals.items()})


@dataclass(frozen=True)
class Board:
    name: str
    family: Family
    budget: Resources
    platform: Callable[[], Any]
    """Makes the Amaranth platform, which gives the part and its pins."""
    programmer: str | None = None
    """openFPGALoader's name for the board."""

    @property
    def room(self) -> Resources:
        """What a core can take beside the host link, and still be routed."""
        luts = int(_ROUTABLE * self.budget.lut4) - _LINK.lut4
        return replace(self.budget, lut4=luts, bram=self.budget.bram - _LINK.bram)
