import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from neuroloom import InputError, load_model

FIXTURES = Path(__file__).parents[1] / "fixtures/keras"
EXPECTED = json.loads((FIXTURES / "expected.json").read_text())


@pytest.mark.parametrize("suffix", [".h5", ".keras"])
@pytest.mark.parametrize("name", [f"{kind}_keras{v}" for kind in ("branched", "batch_norms") for v in (2, 3)])
def test_matches_keras(name, suffix):
    np.testing.assert_allclose(load_model(FIXTURES / (name + suffix))(EXPECTED["rows"]), EXPECTED[name], atol=2e-6)


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copy(FIXTURES / "branched_keras2.h5", tmp_path / "net_weights.h5"))


def test_json_with_weights_from_either_half(copy):
    with h5py.File(copy, "r+") as store:
        description = store.attrs.pop("model_config")
    with pytest.raises(InputError, match=r"half of a model.*net\.json"):
        load_model(copy)
    copy.with_name("net.json").write_text(description, encoding="utf-8-sig")
    for path in (copy, copy.with_name("net.json")):
        np.testing.assert_allclose(load_model(path)(EXPECTED["rows"]), EXPECTED["branched_keras2"], atol=2e-6)


@pytest.mark.parametrize("kind", ["Lambda", "Conv2D"])
def test_unknown_layers_are_refused_by_name(copy, kind):
    with h5py.File(copy, "r+") as store:
        store.attrs["model_config"] = store.attrs["model_config"].replace('"Dropout"', f'"{kind}"')
    with pytest.raises(InputError, match=rf"layer 'dropout' \({kind}\) is not supported"):
        load_model(copy)


def test_links_to_other_files_are_refused(copy):
    with h5py.File(copy, "r+") as store:
        del store["model_weights/dense"]
        store["model_weights/dense"] = h5py.ExternalLink(str(FIXTURES / "branched_keras2.h5"), "model_weights/dense")
    with pytest.raises(InputError, match="links elsewhere"):
        load_model(copy)


@pytest.mark.parametrize("suffix", [".h5", ".keras", ".onnx", ".npz", ".json", ".pkl", ".xyz"])
@pytest.mark.parametrize("size", [0, 9000])
def test_truncated_and_foreign_files(tmp_path, suffix, size):
    source = FIXTURES / f"branched_keras3{'.h5' if suffix == '.h5' else '.keras'}"
    (path := tmp_path / f"broken{suffix}").write_bytes(source.read_bytes()[:size])
    with pytest.raises(InputError, match="broken"):
        load_model(path)


def test_real_jet_tagger_equals_its_onnx_twin(inputs):
    rows = np.random.default_rng(0).normal(size=(100, 16))
    keras, twin = (
        load_model(inputs / "models" / name)(rows) for name in ("KERAS_3layer.json", "three_layer_keras.onnx")
    )
    np.testing.assert_allclose(keras, twin, atol=1e-6)


def test_real_models_reach_their_published_figures(inputs):
    windows = np.load(inputs / "data/ad01_windows.npy")
    assert np.mean((load_model(inputs / "models/ad01.h5")(windows) - windows) ** 2) == pytest.approx(9.49129, abs=1e-4)
    table = np.loadtxt(inputs / "data/keypoint.csv", delimiter=",")
    table = table[table[:, 0] < 3]
    classes = load_model(inputs / "models/keypoint_classifier.hdf5")(table[:, 1:]).argmax(axis=1)
    assert np.mean(classes == table[:, 0]) == pytest.approx(0.9652, abs=1e-4)


def test_real_pruned_and_keras_3_models(inputs):
    pruned = load_model(inputs / "models/keras_3layer_70pruned_retrained.h5")
    assert np.mean(np.concatenate([layer.weights.ravel() for layer in pruned.layers]) == 0) == pytest.approx(
        0.72, abs=0.01
    )
    small = load_model(inputs / "models/keras_linear_131_sigmoid.keras")
    assert [(layer.size, layer.function.kind) for layer in small.layers] == [(3, "sigmoid"), (1, "linear")]
