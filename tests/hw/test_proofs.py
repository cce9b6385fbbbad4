"""Proofs by Yosys's SAT solver, on the emitted Verilog, against specifications written in Verilog."""

from contextlib import nullcontext

import numpy as np
import pytest

from neuroloom import CheckFailed, Design, Format, Rounding
from neuroloom.golden.hopfield.design import HopfieldDesign
from neuroloom.hw import Activation, Hopfield, MacArray, StreamCore, Unrolled, to_verilog
from neuroloom.sim.tools import yosys


def prove(folder, component, specification, clocks):
    """`ok` must hold on each of `clocks` from power-up, for every input."""
    (folder / "all.v").write_text(to_verilog(component, "core") + specification)
    steps = "read_verilog all.v; prep -flatten -top spec; memory_map; opt -fast; dffunmap"
    yosys(f"{steps}; sat -seq {clocks} -set-init-zero -prove ok 1 -verify", folder)


ROUNDED = {
    Rounding.FLOOR: "x >>> 4",
    Rounding.HALF_UP: "(x + 8) >>> 4",
    Rounding.HALF_EVEN: "(x >>> 4) + (((x & 15) > 8 || (x & 31) == 24) ? 1 : 0)",
}


def rounding_specification(rounded):
    return f"""module spec(input clk, input signed [15:0] code, output ok);
        wire signed [7:0] y; wire valid; reg signed [31:0] earlier = 0, x = 0; wire signed [31:0] exact = {rounded};
        core core(.clk(clk), .rst(0), .i__valid(1), .i__payload(code), .o__valid(valid), .o__payload(y));
        always @(posedge clk) begin earlier <= code; x <= earlier; end
        assign ok = !valid || y == (exact > 127 ? 127 : exact < -128 ? -128 : exact);
    endmodule"""


@pytest.mark.parametrize("rounding", Rounding)
def test_rounding_and_saturation(tmp_path, rounding):
    unit = Activation("linear", Format(16, fraction=4), Format(8), rounding)
    prove(tmp_path, unit, rounding_specification(ROUNDED[rounding]), 5)


def test_a_wrong_specification_is_refuted(tmp_path):
    unit = Activation("linear", Format(16, fraction=4), Format(8), Rounding.HALF_UP)
    with pytest.raises(CheckFailed, match="proof did fail"):
        prove(tmp_path, unit, rounding_specification(ROUNDED[Rounding.HALF_EVEN]), 5)


PORTS = """.clk(clk), .rst(0), .s_axis_tdata(x), .s_axis_tvalid(offered), .s_axis_tready(taken), .s_axis_tlast(last),
    .m_axis_tdata(y), .m_axis_tvalid(valid), .m_axis_tready(ready)"""


@pytest.mark.parametrize("engine", [lambda design: MacArray(design, 3), Unrolled], ids=["folded", "unrolled"])
def test_no_sum_overflows_and_an_offered_beat_never_changes(tmp_path, engine):
    """For any first sample and any pattern of ready."""
    core = engine(Design.of_matrix(np.array([[-8, 7, -5]]), Format(4), np.array([-9])))
    assert core.input.beats == 1
    specification = f"""module spec(input clk, input [11:0] codes, input offered, input ready, output ok);
        wire signed [3:0] a = codes[3:0], b = codes[7:4], c = codes[11:8];
        wire [23:0] x = {{{{4{{c[3]}}}}, c, {{4{{b[3]}}}}, b, {{4{{a[3]}}}}, a}};
        wire signed [{core.output.lane_bits - 1}:0] y; wire valid, taken, last = 1;
        reg begun = 0, answered = 0, waiting = 0; reg signed [15:0] wanted = 0, shown = 0;
        core core({PORTS});
        always @(posedge clk) begin
            if (offered && taken && !begun) begin begun <= 1; wanted <= -8 * a + 7 * b - 5 * c - 9; end
            answered <= answered || valid; waiting <= valid && !ready; shown <= y;
        end
        assign ok = (!valid || answered || begun && y == wanted) && (!waiting || valid && y == shown);
    endmodule"""
    prove(tmp_path, StreamCore(core), specification, core.latency + 5)


