"""Saves frozen dataclasses as versioned `.npz` files: arrays plus one JSON description, and no pickle."""

import dataclasses
import json
import zipfile
import zlib
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from .build import Build
from .data.samples import Columns
from .design import Coding, Design, Layer, Softmax, Table, Transfer, Winner
from .errors import InputError
from .formats import Format, Rounding
from .functions import Function
from .grid import Grid
from .hopfield.boltzmann import BoltzmannMachine
from .hopfield.design import HopfieldDesign, Mode, Timing
from .hopfield.memory import Memory
from .learning.design import Curve, LearningDesign, Rule
from .network import Dense, Network
from .ports import Port
from .problems.problem import Problem

FORMAT_VERSION = 1
_DESCRIPTION = "neuroloom"
# A file can name only these, so opening one never runs code of its choosing.
_TYPES = (
    *(LearningDesign, Curve, Rule),
    BoltzmannMachine,
    Grid,
    HopfieldDesign,
    Mode,
    Timing,
    Memory,
    Problem,
    Build,
    Columns,
    Port,
    Coding,
    Dense,
    Design,
    Format,
    Function,
    Layer,
    Network,
    Rounding,
    Softmax,
    Table,
    Transfer,
    Winner,
)


def save(path: Path | str, content: object) -> None:
    arrays: dict[str, Any] = {}

    def describe(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := f"a{len(arrays)}"] = value
            return {"array": name}
        if isinstance(value, Enum):
            return {"type": type(value).__name__, "fields": {"value": value.value}}
        if dataclasses.is_dataclass(value):
            fields = {f.name: describe(getattr(value, f.name)) for f in dataclasses.fields(value) if f.init}
            return {"type": type(value).__name__, "fields": fields}
        if isinstance(value, tuple):
            return [describe(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    text = json.dumps({"version": FORMAT_VERSION, "content": describe(content)})
    arrays[_DESCRIPTION] = np.frombuffer(text.encode(), np.uint8)
    with open(path, "wb") as file:
        np.savez_compressed(file, **arrays)


def load(path: Path | str, *expected: type) -> Any:
    types = {kind.__name__: kind for kind in (*_TYPES, *expected)}

    def restore(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(restore(item) for item in value)
        if not isinstance(value, dict):
            return value
        if "array" in value:
            return arrays[value["array"]]
        return types[value["type"]](**{name: restore(item) for name, item in value["fields"].items()})

    wanted = f"a neuroloom {expected[0].__name__.lower()}"
    try:
        with np.load(path, allow_pickle=False) as arrays:
            description = json.loads(arrays[_DESCRIPTION].tobytes())
            if description["version"] > FORMAT_VERSION:
                raise InputError(f"{path} has format version {description['version']}; upgrade neuroloom")
            content = restore(description["content"])
    except (InputError, FileNotFoundError, PermissionError):
        raise
    except (
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        OSError,
        AttributeError,
        IndexError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"{path} is not {wanted}, or is damaged; make it again") from error
    if not isinstance(content, expected):
        raise InputError(f"{path} is not {wanted}")
    return content
