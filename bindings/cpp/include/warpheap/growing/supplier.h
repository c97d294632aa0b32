// The thread that puts memory behind the pages that kernels ask for.

#pragma once

#include "board.h"
#include "region.h"

namespace warpheap_detail {

class __attribute__((visibility("default"))) Supplier {
 public:
  Board* board = nullptr;
  Region region;
  // Held while memory comes or goes.
  Mutex turn;

  // Backs what the board says that a heap starts with, and then starts the thread.
  Code start() {
    Code code = 0;
    while (code == 0 && backed() < board->ahead)
      code = back(backed(), step(backed(), board->ahead));
    if (code != 0 && (code != kNoMemory || backed() == 0)) return code;
    if (board->is_closed != 0) return board->tell(Board::kAnswered, Board::kClosed), 0;
    has_thread_ = spawn(&thread_, serve, this);
    return has_thread_ ? 0 : kSystemFailed;
  }

  // From then on, kernels that would wait for memory are refused at once.
  void stop() {
    if (!has_thread_) return;
    {
      const Locked locked(turn);
      board->tell(Board::kAnswered, Board::kClosed);
    }
    join_thread(thread_, nullptr);
    has_thread_ = false;
  }

 private:
  Size backed() const { return board->hear(Board::kBacked); }

  Size step(Size from, Size until) const {
    return until - from < board->stride ? until : from + board->stride;
  }

  // Gives memory to all of these pages, or to none.
  Code back(Size from, Size until) {
    region.begin();
    for (Size at = from; at < until; at = step(at, until)) {
      for (const Board::Stretch& it : board->stretches) {
        const Size end = it.start + step(at, until) * it.step;
        if (Code code = region.back(it.start + at * it.step, end < it.end ? end : it.end))
          return region.undo(), code;
      }
      board->tell(Board::kSteps, board->hear(Board::kSteps) + 1);
    }
    if (from <= backed() && backed() < until) board->tell(Board::kBacked, until);
    return 0;
  }

  // Answers the open ask, and returns whether there was one.
  bool answer() {
    const Locked locked(turn);
    const Word ask = board->hear(Board::kAsked);
    if (ask <= board->hear(Board::kAnswered)) return false;
    if (back(board->hear(Board::kFrom), board->hear(Board::kUntil)) == 0)
      board->tell(Board::kGranted, ask);
    board->tell(Board::kAnswered, ask);
    return true;
  }

  // A kernel cannot wake a thread, so it polls: the less often, the longer ago the last ask was.
  static void* serve(void* argument) {
    Supplier& self = *static_cast<Supplier*>(argument);
    const RelaxedCapture beside_captures;
    for (unsigned nap = 0; self.board->hear(Board::kAnswered) != Board::kClosed;) {
      nap = self.answer() ? 0 : nap < 5000 ? nap + nap / 16 + 10 : nap;
      if (nap != 0) sleep_microseconds(nap);
    }
    return nullptr;
  }

  Address thread_ = 0;
  bool has_thread_ = false;
};

}  // namespace warpheap_detail
