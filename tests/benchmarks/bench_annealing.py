"""Time to the best cut at 99% confidence. Target: 5 times faster than dwave-samplers at its best."""

import time

import dimod
import numpy as np
from common import limit, real, table
from dwave.samplers import SimulatedAnnealingSampler

import neuroloom
from neuroloom.golden.problems.files import load_problem

# The best cut, our runs, and the peer's sweeps and reads.
RACES = {"g05_100.0": (1430, 2000, (20, 50, 150, 500), 2000), "G1.txt": (11624, 100, (500, 2000, 6000), 120)}


def to_solution(seconds, hits):
    share = np.mean(hits)
    return np.inf if not share else seconds * max(np.log(0.01) / np.log(1 - min(share, 0.99)), 1)


def peer(path, best, lengths, reads):
    weights = load_problem(path).matrix
    model = dimod.BQM(np.zeros(len(weights)), np.triu(weights), 0, "SPIN")
    for schedule in ("geometric", "linear"):
        for sweeps in lengths:
            start = time.process_time()
            found = SimulatedAnnealingSampler().sample(
                model, num_reads=reads, num_sweeps=sweeps, beta_schedule_type=schedule, seed=1
            )
            seconds = (time.process_time() - start) / reads
            yield (
                to_solution(seconds, (weights.sum() / 2 - found.record.energy) / 2 >= best),
                f"{schedule}, {sweeps} sweeps",
            )


def race(folder, name, best, runs, *settings):
    path = real(f"problems/{name}")
    report = neuroloom.solve(path, folder, board="ulx3s", runs=runs, seed=1)
    # The same seed starts with the same run, so this checks golden's states and cycles against the Verilog.
    assert neuroloom.solve(path, board="ulx3s", runs=1, seed=1, on="rtl")["runs"] == report["runs"][:1]
    used, hits = neuroloom.synth(folder), [run["objective"] >= best for run in report["runs"]]
    ours, (theirs, setting) = (
        to_solution(report["runs"][0]["cycles"] / used["fmax_mhz"] / 1e6, hits),
        min(peer(path, best, *settings)),
    )
    return {
        "problem": name,
        "lanes, replicas": f"{report['engine']['lanes']}, {report['engine']['replicas']}",
        "LUT4, RAM": f"{used['lut4']}, {used['bram']}",
        "Fmax": f"{used['fmax_mhz']:.1f}",
        "critical path": limit(used),
        "cycles a run": f"{report['runs'][0]['cycles']:,}",
        "runs that reach it": f"{sum(hits)} of {runs}",
        "ms": 1000 * ours,
        "peer ms": 1000 * theirs,
        "peer at its best": setting,
        "times faster": theirs / ours,
    }


def cuts():
    for name, best in {"G11": 564, "G14": 3064, "G22": 13359}.items():
        cut = neuroloom.solve(real(f"problems/{name}.txt"))["solution"]["objective"]
        yield {"problem": name, "cut": cut, "best known": best, "short by": f"{1 - cut / best:.2%}"}


def main(folder):
    table("Cuts with default settings", cuts())
    table("Annealing on ULX3S", (race(folder, name, *settings) for name, settings in RACES.items()))
