"""Reads the description and the weights out of Keras's file formats, with h5py alone."""

import io
import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..errors import InputError
from ..limits import MOST_STORED_VALUES, check_count

Config = dict[str, Any]


def read_files(path: Path) -> Config:
    """The model's description, with each layer's arrays added under "weights"."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as bundle:
                model = json.loads(bundle.read("config.json"))
                return _attach(model, h5py.File(io.BytesIO(bundle.read("model.weights.h5"))))
        if path.suffix.lower() == ".json":
            return _attach(json.loads(path.read_bytes()), h5py.File(_partner(path)))
        store = h5py.File(path)
        if "model_config" in store.attrs:
            return _attach(json.loads(store.attrs["model_config"]), store)
        return _attach(json.loads(_partner(path).read_bytes()), store)
    except InputError:
        raise
    except (
        OSError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        RuntimeError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"cannot read {path} as a Keras model ({error}); save or copy it again") from error


def layers_of(model: Config) -> list[Config]:
    """The layers of a model or of a nested model; none for a plain layer."""
    config = model["config"]
    return config if isinstance(config, list) else config.get("layers", [])


def _partner(path: Path) -> Path:
    """The weights that belong to a JSON description, or the description that belongs to weights."""
    if path.suffix.lower() == ".json":
        names = [path.stem + tail + end for tail in ("_weights", ".weights", "") for end in (".h5", ".hdf5")]
    else:
        names = [re.sub(r"[._]weights$", "", path.stem) + ".json"]
    for name in names:
        if path.with_name(name).is_file():
            return path.with_name(name)
    raise InputError(f"{path} holds only half of a model; put the other half beside it as {names[0]}")


def _attach(model: Config, store: h5py.File) -> Config:
    with store:
        sizes: list[int] = []  # HDF5 can hold any number of zeros in a few bytes
        store.visititems(lambda _, item: sizes.append(getattr(item, "size", 0) or 0))
        check_count(sum(sizes), MOST_STORED_VALUES, "stored values", "the model")
        if "model_weights" in store:
            _attach_by_name(model, _child(store, "model_weights"))
        elif "layer_names" in store.attrs:
            _attach_by_name(model, store)
        else:
            _attach_by_class(model, store)
    return model


def _child(group: h5py.Group, path: str) -> Any:
    """HDF5 can point into other files, and a model must not read outside itself."""
    for name in path.split("/"):
        if not isinstance(group.get(name, getlink=True), h5py.HardLink):
            raise KeyError(f"{path} is missing or links elsewhere")
        group = group[name]
    if isinstance(group, h5py.Dataset) and (group.external or group.is_virtual):
        raise KeyError(f"{path} is stored in another file")
    return group


def _attach_by_name(model: Config, store: h5py.Group) -> None:
    def attach(layer: Config, arrays: dict[str, Callable[[], np.ndarray]]) -> None:
        for inner in layers_of(layer):  # a nested model keeps all its arrays in one group
            name = inner["config"]["name"]
            attach(
                inner,
                {path: read for path, read in arrays.items() if layers_of(inner) or name in path.split("/")[-2:-1]},
            )
        if not layers_of(layer):
            # Frozen arrays are listed last, so restore the order in which BatchNorm makes them.
            order = sorted(arrays, key=lambda path: path.split("/")[-1].startswith("moving_"))
            layer["weights"] = [arrays[path]() for path in order]

    def reader(group: h5py.Group, path: str) -> Callable[[], np.ndarray]:
        return lambda: np.asarray(_child(group, path), np.float64)

    for layer in layers_of(model):
        if layer["config"]["name"] in store:
            group = _child(store, layer["config"]["name"])
            paths = np.asarray(group.attrs["weight_names"]).tolist()
            paths = [path.decode() if isinstance(path, bytes) else path for path in paths]
            attach(layer, {path: reader(group, path) for path in paths})


def _attach_by_class(model: Config, store: h5py.Group) -> None:
    """Newer files key arrays by each layer's class and its place among layers of that class."""
    folder = next((name for name in ("layers", "_layer_checkpoint_dependencies") if name in store), "layers")
    seen: Counter[str] = Counter()
    for layer in layers_of(model):
        kind = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", layer["class_name"]).lower()
        key = f"{kind}_{seen[kind]}" if seen[kind] else kind
        seen[kind] += 1
        # Keras on Windows has written the path as one name with a backslash.
        path = next((path for path in (f"{folder}/{key}", f"{folder}\\{key}") if path in store), None)
        if path is None:
            continue
        group = _child(store, path)
        if layers_of(layer):
            _attach_by_class(layer, group)
        elif "vars" in group:
            count = len(_child(group, "vars"))
            layer["weights"] = [np.asarray(_child(group, f"vars/{k}"), np.float64) for k in range(count)]
