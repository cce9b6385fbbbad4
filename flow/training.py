"""`train`: from a table to a float model."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..golden import archive
from ..golden.accuracy import predicted_classes
from ..golden.data.samples import Column, read_samples
from ..golden.errors import InputError
from ..golden.importers import Model, load_model
from .directory import Report, replacing
from .fitting import SUPERVISED, UNSUPERVISED, Fitted, Preparation, fit_network
from .machines import train_machine
from .memories import train_memory

KINDS = (*SUPERVISED, *UNSUPERVISED, "hopfield", "boltzmann")
_MARK = {"Software": "neuroloom"}


@dataclass(frozen=True)
class Trained:
    """`score` is on the complete rows numbered `test_rows`, and `curve` holds a loss per epoch, by name."""

    model: Model
    summary: dict[str, str]
    score: Report = field(default_factory=dict)
    curve: Mapping[str, list[float]] = field(default_factory=dict)
    test_rows: np.ndarray | None = None


def train(
    kind: str,
    data: Any,
    out: Path | str | None = None,
    *,
    target: Any = (),
    inputs: Sequence[Column] = (),
    seed: int = 0,
    **settings: Any,
) -> Trained:
    """Fits a network of `kind` to `data`. With `out`, saves it there (`.npz`) with its plots beside it (`.png`)."""
    if kind not in KINDS:
        raise InputError(f"unknown kind {kind!r}; choose from {', '.join(KINDS)}")
    trainers: dict[str, Callable[..., Any]] = {
        "hopfield": train_memory,
        "boltzmann": train_machine,
        **SUPERVISED,
        **UNSUPERVISED,
    }
    shared = [] if kind in ("hopfield", "boltzmann") else [setting.name for setting in fields(Preparation)]
    how = Preparation(**{name: settings.pop(name) for name in shared if name in settings})
    for name in settings.keys() - inspect.signature(trainers[kind]).parameters.keys():
        raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}")
    if isinstance(settings.get("hidden"), int):
        settings["hidden"] = (settings["hidden"],)
    if out is not None:
        _check_paths(Path(out))
    fitted = None
    if kind == "hopfield":
        trained = Trained(*train_memory(data, target, inputs, seed, **settings))
    elif kind == "boltzmann":
        machine, summary, curve = train_machine(read_samples(data, target, inputs), seed, **settings)
        trained = Trained(machine, summary, curve={"training": curve})
    else:
        fitted = fit_network(kind, read_samples(data, target, inputs), how, seed, settings)
        trained = Trained(fitted.network, fitted.summary, fitted.score, fitted.fit.curve, fitted.test)
    if out is not None:
        with replacing(out) as path:
            archive.save(path, trained.model)
        if trained.curve:
            with replacing(Path(out).with_suffix(".png")) as path:
                _plots(kind, trained, fitted).savefig(path, dpi=110, metadata=_MARK)
    return trained


def _check_paths(out: Path) -> None:
    if out.suffix != ".npz":
        raise InputError(f"a model is saved as .npz; use -o {out.stem}.npz")
    if (plot := out.with_suffix(".png")).is_file() and b"Software\0neuroloom" not in plot.read_bytes()[:200]:
        raise InputError(f"{plot} is not neuroloom's to overwrite with its plots; choose another -o")
    if out.exists():
        try:
            load_model(out)
        except InputError:
            raise InputError(f"{out} is not a neuroloom model, so it is not overwritten; choose another -o") from None


def _plots(kind: str, trained: Trained, fitted: Fitted | None) -> Any:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    learning, result = figure.subplots(1, 2) if fitted else (figure.subplots(), None)
    for name, losses in trained.curve.items():
        learning.plot(range(1, len(losses) + 1), losses, label=name)
    positive = all(loss > 0 for losses in trained.curve.values() for loss in losses)
    learning.set(
        xlabel="width tried" if kind in ("rbf", "grnn", "pnn") else "epoch",
        yscale="log" if positive else "linear",
        title="Learning curve",
    )
    learning.legend()
    if fitted is None or result is None:
        return figure
    if fitted.fit.picture is not None:
        figure.colorbar(result.imshow(fitted.fit.picture, cmap="bone_r"))
        for cell, hits in zip(*np.unique(fitted.outputs.astype(int), return_counts=True), strict=True):
            result.text(*divmod(cell, fitted.fit.picture.shape[1])[::-1], hits, ha="center", va="center", color="C1")
        result.set_title("Distance to neighbours, and rows won")
    elif fitted.truth is None:
        result.bar(*np.unique(fitted.outputs, return_counts=True))
        result.set(xlabel="winner", title="Rows won")
    elif fitted.truth.ndim == 1:
        edges = np.arange(len(fitted.network.classes) + 1) - 0.5
        figure.colorbar(
            result.hist2d(
                predicted_classes(fitted.network, fitted.outputs), fitted.truth, [edges, edges], cmap="Blues"
            )[3]
        )
        result.set(xlabel="predicted class", ylabel="true class", title="Confusion")
    else:
        result.plot(fitted.truth, fitted.outputs, ".", markersize=3)
        result.axline((fitted.truth.mean(),) * 2, slope=1, color="grey")
        result.set(xlabel="target", ylabel="estimate", title="Fit")
    return figure