def test_every_packet_in_gives_one_whole_packet_out(tmp_path):
    """For any pattern of valid, last and ready: no packet is made up, and `last` closes each."""
    core = MacArray(Design.of_matrix(np.ones((2, 2), int), Format(1, signed=False)), 1)
    assert core.input.beats == core.output.beats == 2
    specification = f"""module spec(input clk, input offered, input last, input ready, output ok);
        wire [7:0] x = 0, y; wire valid, taken, closes; reg begun = 0, second = 0; reg [3:0] owed = 0;
        core core({PORTS}, .m_axis_tlast(closes));
        always @(posedge clk) begin
            if (offered && taken) begun <= !last;
            if (valid && ready) second <= !second;
            owed <= owed + (offered && taken && !begun) - (valid && ready && closes);
        end
        assign ok = !valid || owed != 0 && closes == second;
    endmodule"""
    prove(tmp_path, StreamCore(core), specification, core.latency + 2 * core.interval + 2)


@pytest.mark.parametrize("claim", ["<", ">"])
def test_hopfield_energy_falls_at_every_flip(tmp_path, claim):
    """For all 2-bit weights and starting states of three neurons. The opposite claim must be refuted."""
    weights = np.array([[0, -2, 1], [-2, 0, 1], [1, 1, 0]])
    core = Hopfield(HopfieldDesign(weights, np.array([-2, 1, 1]), reloadable=True, limit=1))
    field, loading = core.design.field_format.bits, 17
    clocks = loading + int(core.timing.cycles(steps=4, rows=3, rounds=1))
    specification = f"""module spec(input clk, input [8:0] any, output ok);
        reg [7:0] clock = 0; reg [8:0] held = 0; reg [2:0] sent = 0; reg [3:0] flips_before = 0;
        wire signed [1:0] w01 = held[1:0], w02 = held[3:2], w12 = held[5:4];
        wire signed [{field - 1}:0] b0 = -1, b1 = 0, b2 = 1;
        wire [39:0] image = {{b2, b1, b0, 4'b0, w12, w02, 2'b0, w12, 2'b0, w01, 2'b0, w02, w01, 2'b0}};
        function signed [9:0] energy(input [2:0] v);
            energy = -(v[0] && v[1] ? w01 : 0) - (v[0] && v[2] ? w02 : 0) - (v[1] && v[2] ? w12 : 0)
                     - (v[0] ? b0 : 0) - (v[1] ? b1 : 0) - (v[2] ? b2 : 0);
        endfunction
        wire [7:0] x = held[8:6], y; wire [3:0] flips; wire signed [{len(core.status.energy) - 1}:0] shown;
        wire valid, taken, loads, offered = clock == {loading}, last = 1, ready = 0; reg signed [9:0] lowest = 0;
        core core({PORTS}, .status_flips(flips), .status_energy(shown),
            .w_axis_tdata(image >> 8 * sent), .w_axis_tvalid(clock > 0 && sent < 5), .w_axis_tready(loads));
        always @(posedge clk) begin
            clock <= clock + 1; flips_before <= flips; sent <= sent + (clock > 0 && sent < 5 && loads);
            if (clock == 0) held <= any;
            if (offered) lowest <= energy(x); else if (flips != flips_before) lowest <= shown;
        end
        assign ok = (!offered || taken) && (flips == flips_before || shown {claim} lowest)
                    && (!valid || shown == energy(y) && (flips != flips_before || shown == lowest))
                    && (clock != {clocks} || valid);
    endmodule"""
    with nullcontext() if claim == "<" else pytest.raises(CheckFailed, match="proof did fail"):
        prove(tmp_path, StreamCore(core), specification, clocks + 1)
