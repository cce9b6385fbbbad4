"""`train`: from a table to a float model."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..golden import archive
from ..golden.data.samples import Column
from ..golden.errors import InputError
from ..golden.hopfield.memory import Memory
from ..golden.network import Network
from .directory import replacing
from .memories import train_memory

_TRAINERS: dict[str, Callable[..., Any]] = {"hopfield": train_memory}


@dataclass(frozen=True)
class Trained:
    model: Network | Memory
    summary: dict[str, str]


def train(
    kind: str, data: Any, out: Path | str | None = None, *, target: Any = (), inputs: Sequence[Column] = (), seed: int = 0, **settings: Any
) -> Trained:
    """Fits a network of `kind` to `data`, and saves it as the `.npz` file `out` if given."""
    if kind not in _TRAINERS:
        raise InputError(f"unknown kind {kind!r}; choose from {', '.join(_TRAINERS)}")
    for name in settings.keys() - inspect.signature(_TRAINERS[kind]).parameters.keys():
        raise InputError(f"--{name.replace('_', '-')} does not apply to {kind}")
    if out is not None:
        _check_model_path(Path(out))
    trained = Trained(*_TRAINERS[kind](data, target, inputs, seed, **settings))
    if out is not None:
        with replacing(out) as path:
            archive.save(path, trained.model)
    return trained


def _check_model_path(out: Path) -> None:
    if out.suffix != ".npz":
        raise InputError(f"a model is saved as .npz; use -o {out.stem}.npz")
    if out.exists():
        try:
            archive.load(out, Network, Memory)
        except InputError:
            raise InputError(f"{out} is not a neuroloom model, so it is not overwritten; choose another -o") from None
