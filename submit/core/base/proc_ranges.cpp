#include "submit/core/base/proc_ranges.h"

#include <algorithm>

namespace allot::submit {

ProcRange clip(const ProcRange& range, int64_t lowest, int64_t highest) {
  if (highest < range.first) return {range.first, 0, 1};
  const int64_t begin = lowest > range.first ? (lowest - range.first + range.step - 1) / range.step : 0;
  const int64_t end = std::min(range.count, (highest - range.first) / range.step + 1);
  const int64_t count = std::max<int64_t>(end - begin, 0);
  return {range.first + begin * range.step, count, count > 1 ? range.step : 1};
}

ProcRange first_common_run(const ProcRange& range, const ProcRange& other) {
  const ProcRange overlap = clip(range, other.first, last_proc(other));
  // Their remainders repeat, so a common proc comes within one period or never.
  for (int64_t i = 0; i < std::min(overlap.count, other.step); ++i) {
    const int64_t proc = overlap.first + i * overlap.step;
    if (contains(other, proc)) return overlap.step % other.step == 0 ? overlap : one_proc(proc);
  }
  return {range.first, 0, 1};
}

void append_procs(std::vector<ProcRange>& ranges, const ProcRange& procs) {
  if (!ranges.empty()) {
    ProcRange& last = ranges.back();
    const int64_t gap = procs.first - last_proc(last);
    if ((last.count == 1 || last.step == gap) && (procs.count == 1 || procs.step == gap)) {
      last = {last.first, last.count + procs.count, gap};
      return;
    }
  }
  ranges.push_back(procs);
}

bool has_proc(const std::vector<ProcRange>& ranges, int64_t proc) {
  const auto found = std::partition_point(ranges.begin(), ranges.end(),
                                          [&](const ProcRange& range) { return last_proc(range) < proc; });
  return found != ranges.end() && contains(*found, proc);
}

}  // namespace allot::submit
