import json
from dataclasses import replace

import numpy as np
import pytest
from support import small_network

import neuroloom
from neuroloom import CheckFailed, Directory, InputError
from neuroloom.boards import bitstream
from neuroloom.boards.catalogue import BOARDS
from neuroloom.flow import synthesis


def assert_netlist_is_golden(folder, rows):
    netlist, golden = (neuroloom.run(folder, rows, on=on).outputs for on in ("netlist", "golden"))
    assert np.array_equal(netlist, golden)


@pytest.mark.parametrize(
    ("board", "bits", "dsps"), [("icebreaker", 16, 4), ("ulx3s", 18, 4), ("tangnano9k", 9, 2), ("tangnano20k", 18, 4)]
)
def test_full_width_multipliers_and_deep_roms(tmp_path, rows, board, bits, dsps):
    network = small_network((6, 70, 12, 2), ("relu", "relu", "linear"))
    neuroloom.build(network, rows, tmp_path, bits=bits, lanes=4, board=board)
    assert_netlist_is_golden(tmp_path, rows[:12] * 2)
    assert synthesis.netlist_of(Directory(tmp_path)).resources.dsp == dsps


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("bits", [19, 38])
def test_operands_wider_than_the_dsp_are_refused(tmp_path, rows, board, bits):
    with pytest.raises((CheckFailed, InputError), match="--bits"):
        neuroloom.build(small_network(), rows, tmp_path, bits=bits, board=board)


def test_ulx3s_bitstream_keeps_its_layout_when_the_clock_is_missed(tmp_path, rows, monkeypatch):
    reached, configs = [], []

    def slow_route(*arguments, route=bitstream._route):
        reached.append(route(*arguments))
        configs.append((arguments[1] / "board__top.config").read_text().splitlines())
        return 101.0

    def note_packing(tool, arguments, folder, native, run=bitstream.run_tool):
        if tool == "ecppack":
            configs.append((folder / "board__top.config").read_text().splitlines())
        return run(tool, arguments, folder, native)

    monkeypatch.setattr(bitstream, "_route", slow_route)
    monkeypatch.setattr(bitstream, "run_tool", note_packing)
    neuroloom.build(small_network(), rows, tmp_path, bits=8, lanes=2, board="ulx3s", output="class")
    entry = neuroloom.synth(tmp_path)
    assert b"LFE5U-85F" in (tmp_path / entry["bitstream"]).read_bytes()[:100]
    assert entry["dsp"] == 2 and entry["fmax_mhz"] >= entry["clock_mhz"] == 100
    assert len(reached) == 1 and reached[0] >= 125
    # 25 MHz times 4, with the oscillator at 6 times that; a divider is stored less 1.
    changed = [new.split()[1:] for old, new in zip(*configs, strict=True) if old != new]
    assert {name: int(bits, 2) for name, bits in changed if "CLK" in name} == {
        "CLKFB_DIV": 3,
        "CLKOP_DIV": 5,
        "CLKOP_CPHASE": 3,
    }
    # The UART's timers count up to 128, for a bit and for half a bit.
    flips = [(129 - 125) ^ (129 - 100), (129 - 62) ^ (129 - 50)]
    assert sum(name.endswith(".INIT") for name, _ in changed) == sum(map(int.bit_count, flips)) == len(changed) - 3
    assert entry["critical_path"]["from"] and 0 < entry["critical_path"]["in_wires"] < 1
    with pytest.raises(InputError, match="build again with --board icebreaker"):
        neuroloom.synth(tmp_path, board="icebreaker")


def test_local_constants_leave_the_answers_alone(tmp_path, rows):
    neuroloom.build(small_network(), rows, tmp_path, bits=8, lanes=2, board="ulx3s", output="class")
    build, plain = Directory(tmp_path).build, synthesis.netlist_of(Directory(tmp_path))
    cells = json.loads(plain.cells)
    plain.board.family.ease_routing(module := cells["modules"][build.top])
    blocks = [cell["connections"] for cell in module["cells"].values() if cell["type"] == "MULT18X18D"]
    assert len({pins[pin][0] for pins in blocks for pin in ("CE0", "RST0", "SIGNEDA", "SOURCEA")} - {"0", "1"}) == 4
    core = replace(plain, cells=json.dumps(cells).encode()).simulate((build.input, build.output), 999)
    assert np.array_equal(core(build.samples[:20]), build.evaluate(build.samples[:20]))


def test_a_miscompiled_netlist_gives_no_bitstream(tmp_path, rows, monkeypatch):
    neuroloom.build(small_network(), rows, tmp_path, bits=8, lanes=4, board="icebreaker")
    with pytest.raises(CheckFailed, match="at most 50 MHz"):
        neuroloom.synth(tmp_path, clock=60)
    good = synthesis.netlist_of(Directory(tmp_path))
    # What `synth_ice40 -dsp` does to a hand-placed block.
    bad = replace(good, cells=good.cells.replace(b'"MODE_8x8": "1"', b'"MODE_8x8": "0"'))
    monkeypatch.setattr(synthesis, "netlist_of", lambda *_: bad)
    with pytest.raises(CheckFailed, match="netlist differs from the golden model"):
        neuroloom.synth(tmp_path)
    assert not list(tmp_path.glob("*.bin"))


def test_portable_verilog_survives_a_stock_synthesis_script(built, rows, monkeypatch):
    """Users run plain `synth_ice40 -dsp`, which can corrupt both products and partly used ROMs."""
    family = type(BOARDS["icebreaker"].family)
    monkeypatch.setattr(family, "synthesis", lambda self, platform, top, infer: f"synth_ice40 -dsp -top {top}")
    assert b"SB_" not in Directory(built).verilog
    build = Directory(built).build
    netlist = synthesis.netlist_of(Directory(built), "icebreaker")
    assert netlist.resources.dsp > 0 and netlist.resources.bram > 0
    codes = build.design.input.encode(rows[:40])
    outputs = build.design.output.decode(netlist.simulate((build.input, build.output), 999)(codes))
    assert np.array_equal(outputs, neuroloom.run(built, rows[:40]).outputs)


def test_wider_values_make_up_for_weights_that_must_be_narrower(tmp_path, monkeypatch):
    network, rows = small_network((300, 200, 4), ("relu", "linear")), np.random.default_rng(0).normal(size=(400, 300))
    board = BOARDS["tangnano9k"]
    monkeypatch.setitem(BOARDS, board.name, replace(board, budget=replace(board.budget, bram=30)))
    roomy, tight = (neuroloom.build(network, rows, tmp_path, tolerance=0.05, board=name) for name in (None, board.name))
    assert [max(layer["weight_bits"] for layer in report["layers"]) for report in (roomy, tight)] == [8, 7]
    assert tight["accuracy"]["error"] <= 0.05


def test_a_design_that_does_not_fit_names_a_setting_that_does(tmp_path):
    network, rows = (small_network((300, 200, 4), ("relu", "linear")), np.random.default_rng(0).normal(size=(60, 300)))
    with pytest.raises(CheckFailed, match=r"make 8 products.*--lanes 8"):
        neuroloom.build(small_network(), rows[:, :6], tmp_path, bits=12, lanes=16, board="icebreaker")
    with pytest.raises(CheckFailed, match=r"block RAMs.*--bits (\d+)") as failure:
        neuroloom.build(network, rows, tmp_path, bits=8, board="tangnano9k")
    bits = int(str(failure.value).split("--bits ")[1].split(",")[0])
    assert neuroloom.build(network, rows, tmp_path, bits=bits, board="tangnano9k")["layers"][0]["weight_bits"] == bits
