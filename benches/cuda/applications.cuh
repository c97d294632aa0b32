// The workloads that are shaped like applications. harness.cu lists them, and includes this inside
// its namespace. They match those of benches/applications.
#pragma once

namespace application {

constexpr u32 kThreadsInBlock = 128;
constexpr u32 kManyThreads = 1u << 19;  // of lists and grow
constexpr u32 kSteps = 32;              // of churn
constexpr u32 kMostWarmRounds = 5;
constexpr double kRoundBudgetUs = 300e3;  // no round starts once the earlier ones took this long
constexpr u32 kReplacingLaunches = 300;
constexpr double kSlowestBudgetS = 2;  // no launch of slowest starts later than this

class Run {
 public:
  Run(Cell& cell, Name name) : cell(cell), row(cell.row), name(name) {}

  // Returns only if the name has none of these forms.
  void measure() {
    if (matches("wave-BLOCKS-LOW-HIGH-EVERY", 8192)) wave();
    else if (matches("churn-THREADS-LOW-HIGH-EVERY", 16384)) churn();
    else if (matches("lists-BYTES-NODES", 16384)) lists();
    else if (matches("grow-BYTES", 16384)) grow();
    else if (matches("gaps-BYTES-ASKED", 8192)) gaps();
    else if (matches("fill-LOW-HIGH", 1024)) mixed_fill();
    else if (matches("shift-LOW-HIGH-KEEP-LOW-HIGH", 1024)) shift();
    else if (matches("steady-LOW-HIGH-PERCENT", 4096)) steady();
    else if (matches("slowest-THREADS-LOW-HIGH-PERCENT", 8192)) slowest();
    else if (matches("holes-LOW-HIGH-KEEP-REQUESTS-LOW-HIGH", 1024)) holes();
    else if (matches("single-BYTES", 8192)) single();
    else if (matches("extend-BYTES-MORE", 8192)) extend();
    else return;
    launch(check_kernel, kept_entries, kept_entries);
    Totals end = totals();
    row.nulls = end.nulls - nulls_in_set_up;
    row.overlaps = end.overlaps;
    cell.finish(row.overlaps || (row.nulls && !expects_refusals) ? "invalid" : "ok");
  }

 private:
  struct Launch {
    u32 threads;  // that take part
    Sizes sizes;
    u32 every;
  };

  Cell& cell;
  Row& row;
  Name name;
  size_t heap_bytes = 0;
  Ledger ledger;
  u32 kept_entries = 0;  // from the first on, whose blocks outlive a round
  u64 nulls_in_set_up = 0;
  bool expects_refusals = false;

  // ---- the workloads

  void wave() {
    Launch shape = read_launch();
    start(shape.threads, take_kernel<false>, drain_kernel);
    time_and_empty([&] {
      launch(take_kernel<false>, shape.threads * shape.every, shape.sizes, 0u, shape.threads, shape.every);
      launch(drain_kernel, shape.threads);
    });
  }

  void churn() {
    Launch shape = read_launch();
    start(1, churn_kernel);
    time_and_empty([&] { launch(churn_kernel, shape.threads * shape.every, shape.sizes, kSteps, shape.every); });
  }

  void lists() {
    u32 node_bytes = name.next(8), most_nodes = name.next(1, Name::kMost / 4);
    start(1, lists_kernel);
    time_and_empty([&] { launch(lists_kernel, kManyThreads, Sizes{4, 4 * most_nodes}, node_bytes); });
  }

  void grow() {
    Sizes needs{16, name.next(16, Name::kMost / 2)};
    start(kManyThreads, grow_kernel, drain_kernel);
    time_and_empty([&] {
      launch(grow_kernel, kManyThreads, needs);
      launch(drain_kernel, kManyThreads);
    });
  }

  void gaps() {
    u32 bytes = name.next(4), asked = name.next(4);
    expects_refusals = true;
    start(most_in_a_fill({bytes, bytes}) + 1, take_kernel<false>, open_gap_kernel);
    leave_survivors({bytes, bytes}, 0);
    const u32 count = kept_entries++;
    warm_median([&](u32 round) {
      return time([&] {
        take({asked, asked}, count, 1);
        launch(open_gap_kernel, 1, count, round);
        take({asked, asked}, count, 1);
      });
    });
  }

