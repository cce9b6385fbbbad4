"""Builds small ONNX models."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Graph:
    def __init__(self, shape=("N", 6), opset=17, dtype=np.float32):
        self.shape, self.opset, self.dtype, self.nodes, self.constants = shape, opset, dtype, [], []
        self.rng = np.random.default_rng(0)

    def random(self, *shape):
        return self.rng.normal(size=shape)

    def __call__(self, op, *inputs, outputs=1, **attributes):
        names = []
        for value in inputs:
            if not isinstance(value, str):
                value = np.asarray(value)
                value = value.astype(self.dtype) if value.dtype.kind == "f" else value
                self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        results = [f"t{len(self.nodes)}_{k}" for k in range(outputs)]
        self.nodes.append(helper.make_node(op, names, results, f"onnx::{op}_{len(self.nodes)}", **attributes))
        return results[0] if outputs == 1 else results

    def dense(self, x, inputs, neurons):
        return self("Add", self("MatMul", x, self.random(inputs, neurons)), self.random(neurons))

    def save(self, path, *outputs, **options):
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        ports = (
            [helper.make_tensor_value_info("x", kind, self.shape)],
            [helper.make_empty_tensor_value_info(o) for o in outputs],
        )
        graph = helper.make_graph(self.nodes, "g", *ports, self.constants)
        onnx.save(
            helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=9), path, **options
        )
        return path
