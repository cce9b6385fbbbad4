"""QKeras's quantisers, as they act at inference time."""

import numpy as np

from ..functions import Function
from ..grid import Grid
from .keras_files import Config
from .tracer import Tensor, Tracer, Unsupported

# Settings that change the arithmetic, with the only value that is understood.
_PLAIN = {
    **dict.fromkeys(("use_sigmoid", "negative_slope", "relu_upper_bound", "use_01", "post_training_scale"), None),
    **dict.fromkeys(("scale_axis", "elements_per_scale", "min_po2_exponent", "max_po2_exponent"), None),
    "qnoise_factor": 1,
}


def describe(quantiser: Config | str) -> tuple[str, Config]:
    """A quantiser's name and settings, from its description or from text such as "quantized_relu(4, 1)"."""
    if isinstance(quantiser, str):
        name, _, arguments = quantiser.replace(" ", "").rstrip(")").partition("(")
        if not all(word.isdecimal() for word in arguments.split(",") if word) or arguments.count(",") > 2:
            raise Unsupported(f"its quantiser {quantiser!r} has settings that cannot be read from text")
        third = "symmetric" if name == "quantized_bits" else "use_sigmoid"
        config = dict(zip(("bits", "integer", third), map(int, filter(None, arguments.split(","))), strict=False))
    else:
        name, config = quantiser["class_name"].split(">")[-1], quantiser["config"]
    for setting, usual in _PLAIN.items():
        if (config.get(setting, usual) or None) != usual:
            raise Unsupported(f"its quantiser {name} sets {setting}")
    return name, config


def is_quantiser(activation: Config | str) -> bool:
    name = activation if isinstance(activation, str) else activation["class_name"].split(">")[-1]
    return name.startswith(("quantized_", "binary", "ternary", "stochastic_", "bernoulli"))


def _steps(name: str, config: Config) -> tuple[Grid | Function, float]:
    """What the quantiser does to a value, and the factor that it then applies."""
    alpha = config.get("alpha") or 1.0
    bits, signed = config.get("bits", 8), bool(config.get("keep_negative", True)) and name == "quantized_bits"
    if not isinstance(alpha, int | float):
        raise Unsupported(f"its quantiser {name} has alpha={alpha!r}")
    if name == "binary" or (signed and bits == 1):
        return Function("sign"), alpha
    if name == "ternary":
        return Grid.of(2 * (config.get("threshold") or 0.33), 0, -1, 1), alpha / (2 * (config.get("threshold") or 0.33))
    if name not in ("quantized_bits", "quantized_relu"):
        raise Unsupported(f"its quantiser {name} has no hardware")
    levels = 1 << bits - signed
    low = bool(config.get("symmetric")) - levels if signed else 0
    return Grid.of(2.0 ** np.asarray(config.get("integer", 0)) / levels, 0, low, levels - 1), alpha


def quantise_array(values: np.ndarray, quantiser: Config | str | None) -> np.ndarray:
    if quantiser is None:
        return values
    name, config = describe(quantiser)
    if name != "quantized_bits" or config.get("alpha") not in ("auto", "auto_po2"):
        snap, factor = _steps(name, config)
        return snap(values) * factor
    top = (1 << config["bits"] - 1) - 1

    def codes(scale: np.ndarray) -> np.ndarray:
        return np.sign(values) * np.minimum(np.floor(np.abs(values) / scale + 0.5), top)

    def power_of_two(scale: np.ndarray) -> np.ndarray:
        return np.exp2(np.rint(np.log2(scale + 1e-7)))

    # Each neuron gets the scale that fits its largest weight, or the power of two that fits best.
    scale = np.abs(values).max(axis=0) / top + 1e-300
    if config["alpha"] == "auto_po2":
        scale = power_of_two(scale)
        for _ in range(5):
            whole = codes(scale)
            scale = power_of_two((values * whole).mean(axis=0) / (np.square(whole).mean(axis=0) + 1e-7))
    return codes(scale) * scale


def quantise_tensor(tracer: Tracer, x: Tensor, quantiser: Config | str, name: str) -> Tensor:
    snap, factor = _steps(*describe(quantiser))
    return (tracer.quantise(x, snap, name) if isinstance(snap, Grid) else tracer.apply(snap, x, name)) * factor
