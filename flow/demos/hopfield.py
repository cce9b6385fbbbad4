"""The digits 0 to 9 in a Hopfield memory of 100 neurons."""

import logging
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ...golden.hopfield.design import HopfieldDesign
from ...golden.hopfield.dynamics import energy, trajectory
from ...golden.hopfield.memory import RULES, Memory, capacity, recall_rate, with_noise
from ..building import build
from ..directory import Directory
from ..memories import recall
from ..training import train
from .dot_matrix import dot_matrix_digits

log = logging.getLogger(__name__)

FIGURE = "hopfield.png"
_NOISE = np.arange(0, 0.41, 0.05)
_BITS = range(2, 9)


def make(out: Path, board: str) -> None:
    patterns = dot_matrix_digits()
    memory = train("hopfield", patterns).model
    build(memory, None, out, board=board, name="hopfield")
    folder = Directory(out)
    design = folder.build.design
    assert isinstance(memory, Memory) and isinstance(design, HopfieldDesign)
    log.info("Measuring recall and capacity")
    noisy = with_noise(patterns, 0.2, 1, np.random.default_rng(0))[1]
    images = {"Stored": patterns, "20% flipped": noisy, "Recalled": recall(design, noisy).astype(np.int64)}
    rates = [
        f"{recall_rate(memory, lambda rows: recall(design, rows), share):.1%} at {share:.0%} noise"
        for share in (0.1, 0.2)
    ]
    held = ", ".join(f"{rule} {capacity(rule, memory.size):.2f} N" for rule in RULES)
    shown = {label: _as_text(rows) for label, rows in images.items()}
    shown |= {"Recall": ", ".join(rates), "Capacity": f"{held} (theory for Hebb: 0.14 N)", "Figure": str(out / FIGURE)}
    with folder.writing({"demo": shown}, fresh=False) as staging:
        _draw(memory, design, images).savefig(staging / FIGURE, dpi=110)


def _as_text(patterns: np.ndarray) -> str:
    """Two rows of dots to a line of text."""
    dots = np.pad(patterns.reshape(-1, 10, 10), ((0, 0), (0, 0), (0, 1))).swapaxes(0, 1).reshape(10, -1)
    return "\n".join("".join(" ▀▄█"[k] for k in upper + 2 * lower) for upper, lower in dots.reshape(5, 2, -1))


def _draw(memory: Memory, design: HopfieldDesign, images: dict[str, np.ndarray]) -> Figure:
    figure = Figure(figsize=(11, 7), layout="constrained")
    upper, lower = np.ravel(np.array(figure.subfigures(2, 1)))
    for row, (label, patterns) in zip(upper.subplots(3, 10), images.items(), strict=True):
        row[0].set_ylabel(label)
        for axes, pattern in zip(row, patterns, strict=True):
            axes.imshow(pattern.reshape(10, 10), cmap="Greys")
            axes.set(xticks=[], yticks=[])
    trace, by_noise, by_bits = lower.subplots(1, 3)
    for state in images["20% flipped"]:
        trace.plot(energy(design, trajectory(design, state)), linewidth=1)
    trace.set(xlabel="asynchronous flips", ylabel="energy", title="Energy falls at every flip")
    for label, model in (("float", memory), ("fixed point", lambda rows: recall(design, rows))):
        by_noise.plot(100 * _NOISE, [100 * recall_rate(memory, model, share) for share in _NOISE], "o-", label=label)
    by_noise.set(xlabel="pixels flipped (%)", ylabel="exact recall (%)", title="Recall against noise")
    by_bits.axhline(100 * recall_rate(memory, memory, 0.2), label="float")
    quantised = [memory.quantise(bits) for bits in _BITS]
    rates = [100 * recall_rate(memory, lambda rows, d=d: recall(d, rows), 0.2) for d in quantised]  # type: ignore[misc]
    by_bits.plot(_BITS, rates, "o-", color="C1", label="fixed point")
    by_bits.set(xlabel="weight bits", ylabel="exact recall (%)", title="Recall at 20% noise against width")
    by_noise.legend()
    by_bits.legend()
    return figure
