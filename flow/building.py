"""`build`: from a float model and sample rows to Verilog."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..boards.catalogue import find_board
from ..golden.data.samples import Column
from ..golden.errors import InputError
from ..golden.formats import Rounding
from ..golden.hopfield.boltzmann import BoltzmannMachine
from ..golden.hopfield.memory import Memory
from ..golden.importers import load_model
from ..golden.network import Network
from ..golden.quantise.search import DEFAULT_TOLERANCE, check_bits, check_tolerance
from ..hw.names import check_module_name, module_name
from .architectures import ARCHITECTURES, check_unrollable
from .directory import Directory, Report
from .learners import Lesson, build_learner
from .machines import build_machine, fewest_bits
from .memories import MemoryStudy, write_memory
from .networks import Request, build_network
from .study import Study
from .synthesis import check_clock

log = logging.getLogger(__name__)

_USUAL_BITS = 8


def build(
    model: Any,
    data: Any,
    out: Path | str,
    *,
    target: Any = (),
    inputs: Sequence[Column] = (),
    tolerance: float | None = None,
    bits: int | None = None,
    weight_bits: int | None = None,
    rounding: str = Rounding.HALF_UP,
    finetune: int = 0,
    board: str | Path | None = None,
    arch: str = "folded",
    lanes: int | None = None,
    clock: float | None = None,
    output: str = "values",
    name: str | None = None,
    reloadable: bool = False,
    learn: str | None = None,
    momentum: float = 0.0,
    dither: bool = True,
    seed: int = 0,
) -> Report:
    """Chooses fixed-point formats for `model`, writes its core into `out`, and returns the report.

    `model` is a file, a fitted scikit-learn estimator or a `Network`. `data` is a file, an array or a
    DataFrame; `target` names its label columns, or is an array of labels.
    """
    if weight_bits is not None:
        check_bits(weight_bits, "--weight-bits", fewest=1)
        bits = _USUAL_BITS if bits is None else bits
    if bits is not None and tolerance is not None:
        raise InputError("--bits and --weight-bits fix the widths, and --tolerance searches for them; give only one")
    if rounding not in list(Rounding) or finetune < 0:
        raise InputError(f"--rounding must be one of {', '.join(Rounding)}, and --finetune at least 0")
    if arch not in ARCHITECTURES:
        raise InputError(f"unknown architecture {arch!r}; choose from {', '.join(ARCHITECTURES)}")
    if (lanes is not None or reloadable) if arch == "unrolled" else clock is not None:
        raise InputError("--lanes and --reloadable are for --arch folded, and --clock is for --arch unrolled")
    if arch == "unrolled" and finetune and bits is None:
        raise InputError("for a tolerance, --arch unrolled fits the weights itself; --finetune goes with --bits")
    check_clock(clock)
    if learn and (arch != "folded" or output != "values" or reloadable or finetune or weight_bits or tolerance):
        raise InputError("--learn goes with --bits, --lanes, --momentum and --board; the other settings do not apply")
    if not learn and (momentum or not dither):
        raise InputError("--momentum and --no-dither go with --learn")
    stem = Path(model).stem if isinstance(model, str | Path) else ""
    top = module_name(stem) if name is None else check_module_name(name)
    directory, chosen = Directory(out), find_board(board) if board else None
    directory.spare(model, data)
    if bits is None:
        tolerance = check_tolerance(DEFAULT_TOLERANCE if tolerance is None else tolerance)
    else:
        check_bits(bits)
    log.info("Reading the model")
    loaded = load_model(model)
    if not isinstance(loaded, Network) and (arch, output, finetune, rounding) != ("folded", "values", 0, "half-up"):
        raise InputError("--arch, --output, --finetune and --rounding do not apply to the Hopfield engine")
    if learn and isinstance(loaded, Network):
        study = Study(loaded, data, target, inputs, output, seed)
        return build_learner(study, directory, top, chosen, Lesson(learn, bits, momentum, lanes, dither), seed)
    if learn:
        if not isinstance(loaded, Memory) or learn != "hebb" or momentum or not dither:
            raise InputError("of the Hopfield engine's networks only a memory learns, by --learn hebb alone")
        memory = MemoryStudy(loaded, data, target, inputs, seed)
        return write_memory(memory, loaded.learner(bits), directory, top, chosen, lanes)
    if isinstance(loaded, BoltzmannMachine):
        chosen_bits = weight_bits or bits or fewest_bits(loaded, tolerance or DEFAULT_TOLERANCE)
        return build_machine(loaded, directory, top, chosen, lanes, chosen_bits, reloadable)
    if isinstance(loaded, Memory):
        memory = MemoryStudy(loaded, data, target, inputs, seed)
        chosen_bits = weight_bits or bits or memory.bits_for(tolerance or DEFAULT_TOLERANCE)
        return write_memory(memory, loaded.quantise(chosen_bits, reloadable), directory, top, chosen, lanes)
    if arch == "unrolled":
        check_unrollable(loaded, chosen)
    study, bits = Study(loaded, data, target, inputs, output, seed, Rounding(rounding)), bits or _USUAL_BITS
    request = Request(tolerance, bits, weight_bits or bits, finetune, arch, lanes, clock, reloadable, seed)
    return build_network(study, directory, top, chosen, request)
