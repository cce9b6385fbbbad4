"""Tests of a feed-forward core's arithmetic and timing."""

from collections import Counter

import cocotb
import numpy as np
from cocotb.triggers import RisingEdge

from ...golden.design import Design
from ...golden.evaluate import trace
from ...hw.activation import rounding_offset
from .. import vectors
from ..driver import Mismatch
from .scenario import Bench, require, scenario, seen


async def _check_with_sums(bench: Bench, codes: np.ndarray) -> None:
    """Also compares every neuron's sum, since a wrong low bit may never reach the outputs."""
    assert isinstance(bench.build.design, Design)
    watcher = cocotb.start_soon(_watch_sums(bench, bench.build.design, codes))
    await bench.check(codes)
    await bench.core.idle(bench.build.interval)
    if not watcher.done():
        raise Mismatch("the core showed fewer sums than the design has")


async def _watch_sums(bench: Bench, design: Design, codes: np.ndarray) -> None:
    table, steps, shown = bench.build.probe, trace(design, codes), Counter[int]()
    left = len(codes) * np.count_nonzero(table[:, 2])
    while left:
        probe = bench.core.dut.engine.results
        if probe.probe_valid.value != 1:
            await RisingEdge(probe.probe_valid)
        await RisingEdge(bench.core.dut.clk)
        if probe.probe_valid.value != 1:
            continue
        index = int(probe.probe_index.value)
        number, first, count = table[index]
        sums = np.frombuffer(probe.probe_sums.value.to_bytes(byteorder="little"), "<i8")
        layer, sample = design.layers[number], shown[index]
        shown[index] += 1
        left -= count > 0
        for neuron, total in zip(range(first, first + count), sums.tolist(), strict=False):
            got = total - rounding_offset(int(layer.shift[neuron]), layer.transfer.rounding)
            if got != (golden := int(steps[number].sums[sample, neuron])):
                where = f"sample {sample}, layer {layer.name!r}, neuron {neuron}"
                bench.faults.append(f"{where}: the Verilog sums to {got}, golden to {golden}")
                return


@scenario
async def real_rows(bench: Bench) -> None:
    await _check_with_sums(bench, bench.job.rows)


@scenario
async def corner_cases(bench: Bench) -> None:
    corners = vectors.corner_cases(bench.build.design, bench.rng)
    await _check_with_sums(bench, np.vstack([corners[: 4 * bench.job.allowance], bench.pick(bench.job.allowance)]))


@scenario
async def table_entries(bench: Bench) -> None:
    assert isinstance(bench.build.design, Design)
    sweep = vectors.table_sweep(bench.build.design, bench.job.rows, 6 * bench.job.allowance, bench.rng)
    await _check_with_sums(bench, sweep if len(sweep) else bench.pick(1))


@scenario
async def reported_cycles(bench: Bench) -> None:
    for count in (1, 1, min(bench.job.allowance, 12) + 2):  # valid is high on the first clock after reset
        first_beat = cocotb.start_soon(bench.core.next_input_beat())
        ends = await bench.check(bench.pick(count))
        require("the latency", ends[0] - seen(first_beat, "taking an input"), bench.build.latency)
        for interval in np.diff(ends):
            require("the interval", int(interval), bench.build.interval)
