"""Amaranth components. Each can be used alone in another design."""

from .activation import Activation
from .array.mac_array import MacArray
from .core import StreamCore
from .hopfield.engine import Hopfield
from .learning.core import LearningCore
from .neuron import Neuron
from .pipeline import Stallable
from .reductions import Argmax, SoftmaxUnit
from .target import PORTABLE, Target
from .unrolled.core import Unrolled
from .verilog import to_verilog

__all__ = [
    "PORTABLE",
    "Activation",
    "Argmax",
    "Hopfield",
    "LearningCore",
    "MacArray",
    "Neuron",
    "SoftmaxUnit",
    "Stallable",
    "StreamCore",
    "Target",
    "Unrolled",
    "to_verilog",
]
