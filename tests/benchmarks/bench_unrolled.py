"""Unrolled cores beside alkaid. Targets: half its LUTs and flip-flops from float; 0.9 of its LUTs on matrices."""

import json
import re
import shutil

import numpy as np
import peer_alkaid
from common import case, command, real, table

import neuroloom
from neuroloom import Design, Format
from neuroloom.boards.catalogue import BOARDS
from neuroloom.boards.netlist import finish_netlist
from neuroloom.golden.accuracy import relative_error
from neuroloom.hw import StreamCore, Unrolled, to_verilog
from neuroloom.sim.tools import run_tool, yosys

TOLERANCE, MATRIX_MHZ = 0.02, 200


def synthesise(folder, top, route):
    """The one script for both sides. Returns LUTs, flip-flops, and Fmax if the part can hold them.

    Routing the peer's networks takes from half an hour up, so for networks both sides stop after placement.
    """
    files = " ".join(str(path.relative_to(folder)) for path in sorted(folder.rglob("*.v")))
    yosys(f"read_verilog -sv -defer {files}; synth_ecp5 -nodsp -nobram -nolutram -top {top} -json net.json", folder)
    cells, used = finish_netlist(folder / "net.json", top, BOARDS["ulx3s"].family)
    fmax = None
    if used.lut4 <= BOARDS["ulx3s"].budget.lut4:
        # No package has pins for such ports. Out of context the clock would not be global, so only it gets a pin.
        netlist = json.loads(cells)
        netlist["modules"][top]["ports"] = {"clk": netlist["modules"][top]["ports"]["clk"]}
        (folder / "net.json").write_text(json.dumps(netlist))
        options = "--85k --package CABGA381 --json net.json --timing-allow-fail --freq 200 --seed 1 --log timing.log"
        run_tool("nextpnr-ecp5", options.split() + ["--no-route"] * (not route), folder)
        fmax = float(re.findall(r"Max frequency .*: ([\d.]+) MHz", (folder / "timing.log").read_text())[-1])
    shutil.rmtree(folder)
    return used.lut4, used.ff, fmax


def ours(folder, verilog, data, bits, ports, route=True):
    """Behind an input register, as the peer is, so that the first stage is timed too."""
    folder.mkdir()
    declared = ", ".join(f"{kind} {name}" for name, kind in ports.items())
    wired = ", ".join(f".{name}({name})" for name in ports)
    top = f"module top(input [{bits - 1}:0] x, {declared}); reg [{bits - 1}:0] r; always @(posedge clk) r <= x;"
    (folder / "top.v").write_text(f"{verilog}\n{top} core core(.{data}(r), {wired}); endmodule\n")
    return synthesise(folder, "top", route)


def streamed(folder, verilog, input_port, output_port, route=True):
    ports = dict.fromkeys(("clk", "rst", "s_axis_tvalid", "s_axis_tlast", "m_axis_tready"), "input")
    ports |= dict.fromkeys(("s_axis_tready", "m_axis_tvalid"), "output")
    ports["m_axis_tdata"] = f"output [{8 * output_port.beat_bytes - 1}:0]"
    return ours(folder, verilog, "s_axis_tdata", 8 * input_port.beat_bytes, ports, route)


def matrix(folder, size):
    weights = np.random.default_rng(0).integers(-128, 128, (size, size))
    peer = peer_alkaid.write([((1, 8, 0), weights.astype(float), 0)], folder / "peer")
    design = Design.of_matrix(weights.T, Format(8))
    bare, core = (Unrolled(design, MATRIX_MHZ, stalls=stalls) for stalls in (False, True))
    ports = {"clk": "input", "rst": "input", "o__payload": f"output [{size * design.output.format.bits}:0]"}
    for side, cycles, (luts, flops, fmax) in (
        ("alkaid", peer.latency, synthesise(folder / "peer", "peer", True)),
        ("no stalls", bare.latency + 1, ours(folder / "ours", to_verilog(bare, "core"), "i__payload", 8 * size, ports)),
        (
            "AXI4-Stream",
            core.latency + 1,
            streamed(folder / "ours", to_verilog(StreamCore(core), "core"), core.input, core.output),
        ),
    ):
        yield {"matrix": f"{size}x{size}", "core": side, "LUTs": luts, "FFs": flops, "cycles": cycles, "Fmax": fmax}


def network(folder, name):
    model, rows = case(name)
    model, (seen, unseen) = model.with_output("scores"), np.split(rows, [len(rows) * 3 // 4])
    layers, widths, peer_error = peer_alkaid.cheapest(model, seen, unseen, TOLERANCE)
    peer = peer_alkaid.write(layers, folder / "peer")
    theirs = synthesise(folder / "peer", "peer", False)
    neuroloom.build(model, seen, folder / "build", tolerance=TOLERANCE, arch="unrolled", name="core")
    built = neuroloom.Directory(folder / "build")
    error = relative_error(neuroloom.run(built.path, unseen, on="rtl").outputs, model(unseen))
    mine = streamed(folder / "ours", built.verilog.decode(), built.build.input, built.build.output, False)
    for side, (luts, flops, fmax), cycles, missed in (
        (f"alkaid, {widths} bits", theirs, peer.latency, peer_error),
        ("neuroloom", mine, built.build.latency + 1, error),
    ):
        yield {
            "network": name,
            "core": side,
            "error": missed,
            "LUTs": luts,
            "FFs": flops,
            "share of LUTs, FFs": f"{luts / theirs[0]:.4f}, {flops / theirs[1]:.2f}",
            "cycles": cycles,
            "Fmax, placed": fmax or "does not fit",
            "ns": cycles * 1000 / fmax if fmax else "",
        }


def main(folder):
    table("Integer matrices", (row for size in (8, 16) for row in matrix(folder, size)))
    np.save(folder / "jet.npy", case("jet")[1])
    arguments = (real("models/three_layer_keras.onnx"), "--data", folder / "jet.npy", "-o", folder / "jet")
    table("Building the jet tagger", [command("build", *arguments, "--arch", "unrolled")])
    table("From float", (row for name in ("gesture", "digits", "jet") for row in network(folder, name)))
