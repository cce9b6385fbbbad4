"""neuroloom turns a neural network into verified fixed-point hardware.

Each command of the command line is a function here. They load on first use, so importing is instant.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "build": "flow.building",
    "run": "flow.running",
    "verify": "flow.verifying",
    "synth": "flow.synthesis",
    "train": "flow.training",
    "learn": "flow.learning",
    "solve": "flow.solving",
    "compare": "flow.comparing",
    "explore": "flow.exploring",
    "flash": "flow.hardware",
    "demo": "flow.demos",
    "load_model": "golden.importers",
    "Memory": "golden.hopfield.memory",
    "Cells": "golden.training.cells",
    "radial_basis": "golden.training.kernels",
    "Network": "golden.network",
    "Function": "golden.functions",
    "Format": "golden.formats",
    "Rounding": "golden.formats",
    "Design": "golden.design",
    "Directory": "flow.directory",
    "NeuroloomError": "golden.errors",
    "InputError": "golden.errors",
    "CheckFailed": "golden.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
