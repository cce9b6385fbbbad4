"""What a technology offers the datapaths."""

from dataclasses import dataclass

from .memories import Memories
from .multipliers import Multipliers


@dataclass(frozen=True, kw_only=True)
class Target(Multipliers, Memories):
    """`fetch_latency` is the clocks from a memory's address to a multiplier's pins; a large part needs 3.

    `slowdown` is the delay of its logic over that of an ECP5.
    """

    fetch_latency: int = 2
    slowdown: float = 1.0


PORTABLE = Target()
