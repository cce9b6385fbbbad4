"""Quantised models against their own runtimes."""

import os
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnx_graphs import Graph

import neuroloom
from neuroloom.golden.accuracy import relative_error

RNG = np.random.default_rng(0)


def build_and_run(model, rows, folder, **options):
    report = neuroloom.build(model, rows, folder, **options)
    return report, *(neuroloom.run(folder, rows, on=on).outputs for on in ("float", "golden"))


def run_qonnx(path, rows):
    from qonnx.core.modelwrapper import ModelWrapper
    from qonnx.core.onnx_exec import execute_onnx
    from qonnx.util.cleanup import cleanup_model

    model = cleanup_model(ModelWrapper(str(path)))
    name = model.graph.input[0].name
    feeds = ({name: row.reshape(model.get_tensor_shape(name)).astype(np.float32)} for row in rows)
    return np.vstack([execute_onnx(model, feed)[model.graph.output[0].name] for feed in feeds])


def run_tflite(path, codes):
    from ai_edge_litert.interpreter import Interpreter

    runtime = Interpreter(str(path))
    runtime.allocate_tensors()
    outputs = []
    for row in codes:
        runtime.set_tensor(runtime.get_input_details()[0]["index"], row[None].astype(np.int8))
        runtime.invoke()
        outputs.append(runtime.get_tensor(runtime.get_output_details()[0]["index"])[0])
    return np.array(outputs)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("hidden", ["Relu", "Tanh"])
def test_onnx_qdq(tmp_path, per_channel, hidden):
    from onnxruntime.quantization import CalibrationDataReader, quantize_static

    rows, g = RNG.normal(size=(200, 6)).astype(np.float32), Graph()
    x = g(hidden, g("Gemm", "x", g.random(6, 9), g.random(9)))
    model = onnx.load(g.save(tmp_path / "float.onnx", g("Gemm", x, g.random(9, 3), g.random(3))))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info(model.graph.output[0].name, 1, ("N", 3)))
    feeds = iter([{"x": rows}])
    reader = type("Reader", (CalibrationDataReader,), {"get_next": lambda self: next(feeds, None)})()
    quantize_static(model, tmp_path / "q.onnx", reader, per_channel=per_channel)
    # Its fused integer kernels saturate pairs of products on some processors, which ONNX does not define.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    expected = onnxruntime.InferenceSession(tmp_path / "q.onnx", options).run(None, {"x": rows})[0]
    report, floats, golden = build_and_run(tmp_path / "q.onnx", rows, tmp_path / "out", lanes=4)
    assert [layer["weight_bits"] for layer in report["layers"] if "Gemm" in layer["name"]] == [8, 8]
    assert np.mean(np.abs(floats - expected) < 1e-4) > 0.995
    assert np.mean(np.abs(golden - expected) < 1e-4) > 0.98
    assert np.array_equal(neuroloom.run(tmp_path / "out", rows, on="rtl").outputs, golden)


def test_qonnx_with_batch_norm_and_bipolar_weights(tmp_path):
    g, domain = Graph((1, 6), opset=13), {"domain": "qonnx.custom_op.general"}

    def quant(x, scale, bits, signed=1, narrow=0):
        return g("Quant", x, scale, 0.0, float(bits), signed=signed, narrow=narrow, rounding_mode="ROUND", **domain)

    x = g("MatMul", quant("x", 0.125, 5), quant(g.random(6, 8), g.random(1, 8) ** 2 / 4 + 0.2, 3, narrow=1))
    x = g("BatchNormalization", x, g.random(8), g.random(8), g.random(8), g.random(8) ** 2 + 1)
    x = g("MatMul", quant(g("Relu", x), 0.3, 3, signed=0), g("BipolarQuant", g.random(8, 4), 0.5, **domain))
    model = onnx.load(g.save(tmp_path / "q.onnx", quant(x, 0.25, 6)))
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info(model.graph.output[0].name, 1, (1, 4)))
    onnx.save(model, tmp_path / "q.onnx")
    rows = RNG.normal(size=(40, 6))
    report, floats, golden = build_and_run(tmp_path / "q.onnx", rows, tmp_path / "out", lanes=2)
    assert [(k["weight_bits"], k["output_bits"]) for k in report["layers"]] == [(3, 3), (1, 6)]
    np.testing.assert_allclose(floats, run_qonnx(tmp_path / "q.onnx", rows), atol=1e-5)
    np.testing.assert_allclose(golden, floats, atol=1e-9)
    assert neuroloom.verify(tmp_path / "out", rows=4)["passed"]


