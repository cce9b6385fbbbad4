"""The jet tagger in software. Targets: twice alkaid's emulator, and half the time of its path through Verilator."""

import os
import time
import timeit

import numpy as np
import peer_alkaid
from common import case, command, table
from threadpoolctl import threadpool_limits

import neuroloom
from neuroloom.sim.runner import MAKE_FLAGS

ROWS, TOLERANCE = 100_000, 0.02


def main(folder):
    model, seen = case("jet")
    model, rows = model.with_output("scores"), np.random.default_rng(1).normal(size=(ROWS, 16))
    layers = peer_alkaid.cheapest(model, *np.split(seen, [3000]), TOLERANCE)[0]
    logic = peer_alkaid.logic_of(layers)
    neuroloom.build(model, seen, folder / "ours", tolerance=TOLERANCE, arch="unrolled")
    neuroloom.build(case("jet")[0], seen, folder / "softmax")

    def golden(name):
        build = neuroloom.Directory(folder / name).build
        return lambda: build.design.output.decode(build.evaluate(build.design.input.encode(rows)))

    models = {
        "alkaid's emulator, scores": lambda: logic.predict(rows, n_threads=1),
        "golden, scores": golden("ours"),
        "golden, default build with softmax": golden("softmax"),
    }
    with threadpool_limits(1):
        rates = {name: ROWS / min(timeit.repeat(model, number=1, repeat=7)) for name, model in models.items()}
    peer = rates["alkaid's emulator, scores"]
    shown = ({"model": name, "samples/s": f"{rate:,.0f}", "times": rate / peer} for name, rate in rates.items())
    table("Floats in and out, on one thread", shown)

    np.save(folder / "rows.npy", rows)
    ours = command("run", folder / "ours", folder / "rows.npy", "--on", "rtl", "-o", folder / "rtl.csv")
    assert np.array_equal(np.loadtxt(folder / "rtl.csv", delimiter=",", skiprows=1), golden("ours")())
    os.environ["MAKEFLAGS"] = MAKE_FLAGS
    verilated, start = peer_alkaid.write(layers, folder / "peer"), time.perf_counter()
    verilated._compile(nproc=os.cpu_count())  # the Verilog is written already, as ours is
    outputs, theirs = verilated.predict(rows), time.perf_counter() - start
    assert np.array_equal(outputs, logic.predict(rows))
    row = {"run --on rtl": ours["seconds"], "MB": ours["MB"], "alkaid": theirs, "share": ours["seconds"] / theirs}
    table(f"Seconds for {ROWS:,} rows through the unrolled Verilog, with compilation", [row])
