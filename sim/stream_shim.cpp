// Drives a core's AXI4-Stream ports at full rate. Loaded through ctypes by compiled.py.
#include <cstring>
#include "design.cpp"

using Top = cxxrtl_design::p_top;

// An output is a wire if a register drives it, and a value if logic does.
template <size_t Bits> const value<Bits> &now(const wire<Bits> &port) { return port.curr; }
template <size_t Bits> const value<Bits> &now(const value<Bits> &port) { return port; }

static void tick(Top &top) {
  top.p_clk.set(true);
  top.step();
  top.p_clk.set(false);
}

extern "C" Top *create() {
  auto *top = new Top;
  top->p_rst.set(true);
  top->step();
  tick(*top);
  top->p_rst.set(false);
  top->p_m__axis__tready.set(true);
  return top;
}

extern "C" void destroy(Top *top) { delete top; }

#ifdef LOADS
extern "C" bool load(Top *top, const uint8_t *bytes, int64_t count, int64_t patience) {
  for (int64_t sent = 0, waited = 0; sent < count; tick(*top)) {
    top->p_w__axis__tdata.set(bytes[sent]);
    top->p_w__axis__tvalid.set(true);
    top->step();
    if (top->p_w__axis__tready.get<bool>()) sent++, waited = 0;
    else if (waited++ > patience) return false;
  }
  top->p_w__axis__tvalid.set(false);
  for (int idle = 0; idle < 8; idle++) top->step(), tick(*top);
  return true;
}
#endif

// Returns how many samples came back whole. `clocks` gets each one's first beat in and last beat out.
extern "C" int64_t stream(Top *top, const uint8_t *in, uint8_t *out, int64_t *clocks, int64_t samples,
                          int64_t in_beats, int64_t out_beats, int64_t patience) {
  constexpr size_t in_bytes = decltype(top->p_s__axis__tdata)::bits / 8;
  constexpr size_t out_bytes = decltype(top->p_m__axis__tdata)::bits / 8;
  int64_t sent = 0, received = 0, progress = 0;
  for (int64_t clock = 0; received < samples * out_beats && clock - progress <= patience; clock++) {
    bool offers = sent < samples * in_beats;
    top->p_s__axis__tvalid.set(offers);
    top->p_s__axis__tlast.set(sent % in_beats == in_beats - 1);
    if (offers) std::memcpy(top->p_s__axis__tdata.data, in + sent * in_bytes, in_bytes);
    top->step();
    if (offers && top->p_s__axis__tready.get<bool>()) {
      if (sent % in_beats == 0) clocks[sent / in_beats * 2] = clock;
      sent++;
    }
    if (top->p_m__axis__tvalid.get<bool>()) {
      if (top->p_m__axis__tlast.get<bool>() != (received % out_beats == out_beats - 1)) break;
      std::memcpy(out + received * out_bytes, now(top->p_m__axis__tdata).data, out_bytes);
      clocks[received++ / out_beats * 2 + 1] = progress = clock;
    }
    tick(*top);
  }
  return received / out_beats;
}
