"""Test RMSE with default settings. Target: within 5% of scikit-learn's MLPRegressor, in a minute and 2 GB."""

import numpy as np
from common import command, real, table
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neuroloom
from neuroloom.flow.fitting import split
from neuroloom.golden.data.samples import read_samples

# The file, its target, the columns that are no inputs, and whether it is in time order.
TABLES = {
    "turbine NOx": ("turbine_emission.csv", "NOX", "AT,AP,AH,AFDP,GTEP,TIT,TAT,TEY,CDP", True),
    "wine": ("winequality-red.csv", "quality", "", False),
    "debutanizer, split at random": ("Debutanizer_Column_Data.txt", "y", "", False),
}


def rmse(estimates, truth):
    return float(np.sqrt(np.mean(np.square(estimates.ravel() - truth))))


def against_peer(folder):
    for name, (file, target, inputs, in_time) in TABLES.items():
        path, columns = real(f"data/{file}"), inputs.split(",") if inputs else []
        samples = read_samples(path, target, columns)
        x, y = samples.rows, samples.targets[:, 0].astype(float)
        test = split(np.arange(len(x)), in_time, np.random.default_rng(0))[2]
        peer = TransformedTargetRegressor(
            make_pipeline(StandardScaler(), MLPRegressor(random_state=0)), transformer=StandardScaler()
        )
        theirs = rmse(peer.fit(np.delete(x, test, axis=0), np.delete(y, test)).predict(x[test]), y[test])
        for kind in ("mlp", "rbf"):
            cost = command(
                "train", kind, path, "--target", target, "--inputs", inputs, "--task", "regress", "-o", folder / "m.npz"
            )
            report = neuroloom.build(folder / "m.npz", path, folder / "out", target=target)
            ours, fixed = (
                rmse(neuroloom.run(folder / "out", x[test], on=on).outputs, y[test]) for on in ("float", "golden")
            )
            bits = max(layer["weight_bits"] for layer in report["layers"])
            yield {
                "data": name,
                "kind": kind,
                "RMSE": ours,
                "peer": theirs,
                "ratio": ours / theirs,
                "fixed point": fixed,
                "weight bits": bits,
            } | cost


def soft_sensors():
    path = real("data/Debutanizer_Column_Data.txt")
    for kind, settings in (
        ("mlp", {"time_series": True}),
        ("adaline", {"lags": 20}),
        ("mlp", {"lags": (4, 8, 12, 16, 20), "hidden": 4}),
        ("elman", {}),
    ):
        score = neuroloom.train(kind, path, target="y", **settings).score
        yield {"kind": kind, "settings": settings or "", "RMSE": score["rmse"], "R²": score["score"]}


def main(folder):
    table("Regression on test rows", against_peer(folder))
    table("The debutanizer in time order", soft_sensors())
