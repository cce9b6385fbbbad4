"""Fixed-point formats and rounding modes, as data that golden and hardware both read."""

from dataclasses import dataclass
from enum import StrEnum

from .errors import InputError


class Rounding(StrEnum):
    """What happens to the bits that a right shift drops."""

    FLOOR = "floor"
    HALF_UP = "half-up"
    HALF_EVEN = "half-even"


@dataclass(frozen=True)
class Format:
    """A `bits`-wide integer code that stands for `code / 2**fraction`."""

    bits: int
    signed: bool = True
    fraction: int = 0

    def __post_init__(self) -> None:
        if self.bits < 1:
            raise InputError(f"a format needs at least 1 bit, not {self.bits}")

    @property
    def low(self) -> int:
        return -(1 << (self.bits - 1)) if self.signed else 0

    @property
    def high(self) -> int:
        return (1 << (self.bits - self.signed)) - 1

    @property
    def step(self) -> float:
        return 2.0**-self.fraction

    @property
    def signed_bits(self) -> int:
        """The width of a two's-complement word that holds every code."""
        return self.bits + (not self.signed)

    @classmethod
    def holding(cls, low: int, high: int, signed: bool | None = None) -> "Format":
        """The narrowest format for `low..high`; unsigned, unless asked, when `low` is not negative."""
        low, high = int(low), int(high)
        if signed or low < 0:
            return cls(max(max(-low - 1, 0).bit_length(), max(high, 0).bit_length()) + 1, True)
        return cls(max(high.bit_length(), 1), False)
