"""What is too large is refused by name, in a process that could not hold it."""

import json
import resource
import subprocess
import sys
import zipfile

import h5py
import numpy as np
import onnx
import pytest
from onnx_graphs import Graph

# Each command runs in turn, and says how it ended.
_SCRIPT = """
import sys
from neuroloom.cli.main import main
for line in sys.stdin:
    sys.argv[1:] = line.split()
    try:
        main()
    except SystemExit as end:
        print("status", end.code, file=sys.stderr)
"""
CASES = {
    "build wide.onnx --data rows.csv -o out": "it needs from 1 to 65536",
    "build outside.onnx --data rows.csv -o out": "10,000,000,002 stored values",
    "build sparse.h5 --data rows.csv -o out": "10,000,000,000 stored values",
    "build packed.npz --data rows.csv -o out": "bytes when unpacked",
    "build huge.tflite --data rows.csv -o out": "bytes; the limit is 536,870,912",
    "train mlp rows.csv --target 0 --hidden 100000000 -o m.npz": "--hidden must give from 1 to 4096",
    "train mlp rows.csv --target 0 --hidden 4096,4096,4096 -o m.npz": "the limit is 16,777,216",
    "train som rows.csv --grid 9999,9999 -o m.npz": "--grid must give",
    "train adaline rows.csv --target 0 --lags 2000000000 -o m.npz": "lags must be from 0 to 255",
    "train adaline rows.csv --target 0 --ensemble 999999 -o m.npz": "--ensemble must be from 1 to 64",
    "train hopfield wide.npy -o m.npz": "from 1 to 2048",
    "solve matrix.npy -o out": "from 1 to 2048",
    "solve graph.txt --runs 2000000000 -o out": "100000 runs",
    "solve graph.txt --replicas 2000000000 -o out": "1024 replicas",
}


def write_files(folder):
    np.savetxt(folder / "rows.csv", np.random.default_rng(0).normal(size=(60, 3)), delimiter=",")
    np.save(folder / "wide.npy", np.eye(2, 100_000, dtype=np.uint8))
    np.lib.format.open_memmap(folder / "matrix.npy", "w+", np.int8, (20_000, 20_000))
    (folder / "graph.txt").write_text("2 1\n1 2 1\n")
    graph = Graph(("N", 100_000, 100_000))
    graph.save(folder / "wide.onnx", graph("Relu", "x"))
    graph = Graph()
    model = onnx.load(graph.save(folder / "outside.onnx", graph.dense("x", 6, 2)))
    model.graph.initializer[0].dims[:] = [100_000, 100_000]
    (folder / "outside.onnx").write_bytes(model.SerializeToString())
    with h5py.File(folder / "sparse.h5", "w") as store:
        store.attrs["model_config"] = json.dumps({"config": {"layers": []}})
        store.create_dataset("model_weights/dense/kernel", (100_000, 100_000), "f4", chunks=(100, 100))
    with zipfile.ZipFile(folder / "packed.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bundle:
        with bundle.open("a0.npy", "w") as member:
            for _ in range(520):
                member.write(bytes(1 << 20))
    with open(folder / "huge.tflite", "wb") as file:
        file.truncate(3 << 30)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on a process's data")
def test_refusals_under_a_memory_cap(tmp_path, monkeypatch):
    write_files(tmp_path)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    done = subprocess.run(
        [sys.executable, "-c", _SCRIPT],
        input="\n".join(CASES),
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)),
    )
    lines = done.stderr.splitlines()
    assert lines[1::2] == ["status 2"] * len(CASES), done.stderr
    for line, message in zip(lines[::2], CASES.values(), strict=True):
        assert message in line
