"""Reads trained models into a float `Network`."""

from pathlib import Path
from typing import Any

from .. import archive
from ..errors import InputError
from ..hopfield.boltzmann import BoltzmannMachine
from ..hopfield.memory import Memory
from ..limits import check_file
from ..network import Network

Model = Network | Memory | BoltzmannMachine
_PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth")


def load_model(model: Any) -> Model:
    """Reads a model file, or a fitted scikit-learn estimator or pipeline."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | Path):
        from .scikit import from_sklearn

        return from_sklearn(model)
    path = Path(model)
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"there is no model file at {path}")
    check_file(path)
    if suffix == ".onnx":
        from .onnx_graph import read_onnx

        return read_onnx(path)
    if suffix in (".h5", ".hdf5", ".keras", ".json"):
        from .keras_graph import read_keras

        return read_keras(path)
    if suffix == ".tflite":
        from .tflite_graph import read_tflite

        return read_tflite(path)
    if suffix == ".npz":
        return archive.load(path, Network, Memory, BoltzmannMachine)
    if suffix in _PICKLES:
        raise InputError(f"{path} is a pickle, which can run code when opened; export the model to ONNX")
    raise InputError(f"{path} is not a known kind of model; use .onnx, .h5, .hdf5, .keras, .json, .tflite or .npz")
