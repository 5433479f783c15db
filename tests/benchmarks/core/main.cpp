// Times the scheduler alone, with no daemon, and prints rows of a Markdown table.
#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>

#include <fmt/format.h>

#include "tests/benchmarks/core/trial.h"

namespace allot::benchmark {
namespace {

constexpr int64_t kEnds = 50'000;

void print_row(std::string_view name, double measured, std::string_view against, double base, double target) {
  const double ratio = measured / base;
  const auto in_words = [](double times) {
    return times < 0.1 ? fmt::format("1/{:.0f}", 1 / times) : fmt::format("{:.3g}", times);
  };
  fmt::print("| {} | {:.1f} µs | {:.1f} µs, {} | {} | {} | {} |\n", name, measured, base, against, in_words(ratio),
             in_words(target), ratio <= target ? "met" : "MISSED");
  std::fflush(stdout);
}

void print_sizes(std::string_view order, const Figures& large, const Figures& small) {
  const auto name = [&](std::string_view what) { return fmt::format("{}, {}", what, order); };
  print_row(name("end to next grant, median"), large.median, "small pool", small.median, 2);
  print_row(name("end to next grant, 99th percentile"), large.percentile_99, "small pool", small.percentile_99, 2);
  fmt::print("| {} | {:.0f} µs | {:.0f} µs, small pool | | | |\n", name("end to next grant, slowest"), large.slowest,
             small.slowest);
  print_row(name("filling the pool, each grant"), large.each_grant_filling, "small pool", small.each_grant_filling, 2);
  const double rate = 1e6 / large.each_grant_filling;
  fmt::print("| {} | {:.0f} | | | 200000 | {} |\n", name("filling the pool, grants a second"), rate,
             rate >= 200'000 ? "met" : "MISSED");
}

void compare_sizes() {
  const Figures large = run_trial({}, kEnds, true);
  print_sizes("least use", large, run_trial(Scale{}.tenth(), kEnds, false));
  print_row("end to next grant, median", large.median, "naive cycle", large.naive_cycle, 0.001);
  print_row("end to next grant, 99th percentile", large.percentile_99, "naive cycle", large.naive_cycle, 0.001);
}

void compare_sizes_under_fair_tree() {
  const Scale scale{.fair_tree = true};
  print_sizes("Fair Tree", run_trial(scale, kEnds, false), run_trial(scale.tenth(), kEnds, false));
}

void compare_with_a_million_slots() {
  const Figures large = run_trial({}, kEnds, false);
  const Figures huge = run_trial(
      {.machines = 30'000, .groups = 200'000, .users = 50'000, .accounts = 5000, .limits = 10'000}, kEnds, false);
  print_row("a million slots, end to next grant, median", huge.median, "large pool", large.median, 2);
  print_row("a million slots, end to next grant, 99th percentile", huge.percentile_99, "large pool",
            large.percentile_99, 2);
  print_row("a million slots, each grant of a fill", huge.each_grant_filling, "large pool", large.each_grant_filling,
            2);
}

void compare_hard_queues() {
  const double ordinary = run_trial({}, kEnds, false).each_end;
  print_row("every job waits on one licence, each end", run_trial({.queue = Queue::one_licence}, kEnds, false).each_end,
            "ordinary queue", ordinary, 5);
  const Scale differing{.groups = 100'000, .jobs_in_group = 1, .queue = Queue::all_differ_in_memory};
  print_row("100,000 jobs that differ in memory, each end", run_trial(differing, kEnds, false).each_end,
            "ordinary queue", ordinary, 5);
}

void compare_accounts() {
  const Figures with = run_trial({.users = 10'000, .accounts = 1034}, kEnds, false);
  const Figures without = run_trial({.users = 10'000, .accounts = 0}, kEnds, false);
  print_row("10,000 users in 1,000 accounts, each grant of a fill", with.each_grant_filling, "no accounts",
            without.each_grant_filling, 3);
  print_row("10,000 users in 1,000 accounts, end to next grant", with.median, "no accounts", without.median, 3);
}

struct Case {
  std::string_view name;
  void (*run)();
};

constexpr std::array kCases{Case{"sizes", compare_sizes}, Case{"fair-tree", compare_sizes_under_fair_tree},
                            Case{"queues", compare_hard_queues}, Case{"accounts", compare_accounts},
                            Case{"million", compare_with_a_million_slots}};

}  // namespace
}  // namespace allot::benchmark

int main(int argc, char** argv) {
  using allot::benchmark::kCases;
  const std::vector<std::string_view> names(argv + 1, argv + argc);
  for (const std::string_view name : names) {
    if (std::any_of(kCases.begin(), kCases.end(), [&](const auto& known) { return known.name == name; })) continue;
    fmt::print(stderr, "usage: bench-core [sizes] [fair-tree] [queues] [accounts] [million]\n");
    return 2;
  }
  fmt::print("| Benchmark | Measured | Against | Ratio | Target | |\n|---|---|---|---|---|---|\n");
  for (const auto& known : kCases) {
    if (names.empty() || std::count(names.begin(), names.end(), known.name) > 0) known.run();
  }
}
