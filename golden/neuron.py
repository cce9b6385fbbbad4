"""A single neuron with hand-set weights, in binary-point formats."""

import numpy as np
from numpy.typing import ArrayLike

from .arithmetic import to_codes
from .design import Coding, Design, Layer
from .errors import InputError
from .formats import Format, Rounding
from .functions import Function
from .tables import fit_activation


def design_neuron(
    weights: ArrayLike,
    threshold: float,
    activation: Function | str,
    input_format: Format,
    weight_format: Format,
    output_format: Format,
    rounding: Rounding = Rounding.HALF_UP,
) -> Design:
    """The design for `activation(weights @ x - threshold)`."""
    real = np.asarray(weights, np.float64).reshape(1, -1)
    codes = to_codes(real, weight_format)
    if (outside := np.abs(codes * weight_format.step - real) > weight_format.step).any():
        raise InputError(f"the weight {real[outside][0]:g} does not fit {weight_format}; give it more integer bits")
    fraction = input_format.fraction + weight_format.fraction
    bias = to_codes([-threshold], Format(52, fraction=fraction))
    reach = int(np.abs(codes).sum()) * (1 << input_format.bits) + abs(int(bias[0]))
    sums = Format(reach.bit_length() + 1, fraction=fraction)
    transfer, shift = fit_activation(activation, sums, output_format, rounding)
    layer = Layer("neuron", (0,), codes, bias, np.array([shift]), transfer)
    return Design(Coding.plain(input_format, codes.size), (layer,), (1,), Coding.plain(output_format, 1))
