"""The whole chip: a PLL, the host link on the board's UART, and status LEDs."""

from typing import Any

from amaranth import ClockDomain, Elaboratable, Module, Signal
from amaranth.build import ResourceError
from amaranth.lib.cdc import ResetSynchronizer

from ..golden.errors import InputError
from ..hw.link.bridge import Bridge
from .family import Family, pin_in, pin_out


class BoardTop(Elaboratable):
    """LED 0 is lit once the clock runs, and LED 1 toggles with each request from the host."""

    def __init__(self, bridge: Bridge, family: Family, pll: dict[str, int]) -> None:
        self._bridge, self._family, self._pll = bridge, family, pll

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        locked = Signal()
        m.domains.sync = domain = ClockDomain()
        self._family.add_pll(m, platform, self._pll, domain.clk, locked)
        m.submodules.reset = ResetSynchronizer(~locked)
        m.submodules.bridge = bridge = self._bridge
        self._family.expose_pace(m, bridge.pace.codes)
        try:
            uart = platform.request("uart", 0, dir="-")
        except ResourceError:
            raise InputError("the platform has no UART; add a UARTResource numbered 0") from None
        m.d.comb += bridge.rx.eq(pin_in(m, uart.rx))
        pin_out(m, uart.tx, bridge.tx)
        if bridge.flash:
            pins, flash = platform.request("spi_flash_1x", 0, dir="-"), bridge.flash
            for port, value in ((pins.cs, flash.select), (pins.clk, flash.clock), (pins.copi, flash.to_flash)):
                pin_out(m, port, value)
            m.d.comb += flash.from_flash.eq(pin_in(m, pins.cipo))
            for name in ("wp", "hold"):
                if hasattr(pins, name):
                    pin_out(m, getattr(pins, name), 0)
        for number, state in enumerate((locked, bridge.traffic)):
            if ("led", number) in platform.resources:
                pin_out(m, platform.request("led", number, dir="-"), state)
        return m
