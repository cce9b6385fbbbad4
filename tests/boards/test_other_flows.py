"""The generated files in other people's tools."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import small_network

import neuroloom
from neuroloom import CheckFailed, Directory, InputError
from neuroloom.boards import bitstream
from neuroloom.sim.tools import tool_command, yosys

PLATFORM = """
from amaranth.build import *
from amaranth.vendor import LatticeICE40Platform
from amaranth_boards.resources import UARTResource

class Mine(LatticeICE40Platform):
    device, package, default_clk, connectors = "iCE40HX8K", "CT256", "clk", []
    openfpgaloader_board = "mine"
    resources = [Resource("clk", 0, Pins("J3", dir="i"), Clock(12e6)), UARTResource(0, rx="B10", tx="B12")]
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def test_cores_pass_lint_and_coexist(tmp_path, rows):
    network = small_network((6, 8, 5, 3), ("relu", "tanh", "softmax"))
    neuroloom.build(network, rows, tmp_path / "a", board="icebreaker", bits=8, name="a")
    neuroloom.build(
        network, rows, tmp_path / "b", board="icebreaker", bits=12, name="b", reloadable=True, output="class"
    )
    neuroloom.build(neuroloom.train("hopfield", np.eye(9)[:2]).model, None, tmp_path / "c", bits=4, lanes=3, name="c")
    neuroloom.solve(np.eye(5) - 1, tmp_path / "annealer", runs=1)
    for top in ("a", "b", "c", "annealer"):
        run("verilator", "--lint-only", "-Wall", f"{top}.vlt", f"{top}.v", cwd=tmp_path / top)
    run("iverilog", "-g2005", "-o", "all", "a/a.v", "b/b.v", "c/c.v", cwd=tmp_path)
    fusesoc = Path(sys.executable).with_name("fusesoc")
    run(
        fusesoc,
        "--cores-root",
        "a",
        "run",
        "--target",
        "lint",
        "neuroloom:generated:a",
        cwd=tmp_path,
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)},
    )


def test_the_c_header_codes_as_python_does(built, rows):
    design, rows = Directory(built).build.design, np.vstack([rows[:20], rows[:5] * 100])
    calls = "".join(
        f'printf("%lld\\n", (long long)tiny_encode({k % 6}, {value!r}));'
        for k, value in enumerate(rows.ravel().tolist())
    )
    (built / "main.c").write_text(
        f'#include <stdio.h>\n#include "tiny.h"\nint main(void) {{ {calls} '
        f'printf("%.17g", tiny_decode(TINY_OUTPUT_COUNT - 1, 77)); }}'
    )
    run("cc", "-std=c99", "-Wall", "-Werror", "main.c", "-o", "main", cwd=built)
    *codes, value = map(float, run(built / "main").split())
    assert codes == design.input.encode(rows).ravel().tolist() and value == design.output.decode(np.array(77))[-1]


def test_xilinx_gets_dsp48_and_block_ram(tmp_path):
    neuroloom.build(
        small_network((60, 40, 3), ("relu", "linear")),
        np.random.default_rng(0).normal(size=(99, 60)),
        tmp_path,
        bits=10,
        lanes=2,
    )
    yosys("read_verilog network.v; synth_xilinx -flatten -top network; tee -q -o cells.json stat -json", tmp_path)
    cells = json.loads((tmp_path / "cells.json").read_text())["design"]["num_cells_by_type"]
    assert cells["DSP48E1"] == 2 and any(cell.startswith("RAMB") for cell in cells)


def test_a_users_platform_with_tools_from_the_path_then_flash(tmp_path, rows, monkeypatch):
    (tools := tmp_path / "bin").mkdir()
    for tool in ("yosys", "nextpnr-ice40", "icepack", "openFPGALoader"):
        real = "true" if tool == "openFPGALoader" else tool_command(tool)[0]
        (tools / tool).write_text(f'#!/bin/sh\necho {tool} "$@" >> {tmp_path}/calls\nexec {real} "$@"\n')
        (tools / tool).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    (board := tmp_path / "mine.py").write_text(PLATFORM)
    out = tmp_path / "out; x"
    neuroloom.build(small_network((6, 4, 2), ("relu", "linear")), rows, out, board=board, bits=5, lanes=1)
    with pytest.raises(InputError, match="no bitstream"):
        neuroloom.flash(out)
    entry = neuroloom.synth(out, native=True)
    assert entry["dsp"] == 0 and entry["fmax_mhz"] >= entry["clock_mhz"]
    calls = (tmp_path / "calls").read_text()
    assert "nextpnr-ice40 --hx8k" in calls and "icepack" in calls
    assert neuroloom.synth(out, native=True) == entry and (tmp_path / "calls").read_text() == calls  # from the cache
    neuroloom.flash(out)
    assert (
        (tmp_path / "calls").read_text().endswith(f"openFPGALoader --board mine --write-flash {out / 'network.bin'}\n")
    )

    # A part on which nothing runs faster than 31 MHz.
    def slow_route(netlist, folder, clock, *others, route=bitstream._route):
        return 31 if clock > 31 else route(netlist, folder, clock, *others)

    monkeypatch.setattr(bitstream, "_route", slow_route)
    with pytest.raises(CheckFailed, match=r"reaches 31\.0 MHz, not 48"):
        neuroloom.synth(out, clock=48)
    assert 25 <= neuroloom.synth(out)["clock_mhz"] <= 31


@pytest.mark.parametrize(
    ("text", "message"),
    [("1 / 0", "ZeroDivisionError"), ("", "it has 0"), (PLATFORM.replace("HX8K", "LP384"), "iCE40LP384")],
)
def test_bad_platform_files(tmp_path, rows, text, message):
    (tmp_path / "mine.py").write_text(text)
    with pytest.raises(InputError, match=message):
        neuroloom.build(small_network(), rows, tmp_path / "out", board=tmp_path / "mine.py")


def test_tang_nano_bitstream(tmp_path, rows):
    neuroloom.build(small_network(), rows, tmp_path, bits=8, lanes=2, board="tangnano9k", output="class")
    entry = neuroloom.synth(tmp_path)
    assert entry["dsp"] == 1 and entry["fmax_mhz"] >= entry["clock_mhz"] > 27
    assert (tmp_path / entry["bitstream"]).stat().st_size > 100_000