  void mixed_fill() {
    Sizes sizes = read_sizes();
    expects_refusals = true;
    start(most_in_a_fill(sizes), take_kernel<true>);
    row.utilisation = fill(sizes);
  }

  void shift() {
    Sizes first = read_sizes();
    u32 keep_percent = name.next(0, 100);
    Sizes then = read_sizes();
    expects_refusals = true;
    start(most_in_a_fill(first) + most_in_a_fill(then), take_kernel<true>, thin_kernel);
    leave_survivors(first, keep_percent);
    row.utilisation = fill(then);
  }

  void steady() {
    Sizes sizes = read_sizes();
    const u32 count = start_loaded(sizes, name.next(1, 100), replace_kernel<false>);
    for (u32 round = 1; round <= kReplacingLaunches; round++)
      launch(replace_kernel<false>, count, sizes, count, count, 4u, round);
    Totals end = totals();
    row.refused_percent = 100.0 * end.nulls / end.replacements;
  }

  void slowest() {
    u32 most_threads = name.next(1);
    Sizes sizes = read_sizes();
    const u32 count = start_loaded(sizes, name.next(1, 100), replace_kernel<true>);
    const u32 threads = std::min(most_threads, count);
    cell.wait();
    const double last_start = seconds() + kSlowestBudgetS;
    for (u32 round = 1; round <= kReplacingLaunches && seconds() < last_start; round++) {
      launch(replace_kernel<true>, threads, sizes, count, threads, 1u, round);
      row.figure_us = totals().slowest_nanoseconds / 1e3;
    }
  }

  // Not repeated, since a second wave would find the holes ready for it.
  void holes() {
    Sizes first = read_sizes();
    u32 keep_percent = name.next(0, 100), requests = name.next(1);
    Sizes then = read_sizes();
    start(most_in_a_fill(first) + requests, take_kernel<false>);
    leave_survivors(first, keep_percent);
    nulls_in_set_up = totals().nulls;
    row.figure_us = time([&] { take(then, kept_entries, requests); });
    kept_entries += requests;
  }

  void single() {
    u32 bytes = name.next(4, UINT32_MAX);
    start(1, take_kernel<false>, drain_kernel);
    warm_median([&](u32) {
      double us = time([&] { take({bytes, bytes}, 0, 1); });
      launch(drain_kernel, 1);
      end_round();
      return us;
    });
  }

  void extend() {
    u32 bytes = name.next(4), more = name.next(1);
    if (!kHasRealloc<Handle>) cell.report("unsupported:no-realloc");
    start(1, extend_kernel<Handle>, drain_kernel);
    warm_median([&](u32) {
      take({bytes, bytes}, 0, 1);
      double us = time([&] { extend_kernel<<<1, 1, 0, cell.stream>>>(ledger.heap, ledger, more); });
      launch(drain_kernel, 1);
      end_round();
      return us;
    });
  }

  // ---- parameters

  bool matches(const char* form, size_t default_mib) {
    heap_bytes = (name.heap_mib ? name.heap_mib : default_mib) << 20;
    return name.has_form(form);
  }

  // A block must hold a tag.
  Sizes read_sizes() {
    u32 low = name.next(4);
    return {low, name.next(low)};
  }

  Launch read_launch() {
    u32 threads = name.next(kThreadsInBlock) / kThreadsInBlock * kThreadsInBlock;
    Sizes sizes = read_sizes();
    return {threads, sizes, name.next(1, Name::kMost / threads)};
  }

  static double mean(Sizes sizes) {
    if (sizes.high == sizes.low) return sizes.low;
    return (sizes.high - sizes.low) / std::log(double(sizes.high) / sizes.low);
  }

  // How many blocks take this share of the heap on average; at least one.
  size_t blocks_in(Sizes sizes, u32 percent) const {
    return std::max<size_t>(1, heap_bytes / 100 * percent / mean(sizes));
  }

