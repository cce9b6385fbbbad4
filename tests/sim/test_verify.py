import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from support import small_network

import neuroloom
from neuroloom import CheckFailed, Design, Directory, Format, InputError
from neuroloom.flow.writing import write_core
from neuroloom.golden import archive
from neuroloom.hw import MacArray
from neuroloom.hw.array.plan import Backend
from neuroloom.hw.array.planner import plan_geometry
from neuroloom.hw.array.schedule import Geometry
from neuroloom.hw.target import PORTABLE
from neuroloom.sim.coverage import Coverage


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count == 1
    path.write_text(text)


def flip_a_weight(folder):
    edit(
        folder / "tiny.v",
        r"(weights_rom\[3\] = \d+'[hd])(\w+)",
        lambda m: m[1] + m[2][:-1] + f"{int(m[2][-1], 16) ^ 1:x}",
    )


def test_passes_and_writes_junit_and_waves(built, rows):
    entry = neuroloom.verify(built, data=rows, sim="icarus", seed=3, rows=20, waves=True)
    cases = list(ElementTree.parse(built / entry["junit"]).iter("testcase"))
    assert (
        {case.get("name") for case in cases} == set(entry["samples"]) >= {"resets", "malformed_packets", "long_stall"}
    )
    assert entry["samples"]["real_rows"] == 20 and min(entry["samples"].values()) > 0
    coverage = entry["coverage"]
    assert not coverage["stream events"]["missed"] and coverage["inputs at each limit"] == {"hit": 12, "of": 12}
    assert coverage["winners"] == {"hit": 3, "of": 3}
    assert (built / entry["waves"]).stat().st_size > 1000


def test_coverage_counts_only_what_happened(built):
    build = Directory(built).build
    coverage, codes = Coverage(build), np.array([[-128, 0, 0, 0, 0, 127]])
    coverage.samples(codes, build.evaluate(codes))
    coverage.clock(False, (True, False, False), (False, True, False))
    hit = {name: bins["hit"] for name, bins in coverage.summary().items()}
    assert (hit["stream events"], hit["inputs at each limit"], hit["winners"]) == (1, 2, 1)


def test_one_weight_bit_fails_even_behind_an_argmax(tmp_path, rows):
    neuroloom.build(small_network(), rows, tmp_path, bits=12, lanes=4, name="tiny", output="class")
    flip_a_weight(tmp_path)
    with pytest.raises(CheckFailed, match=r"sample 0, layer 'layer\d', neuron \d.*neuroloom verify .* --seed 5"):
        neuroloom.verify(tmp_path, seed=5)
    assert Directory(tmp_path).report["verification"]["passed"] is False
    assert ElementTree.parse(tmp_path / "verify/results.xml").find(".//failure") is not None


def test_one_changed_expected_value_fails(built):
    build = Directory(built).build
    build.design.layers[-1].bias[0] += 1
    archive.save(built / "design.npz", build)
    with pytest.raises(CheckFailed, match="golden"):
        neuroloom.verify(built)


def test_wrong_reported_cycles_fail(built):
    build = Directory(built).build
    archive.save(built / "design.npz", replace(build, latency=build.latency - 1))
    with pytest.raises(CheckFailed, match=f"latency is {build.latency} in the Verilog"):
        neuroloom.verify(built)


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [(r"\.o__ready\(m_axis_tready\)", ".o__ready(1'b1)", "random_stalls"), (r"endmodule", "", "cannot compile")],
)
def test_broken_verilog_fails(built, pattern, replacement, message):
    edit(built / "tiny.v", pattern, replacement)
    with pytest.raises(CheckFailed, match=message):
        neuroloom.verify(built)


def test_a_core_that_answers_but_is_never_ready_fails_rather_than_hangs(tmp_path):
    neuroloom.build(neuroloom.train("hopfield", np.eye(8)[:1]).model, None, tmp_path, name="tiny")
    edit(tmp_path / "tiny.v", r"assign i__ready = cutting \|", "assign i__ready = cutting &")
    with pytest.raises(CheckFailed, match="without taking an input"):
        neuroloom.verify(tmp_path)


def test_zero_vectors_and_a_missing_simulator_fail(built, monkeypatch):
    with pytest.raises(InputError, match="no rows"):
        neuroloom.verify(built, data=np.full((2, 6), np.nan))
    monkeypatch.setenv("PATH", "")
    with pytest.raises(InputError, match="install Icarus"):
        neuroloom.verify(built)


@pytest.mark.parametrize("simulator", ["icarus", "verilator"])
def test_ports_over_2048_bits(built, simulator):
    """Only the top lane has a weight of its own, so a port cut short gives wrong sums."""
    weights = np.zeros((1, 54), int)
    weights[0, [0, -1]] = 1, -3
    design = Design.of_matrix(weights, Format(40))
    plan = plan_geometry(Backend(design, PORTABLE), Geometry(1, 54))
    assert plan.input.beat_bytes * 8 > 2048
    ports = {"input": plan.input, "output": plan.output, "latency": plan.latency, "interval": plan.interval}
    samples = np.arange(108).reshape(2, 54) << 30
    build = replace(Directory(built).build, design=design, samples=samples, probe=plan.probe, lanes=9999, **ports)
    write_core(Directory(built), build, MacArray(design, plan), {})
    assert neuroloom.verify(built, sim=simulator)["passed"]
