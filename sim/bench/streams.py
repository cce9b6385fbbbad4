"""Tests of the stream ports, for every kind of core."""

import numpy as np

from .. import vectors
from .scenario import LONG_STALL, Bench, scenario


@scenario
async def random_stalls(bench: Bench) -> None:
    bench.watch()
    for source, sink in ((0.5, 0.5), (0.0, 0.9), (0.8, 0.0)):
        bench.core.stall(bench.rng, source, sink)
        await bench.check(bench.pick(max(bench.job.allowance // 4, 1)))


@scenario
async def long_stall(bench: Bench) -> None:
    bench.watch()
    stall = bench.job.clocks + LONG_STALL
    codes = bench.pick(min(stall // bench.build.interval, 2 * bench.build.latency // bench.build.interval + 8) + 2)
    bench.core.sink.pause = True
    bench.core.send(codes)
    await bench.core.idle(stall)
    bench.core.sink.pause = False
    await bench.expect(codes)


@scenario
async def resets(bench: Bench) -> None:
    bench.watch()
    in_mid_packet = 1 + (bench.build.input.beats + 1) // 2
    at_random = bench.rng.integers(1, bench.job.clocks + 2, bench.job.allowance // 8 + 1)
    for clocks in (in_mid_packet, None, *at_random):
        # A learning step that is cut short leaves weights that nothing can predict.
        await bench.core.idle(bench.build.step_interval + 1)
        bench.core.send(bench.job.rows[[0, 0, 0]] if bench.build.step_interval else bench.pick(3))
        if clocks is None:
            await bench.core.hold_output()
        await bench.core.idle(int(clocks or 2))
        await bench.reset()
        bench.core.sink.pause = False
        await bench.check(bench.pick(1))


@scenario
async def malformed_packets(bench: Bench) -> None:
    bench.watch()
    port, codes = bench.build.input, bench.pick(7)
    if not vectors.takes_seeds(bench.build.design):  # codes beyond the format
        codes[3] = bench.rng.integers(port.lane.low, port.lane.high, port.count, endpoint=True)
        codes[4:6] = np.where(np.arange(port.count) % 2 == [[0], [1]], port.lane.low, port.lane.high)
    packets = [packet.tobytes() for packet in port.pack(codes)]
    kept = int(bench.rng.integers(1, max(port.beats, 2)))
    packets[0], codes[0, kept * port.per_beat :] = packets[0][: kept * port.beat_bytes], 0
    packets[2] += bench.rng.bytes(port.beat_bytes * int(bench.rng.integers(1, port.beats + 3)))
    for packet in packets:
        bench.core.source.send_nowait(packet)
    await bench.expect(codes)
