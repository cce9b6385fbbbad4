"""The top module: an engine behind two AXI4-Stream ports."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from .activation import saturate
from .pipeline import shape_of


class StreamCore(wiring.Component):
    """Wraps an engine, such as a `MacArray`, that has streams `i` and `o` and ports `input` and `output`.

    Ports: `s_axis_tdata`, `_tvalid`, `_tready` and `_tlast` in, and the same with `m_axis` out. One
    sample is one packet. A lane whose code is outside the input format saturates. An engine's `weights`
    stream becomes `w_axis`, and each field of its `status` a port `status_NAME`.
    Latency and throughput: those of the engine.
    """

    def __init__(self, engine: wiring.Component) -> None:
        self.engine = engine
        members: dict[str, wiring.Member] = {}
        for prefix, port, ours, theirs in (("s", engine.input, In, Out), ("m", engine.output, Out, In)):
            widths = {"tdata": ours(8 * port.beat_bytes), "tvalid": ours(1), "tready": theirs(1), "tlast": ours(1)}
            members |= {f"{prefix}_axis_{name}": member for name, member in widths.items()}
        if hasattr(engine, "weights"):
            members |= {"w_axis_tdata": In(8), "w_axis_tvalid": In(1), "w_axis_tready": Out(1)}
        self._status = dict(engine.status.shape()) if hasattr(engine, "status") else {}
        super().__init__(members | {f"status_{name}": Out(field.shape) for name, field in self._status.items()})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.engine = engine = self.engine
        self._connect_data(m)
        m.d.comb += [
            engine.i.valid.eq(self.s_axis_tvalid),
            engine.i.payload.last.eq(self.s_axis_tlast),
            self.s_axis_tready.eq(engine.i.ready),
            self.m_axis_tvalid.eq(engine.o.valid),
            self.m_axis_tlast.eq(engine.o.payload.last),
            engine.o.ready.eq(self.m_axis_tready),
        ]
        if hasattr(engine, "weights"):
            weights = engine.weights
            m.d.comb += [
                weights.payload.eq(self.w_axis_tdata),
                weights.valid.eq(self.w_axis_tvalid),
                self.w_axis_tready.eq(weights.ready),
            ]
        m.d.comb += [getattr(self, f"status_{name}").eq(engine.status[name]) for name in self._status]
        return m

    def _connect_data(self, m: Module) -> None:
        """Codes that fill their lanes pass as one vector, which keeps a thousand of them quick to simulate."""
        source, sink = self.engine.input, self.engine.output
        inputs, outputs = self.engine.i.payload.data, self.engine.o.payload.data
        if source.format.bits == source.lane_bits:
            m.d.comb += inputs.eq(self.s_axis_tdata)
        else:
            for index, value in enumerate(inputs):
                lane = Signal(shape_of(source.lane), name=f"lane{index}")
                m.d.comb += [
                    lane.eq(self.s_axis_tdata.word_select(index, len(lane))),
                    value.eq(saturate(lane, value.shape())),
                ]
        if sink.format.bits == sink.lane_bits:
            m.d.comb += self.m_axis_tdata.eq(outputs)
        else:
            for index, value in enumerate(outputs):
                m.d.comb += self.m_axis_tdata.word_select(index, sink.lane_bits).eq(value)
