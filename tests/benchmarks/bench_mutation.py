"""Faults planted in the Verilog. Target: `verify` catches 95% of at least 200, of those that change behaviour."""

from collections import Counter

import mutants
import numpy as np
from common import table
from sklearn.datasets import load_iris

import neuroloom
from neuroloom import CheckFailed

SEED = 0
ROWS, LABELS = load_iris(return_X_y=True)


def build_cores(folder):
    """Returns how many faults each gets."""
    rng = np.random.default_rng(0)
    deep = neuroloom.train("mlp", ROWS, target=LABELS, hidden=(6, 5), activation="tanh").model
    plain = neuroloom.train("mlp", ROWS, target=LABELS, hidden=5).model
    memory = neuroloom.train("hopfield", rng.integers(0, 2, (2, 12))).model
    neuroloom.build(deep, ROWS, folder / "array", bits=8, lanes=4)
    neuroloom.build(plain, ROWS, folder / "unrolled", bits=6, arch="unrolled", output="scores")
    neuroloom.build(plain, ROWS, folder / "learner", target=LABELS, learn="backprop", lanes=3)
    neuroloom.build(memory, None, folder / "memory", learn="hebb", lanes=4)
    neuroloom.solve(np.triu(rng.integers(-3, 4, (12, 12))), folder / "annealer", runs=1, lanes=6)
    return {"array": 72, "unrolled": 42, "learner": 36, "memory": 36, "annealer": 30}


def judge(folder, count, missed):
    directory, tally = neuroloom.Directory(folder), Counter()
    build, original = directory.build, directory.verilog.decode()
    assert neuroloom.verify(folder)["passed"]
    right = mutants.behaviour(original, build)
    for kind, line, verilog in mutants.plant(original, count, np.random.default_rng(SEED)):
        (folder / f"{build.top}.v").write_text(verilog)
        try:
            neuroloom.verify(folder)
        except CheckFailed as error:
            assert "cannot compile" not in str(error), line
            tally["caught"] += 1
            continue
        changed = np.flatnonzero(mutants.behaviour(verilog, build) != right)
        tally["missed" if changed.size else "no change seen"] += 1
        if changed.size:
            missed.append({"core": folder.name, "fault": kind, "line": f"`{line[:90]}`", "first at clock": changed[0]})
    return {"core": folder.name, "planted": count} | {key: tally[key] for key in ("caught", "missed", "no change seen")}


def main(folder):
    missed = []
    table("Mutation", (judge(folder / name, count, missed) for name, count in build_cores(folder).items()))
    table("Faults that change behaviour and were missed", missed)
