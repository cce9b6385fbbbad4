"""Gowin LittleBee (GW1N) and Arora (GW2A), through Project Apicula."""

from functools import partial
from typing import Any, ClassVar

from amaranth import ClockSignal, Const, Instance, Module, Value

from ..hw.multipliers import Dsp
from ..hw.target import Target
from .ecp5 import Ecp5
from .family import Family, pin_in


def _multipliers(bits: int, m: Module, a: Value, b: Value, p: Value) -> None:
    for k in range(len(a) // bits):
        m.submodules[f"multiplier{k}"] = Instance(
            f"MULT{bits}X{bits}",
            **{f"p_{name}": Const(1) for name in ("AREG", "BREG", "OUT_REG")},
            i_CLK=ClockSignal(),
            i_A=a.word_select(k, bits),
            i_B=b.word_select(k, bits),
            **{f"i_{name}": Const(0, bits) for name in ("SIA", "SIB")},
            **{f"i_{name}": Const(1) for name in ("CE", "ASIGN", "BSIGN")},
            **{f"i_{name}": Const(0, 1) for name in ("RESET", "ASEL", "BSEL")},
            o_DOUT=p.word_select(k, 2 * bits),
        )


def _chip_database(platform: Any) -> str:
    """Parts with memory in the package (R) are the same die as those without."""
    return platform.family.replace("R-", "-")


class Gowin(Family):
    name = "gowin"
    target = Target(
        "Gowin",
        (Dsp(9, 2, 2, partial(_multipliers, 9)), Dsp(18, 1, 2, partial(_multipliers, 18))),
        small_ram_style="distributed",
        fills_blocks=False,
    )
    clock_mhz = 81
    dsp_limit_mhz = 100.0
    block_shapes = Ecp5.block_shapes
    cell_costs: ClassVar = {
        **{"LUT": ("lut4", 1), "ALU": ("lut4", 1), "RAM16": ("lut4", 6), "DFF": ("ff", 1)},
        **{"MULT9": ("dsp", 0.5), "MULT18": ("dsp", 1), "MULT36": ("dsp", 4)},
        **dict.fromkeys(("SP", "SDP", "DP"), ("bram", 1)),
    }
    lut_weights = (1.14, 0.87, 0.5, 6.5, 160)
    divider_muxes = 1
    place_and_route = "nextpnr-himbaechel-gowin"
    packer = "gowin_pack"
    bitstream_suffix = ".fs"
    cell_models = "read_verilog -defer +/gowin/cells_sim.v"

    def write_granule(self, wide: int) -> int:
        return min(wide, 9)

    def synthesis(self, platform: Any, top: str, infer_dsps: bool, inner: bool = True) -> str:
        options = " -nodsp" * (not infer_dsps) + " -noiopads" * inner
        return f"synth_gowin -family {platform.series[:4].lower()} -nowidelut -setundef -top {top}{options}"

    def route_arguments(self, platform: Any, stem: str) -> list[str]:
        options = ("--vopt", f"family={_chip_database(platform)}", "--vopt", f"cst={stem}.cst")
        return ["--device", platform.part, *options, "--write", "routed.json"]

    def pack_arguments(self, platform: Any, stem: str, bitstream: str) -> list[str]:
        return ["--device", _chip_database(platform), "--output", bitstream, "routed.json"]

    def pll_settings(self, platform: Any) -> dict[float, dict[str, int]]:
        reference = platform.default_clk_frequency / 1e6
        return {
            reference / divider * feedback: {"IDIV_SEL": divider - 1, "FBDIV_SEL": feedback - 1, "ODIV_SEL": output}
            for divider in range(int(reference / 3), 0, -1)
            for feedback in range(1, 65)
            for output in (128, 112, 96, 80, 64, 48, 32, 16, 8, 4)
            if 500 <= reference / divider * feedback * output <= 1200 and reference / divider * feedback >= 10
        }

    def add_pll(self, m: Module, platform: Any, settings: dict[str, int], clock: Value, locked: Value) -> None:
        m.submodules.pll = Instance(
            "rPLL",
            p_FCLKIN=f"{platform.default_clk_frequency / 1e6:g}",
            p_DEVICE=platform.family,
            **{f"p_{name}": value for name, value in settings.items()},
            i_CLKIN=pin_in(m, platform.request(platform.default_clk, dir="-")),
            **{f"i_{name}": Const(0, 1) for name in ("RESET", "RESET_P", "CLKFB")},
            **{f"i_{name}": Const(0, 6) for name in ("FBDSEL", "IDSEL", "ODSEL")},
            **{f"i_{name}": Const(0, 4) for name in ("PSDA", "DUTYDA", "FDLY")},
            o_CLKOUT=clock,
            o_LOCK=locked,
        )


class Arora(Gowin):
    """The faster GW2A."""

    clock_mhz = 108
    dsp_limit_mhz = 150.0
