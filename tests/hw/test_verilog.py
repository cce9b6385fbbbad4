from amaranth import Module, Signal
from amaranth.lib import data, wiring

from neuroloom.hw import to_verilog
from neuroloom.sim.compiled.machine import Machine
from neuroloom.sim.tools import yosys_sources


class Taps(wiring.Component):
    i: wiring.In(data.ArrayLayout(4, 2))
    o: wiring.Out(8)

    def elaborate(self, platform):
        m, tap = Module(), Signal(8, name="tap[0]")
        m.d.comb += [tap.eq(self.i[0] * self.i[1]), self.o.eq(tap + 1)]
        return m


def outputs(machine, inputs):
    for value in inputs:
        machine.state[machine.ports["i"]] = value
        machine.step(machine.state.ctypes.data)
        yield machine.state[machine.ports["o"]]


def test_only_names_that_nothing_reads_are_dropped():
    verilog = to_verilog(Taps(), "taps")
    assert "\\i[1]" not in verilog
    assert list(outputs(Machine({"core.v": verilog.encode()}, "read_verilog core.v", "taps"), [0x35])) == [16]


def test_memory_contents_reach_yosys_in_any_order():
    words = "".join(f"    rom[{k}] = 8'h{3 * k + 1:02x};\n" for k in (2, 0, 11, 1))
    verilog = "module m(input [3:0] i, output [7:0] o);\n  reg [7:0] rom [15:0];\n"
    sources = yosys_sources(f"{verilog}  initial begin\n{words}  end\n  assign o = rom[i];\nendmodule\n".encode())
    assert len(sources) == 2
    assert list(outputs(Machine(sources, "read_verilog core.v", "m"), [0, 1, 2, 11])) == [1, 4, 7, 34]
