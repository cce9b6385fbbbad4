import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnx_graphs import Graph

from neuroloom import InputError, load_model

RNG = np.random.default_rng(0)


def onnx_runtime(path, rows):
    session = onnxruntime.InferenceSession(path)
    given = session.get_inputs()[0]
    shape, dtype = (1, *given.shape[1:]), np.float64 if "double" in given.type else np.float32

    def flat(output):
        return np.ravel(list(output[0].values()) if isinstance(output, list) else output)

    results = [session.run(None, {given.name: row.reshape(shape).astype(dtype)}) for row in rows]
    return np.array([np.concatenate([flat(o) for o in outputs if flat(o).dtype.kind == "f"]) for outputs in results])


def assert_matches_runtime(path):
    network = load_model(path)
    rows = np.random.default_rng(2).normal(size=(20, network.input_count))
    np.testing.assert_allclose(network(rows), onnx_runtime(path, rows), rtol=2e-4, atol=2e-4)
    return network


@pytest.mark.parametrize("opset", [7, 9, 11, 13, 18, 21])
def test_exporter_shapes_across_opsets(tmp_path, opset):
    g = Graph(("N", 2, 3), opset)
    x = g("Gemm", g("Flatten", "x"), g.random(5, 6), g.random(5), transB=1, alpha=0.5, beta=2.0)
    x = g("Unsqueeze", x, axes=[2]) if opset < 13 else g("Unsqueeze", x, [2])
    x = g("BatchNormalization", x, g.random(5), g.random(5), g.random(5), g.random(5) ** 2 + 0.1)
    x = g("Relu", g("Dropout", g("Reshape", x, [0, -1])))
    x = g("Clip", x, min=0.0, max=2.0) if opset < 11 else g("Clip", x, 0.0, 2.0)
    part = g("Slice", x, starts=[1], ends=[4], axes=[1]) if opset < 10 else g("Slice", x, [1], [4], [1])
    x = g("Concat", g("Tanh", g.dense(part, 3, 2)), x, axis=1)
    heads = g("Softmax", g.dense(x, 7, 3)), g("Div", g("Sigmoid", g.dense(x, 7, 2)), [2.0, 4.0]), x
    network = assert_matches_runtime(g.save(tmp_path / "m.onnx", *heads))
    assert [layer.function.kind for layer in network.layers[:2]] == ["satlin", "tanh"]


@pytest.mark.parametrize(
    "op", ["LeakyRelu", "Elu", "Selu", "Softplus", "Softsign", "HardSigmoid", "Abs", "Sign", "Gelu", "Neg"]
)
def test_activations(tmp_path, op):
    g = Graph(opset=20)
    assert_matches_runtime(g.save(tmp_path / "m.onnx", g.dense(g(op, g.dense("x", 6, 4)), 4, 2)))


def test_dense_as_conv_with_skip_split_and_prelu(tmp_path):
    g = Graph((1, 2, 1, 3))
    x = g("Relu", g("Conv", "x", g.random(4, 2, 1, 3), g.random(4)))
    x = g("Flatten", g("Add", x, g("Conv", x, g.random(4, 4, 1, 1))))
    left, right = g("Split", g("PRelu", x, g.random(4)), axis=1, outputs=2)
    assert_matches_runtime(g.save(tmp_path / "m.onnx", g("Sub", left, g("Max", right, 0.5))))


def test_float64_with_external_data(tmp_path):
    g = Graph(dtype=np.float64)
    options = {"save_as_external_data": True, "size_threshold": 0, "location": "weights.bin"}
    path = g.save(tmp_path / "m.onnx", g("Relu", g.dense("x", 6, 4)), **options)
    assert_matches_runtime(path)
    (tmp_path / "weights.bin").unlink()
    with pytest.raises(InputError, match=r"weights\.bin"):
        load_model(path)


def test_external_data_outside_the_folder_is_refused(tmp_path):
    g = Graph()
    options = {"save_as_external_data": True, "size_threshold": 0, "location": "weights.bin"}
    model = onnx.load(g.save(tmp_path / "m.onnx", g.dense("x", 6, 4), **options), load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = "../weights.bin"
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/m.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="outside"):
        load_model(tmp_path / "inner/m.onnx")


def test_a_linear_bottleneck_is_not_multiplied_out(tmp_path):
    g = Graph(("N", 40))
    network = assert_matches_runtime(g.save(tmp_path / "m.onnx", g.dense(g.dense("x", 40, 2), 2, 40)))
    assert sum(layer.weights.size for layer in network.layers) == 160


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda g: g("Erf", "x"), r"'onnx::Erf_0' \(Erf\) is not supported"),
        (lambda g: g("Mul", "x", "x"), r"\(Mul\).*two computed"),
        (lambda g: g("Relu", g("QuantizeLinear", "x", 0.1)), r"\(Relu\).*integer codes"),
        (lambda g: g("Conv", g("Reshape", "x", [1, 1, 6]), g.random(2, 1, 3)), r"\(Conv\).*real convolutions"),
        (lambda g: g("MatMul", "x", np.full((6, 2), np.nan)), "NaN or infinite"),
        (lambda g: g("MatMul", "x", g.random(5, 2)), r"\(MatMul\) has bad inputs"),
    ],
)
def test_refusals_name_the_node(tmp_path, make, message):
    g = Graph()
    with pytest.raises(InputError, match=message):
        load_model(g.save(tmp_path / "m.onnx", make(g)))


@pytest.mark.parametrize("name", ["three_layer_keras", "mnist-net_256x2", "attitude_matlab", "heart_classifier"])
def test_real_models(inputs, name):
    assert_matches_runtime(inputs / "models" / f"{name}.onnx")


def test_real_opset_6_model_that_the_runtime_cannot_load(inputs):
    path = inputs / "models/three_layer_bn_pytorch.onnx"
    graph = onnx.load(path).graph
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    x = rows = RNG.normal(size=(20, 16))
    for node in graph.node:
        p = [arrays[name] for name in node.input[1:]]
        if node.op_type == "Gemm":
            x = x @ p[0].T + p[1]
        elif node.op_type == "BatchNormalization":
            x = (x - p[2]) / np.sqrt(p[3] + node.attribute[0].f) * p[0] + p[1]
        elif node.op_type == "Relu":
            x = np.maximum(x, 0)
    np.testing.assert_allclose(load_model(path)(rows), np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), atol=1e-6)


def test_real_convolutions_are_refused(inputs):
    with pytest.raises(InputError, match=r"'Convolution28' \(Conv\)"):
        load_model(inputs / "models/mnist_cnn.onnx")
