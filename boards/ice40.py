"""Lattice iCE40."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from amaranth import ClockSignal, Const, Instance, Module, Value

from ..hw.multipliers import Dsp
from ..hw.target import Target
from .family import Family, pin_in

_TIED_LOW = (
    *("AHOLD", "BHOLD", "CHOLD", "DHOLD", "IRSTTOP", "IRSTBOT", "ORSTTOP", "ORSTBOT", "OLOADTOP", "OLOADBOT"),
    *("ADDSUBTOP", "ADDSUBBOT", "OHOLDTOP", "OHOLDBOT", "CI", "ACCUMCI", "SIGNEXTIN"),
)


def _mac16(dual: bool, m: Module, a: Value, b: Value, p: Value) -> None:
    output = 2 if dual else 3  # the two 8x8 product registers, or the 16x16 one
    m.submodules.mac = Instance(
        "SB_MAC16",
        **{f"p_{name}": Const(1) for name in ("A_REG", "B_REG", "A_SIGNED", "B_SIGNED")},
        **{f"p_{half}_8x8_MULT_REG": Const(1) for half in ("TOP", "BOT")},
        **{f"p_PIPELINE_16x16_MULT_REG{stage}": Const(not dual, 1) for stage in (1, 2)},
        **{f"p_{half}OUTPUT_SELECT": Const(output, 2) for half in ("TOP", "BOT")},
        p_MODE_8x8=Const(dual, 1),
        i_CLK=ClockSignal(),
        i_CE=Const(1),
        i_A=a,
        i_B=b,
        i_C=Const(0, 16),
        i_D=Const(0, 16),
        **{f"i_{name}": Const(0, 1) for name in _TIED_LOW},
        o_O=p,
    )


class Ice40(Family):
    name = "ice40"
    target = Target(
        "iCE40 UltraPlus",
        (Dsp(8, 2, 2, partial(_mac16, True)), Dsp(16, 1, 3, partial(_mac16, False))),
        small_rom=16,
        small_ram=2,
        slow_blocks=False,
        small_ram_style="logic",
        slowdown=3.2,
    )
    clock_mhz = 48
    dsp_limit_mhz = 50.0
    block_shapes = ((16, 256), (8, 512), (4, 1024), (2, 2048))
    cell_costs: ClassVar = {
        "SB_LUT4": ("lut4", 1),
        "SB_DFF": ("ff", 1),
        "SB_MAC16": ("dsp", 1),
        "SB_RAM40": ("bram", 1),
        "SB_SPRAM": ("spram", 1),
    }
    lut_weights = (1.14, 0.88, 0.5, 1, 113)
    divider_muxes = 0
    place_and_route = "nextpnr-ice40"
    packer = "icepack"
    bitstream_suffix = ".bin"
    cell_models = "read_verilog -defer -DNO_ICE40_DEFAULT_ASSIGNMENTS +/ice40/cells_sim.v"

    def write_granule(self, wide: int) -> int:
        return 1 if wide == 16 else wide

    def synthesis(self, platform: Any, top: str, infer_dsps: bool, inner: bool = True) -> str:
        # -dsp would rewrite a hand-placed SB_MAC16 and lose its dual 8x8 mode.
        command = (
            f"synth_ice40 -device {platform.device[5:7].lower().replace('up', 'u')} -dffe_min_ce_use 4 -top {top}"
            + " -dsp" * infer_dsps
        )
        # Unused bits of a block RAM are made zero before they can spread into its contents.
        blocks = "memory_libmap -lib +/ice40/brams.txt -lib +/ice40/spram.txt -no-auto-huge"
        return f"{command} -run :map_ram; {blocks}; setundef -zero -params t:$__ICE40_RAM4K_; {command} -run map_ram:"

    def route_arguments(self, platform: Any, stem: str) -> list[str]:
        device = "--" + platform.device.lower().removeprefix("ice40")
        return [device, "--package", platform.package.lower(), "--pcf", f"{stem}.pcf", "--asc", f"{stem}.asc"]

    def pack_arguments(self, platform: Any, stem: str, bitstream: str) -> list[str]:
        return [f"{stem}.asc", bitstream]

    def pll_settings(self, platform: Any) -> dict[float, dict[str, int]]:
        reference = platform.default_clk_frequency / 1e6
        return {
            reference / (r + 1) * (f + 1) / 2**q: {
                **{"DIVR": r, "DIVF": f, "DIVQ": q},
                "FILTER_RANGE": 1 + sum(reference / (r + 1) >= edge for edge in (17, 26, 44, 66, 101)),
            }
            for r in reversed(range(16))
            for f in range(128)
            for q in range(1, 7)
            if 10 <= reference / (r + 1) <= 133 and 533 <= reference / (r + 1) * (f + 1) <= 1066
            if reference / (r + 1) * (f + 1) / 2**q >= 16
        }

    def add_pll(self, m: Module, platform: Any, settings: dict[str, int], clock: Value, locked: Value) -> None:
        # The PLL takes over pin 35's input buffer, so an oscillator there must feed it directly.
        if platform.lookup(platform.default_clk).ios[0].names == ["35"] and platform.package == "SG48":
            kind, source = "PAD", {"i_PACKAGEPIN": platform.request(platform.default_clk, dir="-").io}
        else:
            kind, source = ("CORE", {"i_REFERENCECLK": pin_in(m, platform.request(platform.default_clk, dir="-"))})
        m.submodules.pll = Instance(
            f"SB_PLL40_{kind}",
            p_FEEDBACK_PATH="SIMPLE",
            **{f"p_{name}": value for name, value in settings.items()},
            **source,
            i_RESETB=1,
            i_BYPASS=0,
            o_PLLOUTGLOBAL=clock,
            o_LOCK=locked,
        )


class PlainIce40(Ice40):
    """The HX and LP parts, which have no DSP blocks."""

    target = replace(Ice40.target, name="iCE40", dsps=())
