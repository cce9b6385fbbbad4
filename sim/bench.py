"""The cocotb regression that `verify` runs. Each test records its outcome beside the job."""

import functools
import json
import os
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import RisingEdge

from ..golden import archive
from ..golden.evaluate import evaluate, trace
from ..hw.activation import rounding_offset
from . import vectors
from .driver import CoreDriver, Mismatch
from .job import JOB_VARIABLE, Job

LONG_STALL = 1000


class Bench:
    """One test's driver, random numbers and scoreboard."""

    def __init__(self, dut: Any, job: Job, name: str) -> None:
        self.job, self.build, self.design = job, job.build, job.build.design
        self.rng = np.random.default_rng([job.seed, *name.encode()])
        patience = 10 * (self.build.latency + self.build.interval) + 2 * LONG_STALL
        self.core = CoreDriver(dut, (self.build.input, self.build.output), patience)
        self.samples = 0
        self.faults: list[str] = []

    def pick(self, count: int) -> np.ndarray:
        """Real rows, blends of them and random codes."""
        blends = vectors.blends(self.job.rows, count, self.rng)
        pool = [self.rng.choice(self.job.rows, count), blends, vectors.random_codes(self.design, count, self.rng)]
        return self.rng.choice(np.vstack(pool), count, replace=False)

    async def expect(self, codes: np.ndarray) -> list[int]:
        clocks = await self.core.expect(evaluate(self.design, codes), self.samples)
        self.samples += len(codes)
        return clocks

    async def check(self, codes: np.ndarray) -> list[int]:
        self.core.send(codes)
        return await self.expect(codes)

    async def check_with_sums(self, codes: np.ndarray) -> list[int]:
        """Also compares every neuron's sum, since a wrong low bit may never reach the outputs."""
        watcher = cocotb.start_soon(self._watch_sums(codes))
        clocks = await self.check(codes)
        await self.core.idle(self.build.interval)
        if not watcher.done():
            raise Mismatch("the core showed fewer sums than the design has")
        return clocks

    async def _watch_sums(self, codes: np.ndarray) -> None:
        probe, steps, seen = self.core.dut.engine.results, trace(self.design, codes), Counter[int]()
        lanes = int(self.build.probe[:, 2].max())
        left = len(codes) * np.count_nonzero(self.build.probe[:, 2])
        while left:
            if probe.probe_valid.value != 1:
                await RisingEdge(probe.probe_valid)
            await RisingEdge(self.core.dut.clk)
            if probe.probe_valid.value != 1:
                continue
            index = int(probe.probe_index.value)
            layer, first, count = self.build.probe[index]
            sample, word, bits = seen[index], int(probe.probe_sums.value), len(probe.probe_sums) // lanes
            seen[index] += 1
            left -= count > 0
            for lane in range(count):
                got = (word >> lane * bits) % (1 << bits)
                got -= (got >> bits - 1 << bits) + self._rounding_offset(layer, first + lane)
                golden = int(steps[layer].sums[sample, first + lane])
                if got != golden:
                    where = f"sample {sample}, layer {self.design.layers[layer].name!r}, neuron {first + lane}"
                    self.faults.append(f"{where}: the Verilog sums to {got}, golden to {golden}")
                    return

    def _rounding_offset(self, index: int, neuron: int) -> int:
        layer = self.design.layers[index]
        return rounding_offset(int(layer.shift[neuron]), layer.transfer.rounding)

    def require_clocks(self, what: str, simulated: int, reported: int) -> None:
        if simulated != reported:
            raise Mismatch(f"the {what} is {simulated} clocks, but the report says {reported}")


def scenario(body: Callable[[Bench], Awaitable[None]]) -> Any:
    """Makes a cocotb test that starts from reset, and demands that nothing is left over at its end."""

    @functools.wraps(body)
    async def test(dut: Any) -> None:
        path = Path(os.environ[JOB_VARIABLE])
        bench = Bench(dut, archive.load(path, Job), body.__name__)
        try:
            await bench.core.reset(2)
            await body(bench)
            await bench.core.idle(bench.build.latency + bench.build.interval)
            if not bench.core.sink.empty() or not bench.core.sink.idle():
                raise Mismatch("the core gave more output than it was asked for")
            if not bench.samples:
                raise Mismatch("no sample was checked")
        except Mismatch as error:
            bench.faults.append(str(error))
        with open(path.with_name("outcomes.jsonl"), "a") as file:
            print(json.dumps({"test": body.__name__, "samples": bench.samples, "faults": bench.faults}), file=file)
        assert not bench.faults, bench.faults[0]

    return cocotb.test()(test)


@scenario
async def real_rows(bench: Bench) -> None:
    await bench.check_with_sums(bench.job.rows)


@scenario
async def corner_cases(bench: Bench) -> None:
    corners = vectors.corner_cases(bench.design, bench.rng)
    await bench.check_with_sums(np.vstack([corners[: 4 * bench.job.allowance], bench.pick(bench.job.allowance)]))


@scenario
async def reported_cycles(bench: Bench) -> None:
    for count in (1, 1, min(bench.job.allowance, 12) + 2):  # valid is high on the first clock after reset
        first_beat = cocotb.start_soon(bench.core.next_input_beat())
        ends = await bench.check(bench.pick(count))
        bench.require_clocks("latency", ends[0] - await first_beat, bench.build.latency)
        for interval in np.diff(ends):
            bench.require_clocks("interval", int(interval), bench.build.interval)


@scenario
async def random_stalls(bench: Bench) -> None:
    bench.core.watch_output_rules(bench.faults.append)
    for source, sink in ((0.5, 0.5), (0.0, 0.9), (0.8, 0.0)):
        bench.core.stall(bench.rng, source, sink)
        await bench.check(bench.pick(max(bench.job.allowance // 4, 1)))


@scenario
async def long_stall(bench: Bench) -> None:
    bench.core.watch_output_rules(bench.faults.append)
    stall = bench.build.latency + LONG_STALL
    codes = bench.pick(min(stall // bench.build.interval, 2 * bench.build.latency // bench.build.interval + 8) + 2)
    bench.core.sink.pause = True
    bench.core.send(codes)
    await bench.core.idle(stall)
    bench.core.sink.pause = False
    await bench.expect(codes)


@scenario
async def resets(bench: Bench) -> None:
    in_mid_packet = 1 + (bench.build.input.beats + 1) // 2
    for clocks in (in_mid_packet, *bench.rng.integers(1, bench.build.latency + 2, bench.job.allowance // 8 + 1)):
        bench.core.send(bench.pick(3))
        await bench.core.idle(int(clocks))
        await bench.core.reset()
        await bench.check(bench.pick(1))


@scenario
async def malformed_packets(bench: Bench) -> None:
    port, codes = bench.build.input, bench.pick(5)
    codes[3] = bench.rng.integers(port.lane.low, port.lane.high, port.count, endpoint=True)  # beyond the format
    packets = [packet.tobytes() for packet in port.pack(codes)]
    kept = int(bench.rng.integers(1, max(port.beats, 2)))
    packets[0], codes[0, kept * port.per_beat :] = packets[0][: kept * port.beat_bytes], 0
    packets[2] += bench.rng.bytes(port.beat_bytes * int(bench.rng.integers(1, port.beats + 3)))
    for packet in packets:
        bench.core.source.send_nowait(packet)
    await bench.expect(codes)
