"""Fashion-MNIST, 784-128-10, in the iCEBreaker's SPRAM. Targets: within 0.5 points of float, at 3,000 a second."""

import gzip
from pathlib import Path

import numpy as np
from common import limit, simulated_cycles, table
from sklearn.neural_network import MLPClassifier

import neuroloom


def read(name, header):
    return np.frombuffer(
        gzip.decompress(Path(f"/usr/share/datasets/fashion-mnist/{name}-ubyte.gz").read_bytes()),
        np.uint8,
        offset=header,
    )


def main(folder):
    train, test = (read(f"{part}-images-idx3", 16).reshape(-1, 784) for part in ("train", "t10k"))
    model = MLPClassifier((128,), max_iter=12, random_state=0).fit(
        train / np.float32(255), read("train-labels-idx1", 8)
    )
    model.coefs_[0] /= 255
    report = neuroloom.build(model, train[:3000], folder, board="icebreaker")
    scores = {
        on: np.mean(neuroloom.run(folder, test, on=on).outputs.argmax(axis=1) == read("t10k-labels-idx1", 8))
        for on in ("float", "golden")
    }
    interval, used = simulated_cycles(folder)[1], neuroloom.synth(folder)
    row = {f"{on} accuracy": f"{score:.2%}" for on, score in scores.items()} | {
        "lanes": report["array"]["lanes"],
        "interval": interval,
    }
    row |= {key: used[key] for key in ("lut4", "dsp", "bram", "spram", "clock_mhz", "fmax_mhz")} | {
        "critical path": limit(used)
    }
    table(
        "Fashion-MNIST on iCEBreaker, 10,000 test images",
        [row | {"samples/s": f"{used['clock_mhz'] * 1e6 / interval:,.0f}"}],
    )
