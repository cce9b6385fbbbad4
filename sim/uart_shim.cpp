// Wiggles a board-level design's UART pins. Loaded through ctypes by virtual_board.py.
#include "design.cpp"

struct Board {
  cxxrtl_design::p_top top;
  int64_t since_start = -1;  // clocks into the byte that the design is sending
  unsigned bits = 0;

  void tick() {
    top.step();
    top.p_clk.set(true);
    top.step();
    top.p_clk.set(false);
  }
};

extern "C" Board *create() {
  auto *board = new Board;
  board->top.p_rx.set(true);
  board->top.p_rst.set(true);
  for (int clock = 0; clock < 4; clock++) board->tick();
  board->top.p_rst.set(false);
  return board;
}

extern "C" void destroy(Board *board) { delete board; }

// Runs for `frames` byte times, sending `count` bytes first. Returns how many bytes the design sent.
extern "C" int64_t exchange(Board *board, const uint8_t *in, int64_t count, uint8_t *out, int64_t frames,
                            int64_t divisor) {
  int64_t received = 0;
  for (int64_t bit = 0; bit < frames * 10; bit++) {
    unsigned frame = bit / 10 < count ? 0x200 | in[bit / 10] << 1 : 0x3ff;
    board->top.p_rx.set<bool>(frame >> bit % 10 & 1);
    for (int64_t clock = 0; clock < divisor; clock++) {
      board->tick();
      bool line = board->top.p_tx.get<bool>();
      if (board->since_start < 0 && line) continue;
      if (++board->since_start % divisor != divisor / 2) continue;
      board->bits = board->bits >> 1 | line << 9;
      if (board->since_start / divisor == 9) {
        if (line) out[received++] = board->bits >> 1;
        board->since_start = -1;
      }
    }
  }
  return received;
}
