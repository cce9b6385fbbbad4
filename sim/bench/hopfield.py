"""Tests of a Hopfield core: its states, its status ports and its clocks."""

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge, RisingEdge

from .. import vectors
from .scenario import Bench, require, scenario, seen


async def _status(bench: Bench) -> tuple[int, int, int]:
    dut = bench.core.dut
    await RisingEdge(dut.m_axis_tvalid)
    await FallingEdge(dut.clk)
    return int(dut.status_outcome.value), int(dut.status_flips.value), dut.status_energy.value.to_signed()


async def _check_runs(bench: Bench, codes: np.ndarray) -> None:
    """The energy is a sum over every field that a run acts on, so it shows a wrong weight that the state hides."""
    for number, row in enumerate(codes):
        first_beat, status = (cocotb.start_soon(bench.core.next_input_beat()), cocotb.start_soon(_status(bench)))
        [end] = await bench.check(row[None])
        simulated = (*seen(status, "raising tvalid anew"), end - seen(first_beat, "taking an input"))
        golden = bench.golden.runs
        expected = np.hstack([golden.outcomes, golden.flips, golden.energies, golden.cycles(bench.build.timing)])
        for name, *pair in zip(("outcome", "flip count", "energy", "cycle count"), simulated, expected, strict=True):
            require(f"the {name} of sample {number}", *pair)


@scenario
async def real_rows(bench: Bench) -> None:
    await _check_runs(bench, bench.job.rows)


@scenario
async def corner_cases(bench: Bench) -> None:
    corners = vectors.corner_cases(bench.build.design, bench.rng)
    await _check_runs(bench, np.vstack([corners[: bench.job.allowance], bench.pick(bench.job.allowance)]))
