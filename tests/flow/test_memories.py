import re

import numpy as np
import pytest
from PIL import Image

import neuroloom
from neuroloom import CheckFailed, InputError
from neuroloom.flow.demos.dot_matrix import dot_matrix_digits
from neuroloom.golden.hopfield.memory import with_noise

DIGITS = dot_matrix_digits()


def test_digit_memory_from_a_file_of_spins(tmp_path):
    np.savetxt(tmp_path / "p.csv", np.column_stack([2 * DIGITS - 1, range(10)]), fmt="%d", delimiter=",")
    with pytest.raises(InputError, match="--target"):
        neuroloom.train("hopfield", tmp_path / "p.csv")
    assert (
        neuroloom.train("hopfield", tmp_path / "p.csv", tmp_path / "m.npz", target=100)
        .summary["Stable"]
        .startswith("10 of 10")
    )
    report = neuroloom.build(tmp_path / "m.npz", None, tmp_path / "out", board="ulx3s")
    assert report["accuracy"]["error"] <= 0.01 and report["cycles"]["most"] <= 120
    clean, noisy = with_noise(DIGITS, 0.1, 10, np.random.default_rng(1))
    for on in ("float", "golden", "rtl"):
        assert np.array_equal(neuroloom.run(tmp_path / "out", 2 * noisy - 1, on=on).outputs, 2 * clean - 1)


def test_patterns_from_images_and_unstable_ones_are_named(tmp_path, caplog):
    for digit, dots in enumerate(DIGITS):
        Image.fromarray((240 - 200 * dots).reshape(10, 10).astype(np.uint8)).save(tmp_path / f"digit{digit}.png")
    neuroloom.train("hopfield", tmp_path, rule="hebb")
    assert re.search(r"not stable: digit\d.png.*--rule projection", caplog.text)
    neuroloom.build(neuroloom.train("hopfield", tmp_path).model, None, tmp_path / "out", lanes=1)
    assert np.array_equal(neuroloom.run(tmp_path / "out", tmp_path / "digit7.png").outputs[0], 255 * (1 - DIGITS[7]))


@pytest.mark.parametrize("update", ["sync", "async", "continuous"])
def test_verify_passes_and_catches_a_changed_weight(tmp_path, update):
    memory = neuroloom.train("hopfield", np.random.default_rng(0).integers(0, 2, (2, 10)), update=update).model
    neuroloom.build(memory, None, tmp_path, lanes=5, bits=5, name="memory")
    assert neuroloom.verify(tmp_path)["passed"]
    text = (tmp_path / "memory.v").read_text()
    changed = re.sub(r"(weights_rom\[5\] = \d+'h\w*)(\w);", lambda m: f"{m[1]}{int(m[2], 16) ^ 4:x};", text)
    (tmp_path / "memory.v").write_text(changed)
    with pytest.raises(CheckFailed, match="sample"):
        neuroloom.verify(tmp_path)
