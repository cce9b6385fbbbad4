"""Standard cells, with Debian's qflow-tech-osu018 and opensta."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import small_network

import neuroloom
from neuroloom import Directory, Format, InputError
from neuroloom.boards.asic import map_to_cells
from neuroloom.golden.evaluate import evaluate
from neuroloom.golden.neuron import design_neuron
from neuroloom.hw import Neuron, to_verilog

CELLS = Path("/usr/share/qflow/tech/osu018")
LIBERTY = CELLS / "osu018_stdcells.lib"
pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="only Debian's packages have the cell library")


def from_unknown_state(folder, netlist, instance, inputs, outputs, body):
    """Runs the library's own models under Icarus, where every flip-flop starts as X. Returns the lines printed."""
    (folder / "netlist.v").write_bytes(netlist)
    (folder / "bench.v").write_text(
        f"`timescale 1ns/1ps\nmodule bench; reg clk = 0, rst = 1; always #50 clk = !clk; "
        f"{inputs} {outputs} {instance}\n"
        f"initial begin @(negedge clk) rst = 0; {body} repeat (3000) @(negedge clk); $finish; end endmodule\n"
    )
    subprocess.run(
        ["iverilog", "-s", "bench", "bench.v", "netlist.v", CELLS / "osu018_stdcells.v"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    return subprocess.run(["vvp", "-n", "a.out"], cwd=folder, check=True, capture_output=True, text=True).stdout.split()


def test_a_neuron(tmp_path):
    design = design_neuron(
        [0.9, -1.3, 0.4], 0.1, "sigmoid", Format(5, True, 3), Format(6, True, 4), Format(6, False, 6)
    )
    netlist = map_to_cells(to_verilog(Neuron(design), "neuron").encode(), "neuron", LIBERTY)
    codes = np.random.default_rng(0).integers(-16, 16, (40, 3))
    body = "".join(f"valid = 1; x = {word}; @(negedge clk);" for word in (codes % 32) @ [1, 32, 1024]) + "valid = 0;"
    instance = (
        "neuron core(.clk(clk), .rst(rst), .i__valid(valid), .i__payload(x), .o__valid(done), .o__payload(y)); "
        'always @(negedge clk) if (done !== 0) $display("%0d", y);'
    )
    lines = from_unknown_state(
        tmp_path, netlist.verilog, instance, "reg valid = 0; reg [14:0] x;", "wire done; wire [5:0] y;", body
    )
    assert lines == [str(code) for code in evaluate(design, codes)[:, 0]]


@pytest.mark.parametrize("kind", ["array", "hopfield"])
def test_cores(tmp_path, rows, kind):
    if kind == "array":
        neuroloom.build(small_network((6, 7, 3)), rows, tmp_path, bits=5, lanes=4, name="core")
    else:
        memory = neuroloom.train("hopfield", np.random.default_rng(0).integers(0, 2, (2, 12))).model
        neuroloom.build(memory, None, tmp_path, bits=4, lanes=4, name="core")
    entry, build = neuroloom.synth(tmp_path, liberty=LIBERTY), Directory(tmp_path).build
    assert entry["area"] > 20 * entry["cells"] > 0 and 20 < entry["fmax_mhz"] < 2000 and entry["power_mw"] > 0
    codes = build.samples[:8]
    beats = build.input.pack(codes).reshape(-1, build.input.beat_bytes)
    body = "".join(
        f"valid = 1; x = 'h{beat[::-1].tobytes().hex()}; last = {int((k + 1) % build.input.beats == 0)}; "
        "@(posedge clk); while (!ready) @(posedge clk); @(negedge clk);"
        for k, beat in enumerate(beats)
    )
    instance = (
        "core core(.clk(clk), .rst(rst), .s_axis_tdata(x), .s_axis_tvalid(valid), .s_axis_tready(ready), "
        ".s_axis_tlast(last),"
        " .m_axis_tdata(y), .m_axis_tvalid(done), .m_axis_tready(1'b1)); "
        'always @(negedge clk) if (done !== 0) $display("%h", y);'
    )
    wires = (
        f"reg valid = 0, last = 0; reg [{8 * build.input.beat_bytes - 1}:0] x = 0;",
        f"wire ready, done; wire [{8 * build.output.beat_bytes - 1}:0] y;",
    )
    lines = from_unknown_state(
        tmp_path, (tmp_path / entry["netlist"]).read_bytes(), instance, *wires, body + "valid = 0;"
    )
    assert lines == [
        beat[::-1].tobytes().hex()
        for beat in build.output.pack(build.evaluate(codes)).reshape(-1, build.output.beat_bytes)
    ]


def test_refusals(built, rows, tmp_path):
    with pytest.raises(InputError, match="not a Liberty"):
        neuroloom.synth(built, liberty=built / "report.json")
    neuroloom.build(small_network(), rows, tmp_path / "b", board="ulx3s", bits=8)
    with pytest.raises(InputError, match="without --board"):
        neuroloom.synth(tmp_path / "b", liberty=LIBERTY)