_KERAS_SCRIPT = """
import sys, keras, numpy as np, qkeras as q, tensorflow as tf
folder = sys.argv[1]
keras.utils.set_random_seed(0)
rows = np.random.default_rng(0).normal(size=(200, 16)).astype("float32")
model = keras.Sequential([
    keras.Input((16,)), q.QActivation(q.quantized_bits(8, 2)),
    q.QDense(8, kernel_quantizer=q.quantized_bits(4), bias_quantizer=q.quantized_bits(6, 1),
             activation=q.quantized_relu(4, 2)),
    q.QDense(8, kernel_quantizer=q.ternary(alpha=1), use_bias=False), q.QActivation(q.quantized_relu(5, 2)),
    q.QDense(3, kernel_quantizer=q.binary(alpha=1), use_bias=False)])
model.save(f"{folder}/made.keras")
outputs = {"rows": rows, "made": model(rows)}
if len(sys.argv) > 2:
    outputs["real"] = keras.saving.load_model(sys.argv[2], compile=False)(rows)
plain = keras.Sequential([keras.Input((16,)), keras.layers.Dense(9, "relu"), keras.layers.Dense(4)])
converter = tf.lite.TFLiteConverter.from_keras_model(plain)
open(f"{folder}/float.tflite", "wb").write(converter.convert())
converter.optimizations = [tf.lite.Optimize.DEFAULT]
converter.representative_dataset = lambda: ([r[None]] for r in rows)
converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
converter.inference_input_type = converter.inference_output_type = tf.int8
open(f"{folder}/int8.tflite", "wb").write(converter.convert())
np.savez(f"{folder}/outputs.npz", plain=plain(rows), **outputs)
"""


def assert_matches_tflite(path, rows, folder):
    neuroloom.build(path, rows, folder)
    design = neuroloom.Directory(folder).build.design
    codes = design.input.encode(rows)
    misses = np.abs(neuroloom.Directory(folder).build.evaluate(codes) - run_tflite(path, codes))
    assert np.mean(misses == 0) >= 0.99


def test_qkeras_and_tflite(tmp_path):
    """TensorFlow runs in a process of its own, since it does not share one well with other runtimes."""
    real = (
        [f"{os.environ['NEUROLOOM_INPUTS']}/models/qkeras-v3_3layer.keras"]
        if os.environ.get("NEUROLOOM_INPUTS")
        else []
    )
    done = subprocess.run([sys.executable, "-c", _KERAS_SCRIPT, tmp_path, *real], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    given = np.load(tmp_path / "outputs.npz")
    rows = given["rows"]
    for name, path, weight_bits in [
        ("made", tmp_path / "made.keras", [4, 2, 1]),
        *(("real", path, [6] * 4) for path in real),
    ]:
        report, floats, golden = build_and_run(path, rows, tmp_path / name)
        assert [layer["weight_bits"] for layer in report["layers"]] == weight_bits
        np.testing.assert_allclose(floats, given[name], atol=1e-5)
        assert relative_error(golden, given[name]) <= 0.01
    np.testing.assert_allclose(neuroloom.load_model(tmp_path / "float.tflite")(rows), given["plain"], atol=1e-5)
    assert_matches_tflite(tmp_path / "int8.tflite", rows, tmp_path / "lite")


@pytest.mark.parametrize(("name", "bits"), [("qkeras_jettagging", 6), ("TFC_2W2A", 2)])
def test_real_qonnx(inputs, tmp_path, name, bits):
    path = inputs / "models" / f"{name}.onnx"
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(300, 16)) if bits == 6 else rng.random((300, 784)) ** 4).astype(np.float32)
    report, floats, golden = build_and_run(path, rows, tmp_path)
    assert {layer["weight_bits"] for layer in report["layers"]} == {bits}
    np.testing.assert_allclose(floats[:15], run_qonnx(path, rows[:15]), atol=1e-4)
    assert relative_error(golden, floats) <= 0.01


def test_real_tflite(inputs, tmp_path):
    assert_matches_tflite(inputs / "models/ad01_int8.tflite", np.load(inputs / "data/ad01_windows.npy"), tmp_path)