  // Allows for sizes being rounded down, for chance, and for the wave that is refused.
  size_t most_in_a_fill(Sizes sizes) const {
    return size_t(1.1 * heap_bytes / std::max<double>(mean(sizes) - 4, sizes.low / 4 * 4)) + 4096;
  }

  // ---- steps that workloads share

  // Asking for a kernel's registers also loads it, before it is timed.
  template <class Allocates, class... Frees>
  void start(size_t entries, Allocates allocates, Frees... frees) {
    if (entries > Name::kMost) name.reject("too many blocks to keep track of; name a smaller heap or larger sizes");
    cell.check(cudaMalloc(&ledger.totals, sizeof(Totals)));
    cell.check(cudaMemset(ledger.totals, 0, sizeof(Totals)));
    cell.start(heap_bytes, entries * sizeof(Block) / sizeof(void*));
    ledger.heap = cell.heap;
    ledger.entries = reinterpret_cast<Block*>(cell.slots);
    row.alloc_regs = cell.registers(allocates);
    ((row.free_regs = cell.registers(frees)), ...);
    cell.phase = "run";
  }

  // Takes `percent` of the heap with a thread for each block, and returns their number.
  template <class Replaces>
  u32 start_loaded(Sizes sizes, u32 percent, Replaces replaces) {
    expects_refusals = true;
    start(blocks_in(sizes, percent), replaces);
    const u32 count = kept_entries = blocks_in(sizes, percent);
    launch(replace_kernel<false>, count, sizes, count, count, 1u, 0u);
    return count;
  }

  // Returns the share of the heap that is live at the first refusal.
  double fill(Sizes sizes) {
    const u32 count = blocks_in(sizes, 1), end = kept_entries + most_in_a_fill(sizes);
    const u64 earlier_nulls = totals().nulls;
    while (kept_entries + count <= end) {
      launch(take_kernel<true>, count, sizes, kept_entries, count, 1u);
      kept_entries += count;
      Totals now = totals();
      if (now.live_bytes > heap_bytes) break;
      if (now.nulls > earlier_nulls) return double(now.live_bytes) / heap_bytes;
    }
    cell.finish("overrun");
  }

  void leave_survivors(Sizes sizes, u32 keep_percent) {
    fill(sizes);
    launch(thin_kernel, kept_entries, kept_entries, keep_percent);
  }

  void take(Sizes sizes, u32 first, u32 count) { launch(take_kernel<false>, count, sizes, first, count, 1u); }

  // ---- launching and timing

  // Fewer threads than a block are launched as they are.
  template <class... Arguments>
  void launch(void (*kernel)(Ledger, Arguments...), u32 threads, Arguments... arguments) {
    const u32 width = std::clamp<u32>(threads, 1, kThreadsInBlock);
    kernel<<<std::max(1u, (threads + width - 1) / width), width, 0, cell.stream>>>(ledger, arguments...);
  }

  Totals totals() {
    cell.wait();
    Totals now;
    cell.check(cudaMemcpy(&now, ledger.totals, sizeof now, cudaMemcpyDeviceToHost));
    return now;
  }

  void end_round() {
    cell.wait();
    cell.allocator.end_round();
    cell.check(cudaDeviceSynchronize());
  }

  template <class Launches>
  double time(Launches launches) {
    return cell.time_unheld(launches);
  }

  // Times rounds that free all they allocate.
  template <class Launches>
  void time_and_empty(Launches launches) {
    warm_median([&](u32) {
      double us = time(launches);
      end_round();
      return us;
    });
  }

  // The upper median of the rounds after the first, or the first if it used up the budget.
  template <class Round>
  void warm_median(Round round) {
    double spent = row.figure_us = round(0);
    std::vector<double> warm;
    while (warm.size() < kMostWarmRounds && spent < kRoundBudgetUs) {
      warm.push_back(round(warm.size() + 1));
      spent += warm.back();
      std::sort(warm.begin(), warm.end());
      row.figure_us = warm[warm.size() / 2];
    }
  }
};

}  // namespace application
