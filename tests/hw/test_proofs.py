"""Proofs by Yosys's SAT solver, on the emitted Verilog, against specifications written in Verilog."""

import numpy as np
import pytest

from neuroloom import CheckFailed, Design, Format, Rounding
from neuroloom.hw import Activation, MacArray, StreamCore, Unrolled, to_verilog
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
