"""A damaged model is refused with a message, and never with a traceback."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from onnx_graphs import Graph

from neuroloom import InputError, load_model

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture(params=["m.onnx", "keras/branched_keras3.keras", "keras/branched_keras2.h5", "format1/elman.npz"])
def model(request, tmp_path):
    path, graph = tmp_path / Path(request.param).name, Graph()
    if request.param == "m.onnx":
        return graph.save(path, graph("Softmax", graph.dense(graph("Relu", graph.dense("x", 6, 2)), 2, 2)))
    path.write_bytes((FIXTURES / request.param).read_bytes())
    return path


def test_every_truncation_is_refused(model):
    whole = model.read_bytes()
    for size in np.linspace(0, len(whole) - 8, 60).astype(int):
        model.write_bytes(whole[:size])
        with pytest.raises(InputError):
            load_model(model)


@pytest.mark.parametrize("model", ["m.onnx", "keras/branched_keras3.keras", "format1/elman.npz"], indirect=True)
def test_a_changed_byte_is_refused_or_leaves_finite_weights(model):
    whole, rng, refused = model.read_bytes(), np.random.default_rng(0), 0
    for place in rng.integers(0, len(whole), 150):
        model.write_bytes(whole[:place] + bytes([whole[place] ^ rng.integers(1, 256)]) + whole[place + 1 :])
        try:
            assert all(np.isfinite(layer.weights).all() for layer in load_model(model).layers)
        except InputError:
            refused += 1
    assert refused


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_weights_that_are_not_finite_name_their_layer(tmp_path, value):
    graph = Graph()
    graph.save(tmp_path / "m.onnx", graph("MatMul", "x", np.full((6, 2), value)))
    with pytest.raises(InputError, match=r"MatMul_0' has NaN or infinite"):
        load_model(tmp_path / "m.onnx")


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["m.pkl", "m.npz", "objects.npz", "m.keras", "m.onnx"])
def test_a_pickle_is_never_opened(tmp_path, name):
    (tmp_path / name).write_bytes(pickle.dumps(Touches(tmp_path / "ran")))
    if name == "objects.npz":
        np.savez(tmp_path / name, neuroloom=np.array([Touches(tmp_path / "ran")], object))
    with pytest.raises(InputError):
        load_model(tmp_path / name)
    assert not (tmp_path / "ran").exists()
