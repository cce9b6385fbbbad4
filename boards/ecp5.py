"""Lattice ECP5."""

from pathlib import Path
from typing import Any, ClassVar

from amaranth import ClockSignal, Const, Instance, Module, Signal, Value

from ..hw.multipliers import Dsp
from ..hw.target import Target
from .ecp5_clock import ROUTED, add_pace_luts, change_clock
from .ecp5_constants import localise_constants
from .ecp5_registers import absorb_registers
from .family import Clocking, Family, pin_in


def _mult18(m: Module, a: Value, b: Value, p: Value) -> None:
    m.submodules.multiplier = Instance(
        "MULT18X18D",
        **{f"p_REG_{register}_CLK": "CLK0" for register in ("INPUTA", "INPUTB", "OUTPUT")},
        p_GSR="DISABLED",
        i_CLK0=ClockSignal(),
        **{f"i_{name}": Const(1) for name in ("CE0", "SIGNEDA", "SIGNEDB")},
        **{f"i_{name}": Const(0, 1) for name in ("RST0", "SOURCEA", "SOURCEB")},
        **{
            f"i_{name}{k}": bit
            for name, value in (("A", a), ("B", b), ("C", Const(0, 18)))
            for k, bit in enumerate(value)
        },
        **{f"o_P{k}": bit for k, bit in enumerate(p)},
    )


class Ecp5(Family):
    name = "ecp5"
    target = Target(
        "ECP5",
        (Dsp(18, 1, 2, _mult18),),
        small_rom=16,
        small_ram=64,
        small_ram_style="distributed",
        fills_blocks=False,
        fetch_latency=3,
    )
    clock_mhz = 125
    dsp_limit_mhz = 150.0
    block_shapes = ((36, 512), (18, 1024), (9, 2048), (4, 4096), (2, 8192), (1, 16384))
    cell_costs: ClassVar = {
        **{"LUT4": ("lut4", 1), "CCU2C": ("lut4", 2), "TRELLIS_DPR16X4": ("lut4", 6)},
        **{"TRELLIS_FF": ("ff", 1), "MULT18X18D": ("dsp", 1), "DP16KD": ("bram", 1), "PDPW16KD": ("bram", 1)},
    }
    lut_weights = (1.14, 0.87, 0.5, 6.5, 160)
    divider_muxes = 1
    place_and_route = "nextpnr-ecp5"
    packer = "ecppack"
    bitstream_suffix = ".bit"
    cell_models = "read_verilog -defer +/ecp5/cells_sim.v"

    def write_granule(self, wide: int) -> int:
        return min(wide, 9)

    def synthesis(self, platform: Any, top: str, infer_dsps: bool, inner: bool = True) -> str:
        return f"synth_ecp5 -nowidelut -top {top}" + " -nodsp" * (not infer_dsps)

    def refine(self, module: dict[str, Any]) -> None:
        absorb_registers(module)

    def ease_routing(self, module: dict[str, Any]) -> None:
        localise_constants(module)

    def expose_pace(self, m: Module, codes: Signal) -> None:
        add_pace_luts(m, codes)

    def change_clock(self, folder: Path, stem: str, old: Clocking, new: Clocking) -> bool:
        return change_clock(folder / f"{stem}.config", old, new)

    def route_arguments(self, platform: Any, stem: str) -> list[str]:
        series, size = platform.device.lower().removeprefix("lfe5").removesuffix("f").split("-")
        device = f"--{size}k" if series == "u" else f"--{series}-{size}k"
        package = platform.package.replace("BG", "CABGA").replace("MG", "CSFBGA")
        files = ("--lpf", f"{stem}.lpf", "--textcfg", f"{stem}.config", "--write", ROUTED)
        return [device, "--package", package, "--speed", platform.speed, *files]

    def pack_arguments(self, platform: Any, stem: str, bitstream: str) -> list[str]:
        return ["--compress", f"{stem}.config", bitstream]

    def pll_settings(self, platform: Any) -> dict[float, dict[str, int]]:
        reference, settings = platform.default_clk_frequency / 1e6, {}
        for divider in range(int(reference / 3.125), 0, -1):
            for feedback in range(1, 81):
                if 10 <= (clock := reference / divider * feedback) <= 400:
                    output = round(600 / clock)  # keeps the oscillator in the middle of its range
                    settings[clock] = {"CLKI_DIV": divider, "CLKFB_DIV": feedback, "CLKOP_DIV": output}
                    settings[clock]["CLKOP_CPHASE"] = output // 2
        return settings

    def add_pll(self, m: Module, platform: Any, settings: dict[str, int], clock: Value, locked: Value) -> None:
        m.submodules.pll = Instance(
            "EHXPLLL",
            a_ICP_CURRENT="12",
            a_LPF_RESISTOR="8",
            a_MFG_ENABLE_FILTEROPAMP="1",
            a_MFG_GMCREF_SEL="2",
            p_FEEDBK_PATH="CLKOP",
            p_CLKOP_ENABLE="ENABLED",
            **{f"p_{name}": value for name, value in settings.items()},
            i_CLKI=pin_in(m, platform.request(platform.default_clk, dir="-")),
            i_CLKFB=clock,
            i_RST=0,
            i_STDBY=0,
            o_CLKOP=clock,
            o_LOCK=locked,
        )
