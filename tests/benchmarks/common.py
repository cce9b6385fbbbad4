"""The networks and the measuring that the benchmarks share."""

import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import neuroloom
from neuroloom.flow.backends import open_backend
from neuroloom.flow.demos.digits import train_digits


def real(name):
    if not os.environ.get("NEUROLOOM_INPUTS"):
        sys.exit("this benchmark needs NEUROLOOM_INPUTS to name the folder of real models and data")
    return Path(os.environ["NEUROLOOM_INPUTS"], name)


@cache
def case(name):
    """A network, and its rows in a seeded random order. The jet tagger and the sigmoid network get synthetic ones."""
    rng = np.random.default_rng(0)
    if name == "digits":
        model, rows, _ = train_digits()
    elif name == "gesture":
        model, rows = (
            real("models/keypoint_classifier.hdf5"),
            np.loadtxt(real("data/keypoint.csv"), delimiter=",")[:, 1:],
        )
    elif name == "jet":
        model, rows = real("models/three_layer_keras.onnx"), rng.normal(size=(4000, 16))
    elif name == "sigmoid":
        model, rows = real("models/attitude_matlab.onnx"), rng.uniform(-1, 1, (3000, 6))
    else:
        model, rows = real("models/ad01.h5"), np.load(real("data/ad01_windows.npy")).astype(float)
    return neuroloom.load_model(model), rng.permutation(rows)


def table(title, rows):
    """Prints dictionaries as they come, since some take minutes."""
    print(f"\n### {title}\n")
    for index, row in enumerate(rows):
        if not index:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        print(
            f"| {' | '.join(f'{cell:.3g}' if isinstance(cell, float) else str(cell) for cell in row.values())} |",
            flush=True,
        )


def limit(synthesis):
    path = synthesis["critical_path"]
    return f"{path['from']} to {path['to']}, {path['in_wires']:.0%} wires".replace("core.engine.", "")


def simulated_cycles(folder):
    """The latency and the interval of the Verilog, which must give the golden model's outputs."""
    directory = neuroloom.Directory(folder)
    codes = directory.build.samples[:12]
    with open_backend(directory, "rtl") as core:
        assert np.array_equal(core(codes), directory.build.evaluate(codes))
        return int(np.diff(core.clocks[0])[0]), int(np.diff(core.clocks[:, 1]).max())


# A process of its own, so that the peak is the command's and not that of the benchmark it was forked from.
_METER = """
import resource, subprocess, sys, time
start, done = time.perf_counter(), subprocess.run(sys.argv[1:], capture_output=True, text=True)
if done.returncode:
    sys.exit(done.stderr)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
print(done.stderr.rpartition("spent")[2])
"""
# The command line as it stands, with a stopwatch round the Python function that it calls.
_TIMED = """
import sys, time, neuroloom
from neuroloom.cli.main import main
function = getattr(neuroloom, sys.argv[1])
def timed(*arguments, **options):
    start, result = time.perf_counter(), function(*arguments, **options)
    print("spent", time.perf_counter() - start, file=sys.stderr)
    return result
setattr(neuroloom, sys.argv[1], timed)
main()
"""


def command(*arguments):
    """Seconds and peak megabytes of one neuroloom command, and the seconds that its Python function took."""
    plain = arguments[0].startswith("-")
    program = [Path(sys.executable).with_name("neuroloom")] if plain else [sys.executable, "-c", _TIMED]
    with TemporaryDirectory() as cache:  # no time may come from an earlier run
        words, environment = [sys.executable, "-c", _METER, *program, *map(str, arguments)], {"NEUROLOOM_CACHE": cache}
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)
    if done.returncode:
        sys.exit(f"neuroloom {' '.join(map(str, arguments))} failed:\n{done.stderr}")
    seconds, peak, *inside = done.stdout.split()
    megabytes = int(peak) >> (20 if sys.platform == "darwin" else 10)
    return {"seconds": float(seconds), "in Python": float(inside[0]) if inside else 0.0, "MB": megabytes}
