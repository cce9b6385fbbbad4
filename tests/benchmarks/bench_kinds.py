"""Every command on every kind of network, small and at ten times the usual size, on seeded synthetic inputs."""

import numpy as np
import pandas as pd
from common import command, table

# Rows, inputs, a memory's neurons, and a graph's nodes. The usual ones are about 5,000, 12, 100 and 200.
SIZES = {"small": (500, 6, 36, 40), "large": (50_000, 24, 1000, 2000)}
# The table that each kind reads, and its settings for the large size.
KINDS = {
    "perceptron": ("classes", ""),
    "adaline": ("series", "--lags 9"),
    "mlp": ("classes", "--hidden 256,64"),
    "rbf": ("series", ""),
    "grnn": ("series", ""),
    "pnn": ("classes", ""),
    "elman": ("series", "--hidden 32"),
    "competitive": ("classes", "--centres 80"),
    "som": ("classes", "--grid 25,25"),
    "art1": ("bits", "--vigilance 0.5"),
    "hopfield": ("patterns", ""),
    "boltzmann": ("few bits", ""),
}


def write_inputs(folder, rows, inputs, neurons, nodes):
    rng = np.random.default_rng(rows)
    x = rng.normal(size=(rows, inputs))
    mixed, prototypes = np.tanh(x @ rng.normal(size=(inputs, 5)) / inputs**0.5), rng.integers(0, 2, (8, 2 * inputs))
    bits = prototypes[rng.integers(0, 8, rows)] ^ (rng.random((rows, 2 * inputs)) < 0.02)
    patterns = rng.integers(0, 2, (neurons // 16, neurons))
    tables = {
        "classes": (x, mixed.argmax(axis=1)),
        "series": (x, mixed[:, 0] + np.roll(mixed[:, 1], 1) * mixed[:, 2]),
        "bits": (bits, 0),
        "few bits": (bits[:, : 4 + inputs // 3], 0),
        "patterns": (patterns, np.arange(len(patterns))),
        "probes": (patterns[rng.integers(0, len(patterns), rows // 50)] ^ (rng.random((rows // 50, neurons)) < 0.1), 0),
    }
    for name, (values, target) in tables.items():
        pd.DataFrame(values).add_prefix("x").assign(y=target).to_csv(folder / name, index=False, float_format="%.5g")
    np.savetxt(folder / "seeds", np.arange(rows // 50), "%d")
    edges = np.argwhere(np.triu(rng.random((nodes, nodes)) < 8 / nodes, 1)) + 1
    np.savetxt(folder / "graph", edges, "%d", header=f"{nodes} {len(edges)}", comments="")


def cell(*arguments):
    spent = command(*arguments)
    return f"{spent['seconds']:.1f}, {spent['in Python']:.1f}, {spent['MB']}"


def networks(folder, large):
    for kind, (name, settings) in KINDS.items():
        model, out, data = folder / f"{kind}.npz", folder / kind, ("--data", folder / name, "--target", "y")
        data = () if kind in ("hopfield", "boltzmann") else data
        rows = folder / {"hopfield": "probes", "boltzmann": "seeds"}.get(kind, name)
        yield {
            "kind": kind,
            "train": cell("train", kind, *([folder / name, "--target", "y", "-o", model] + settings.split() * large)),
            "build": cell("build", model, *data, "-o", out),
            **{f"run, {on}": cell("run", out, rows, "--on", on, "-o", folder / "o.csv") for on in ("golden", "rtl")},
            "verify": cell("verify", out),
            "compare": cell("compare", model, *data, "--bits", "4:16:4", "-o", folder / "sweep"),
        }


def others(folder):
    model, data = folder / "perceptron.npz", ("--data", folder / "classes", "--target", "y")
    learn, learner = (folder / "classes", "--target", "y", "-o", folder / "learnt"), folder / "learner"
    return {
        "solve": cell("solve", folder / "graph", "-o", folder / "cut"),
        "build --learn": cell("build", folder / "mlp.npz", *data, "--learn", "backprop", "-o", learner),
        "learn": cell("learn", learner, *learn),
        "build, unrolled": cell("build", model, *data, "--arch", "unrolled", "-o", folder / "unrolled"),
        "explore": cell("explore", model, *data, "--board", "icebreaker", "--synthesise", 0, "-o", folder / "front"),
        "synth": cell("synth", folder / "perceptron", "--board", "ulx3s"),
    }


def main(folder):
    rest = []
    for size, shape in SIZES.items():
        (folder / size).mkdir()
        write_inputs(folder / size, *shape)
        table(f"Seconds, seconds in the Python function, and peak MB: {size}", networks(folder / size, size == "large"))
        rest.append({"size": size} | others(folder / size))
    table("The other commands", rest)
