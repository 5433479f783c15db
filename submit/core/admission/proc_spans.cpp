#include "submit/core/admission/proc_spans.h"

#include <algorithm>

#include "schema/jobs/job_id.h"
#include "submit/core/base/proc_ranges.h"

namespace allot::submit {

Error too_many_blocks() {
  return fail("one submission may have at most {} jobs that differ from one another", kMostBlocks);
}

Result<std::vector<Span>> ordered_spans(const std::vector<JobBlock>& blocks) {
  std::vector<Span> spans;
  for (size_t i = 0; i < blocks.size(); ++i) {
    ProcRange procs = blocks[i].procs;
    if (procs.count == 0) continue;
    if (procs.count == 1) procs.step = 1;
    const auto is_sane = [](int64_t number, int64_t least) { return number >= least && number <= kProcLimit; };
    if (!is_sane(procs.first, 0) || !is_sane(procs.count, 1) || !is_sane(procs.step, 1) ||
        last_proc(procs) >= kProcLimit) {
      return fail("procs and array indexes must be from 0 to {}", kProcLimit - 1);
    }
    spans.push_back({procs, i});
  }
  const auto by_first = [](const Span& a, const Span& b) { return a.procs.first < b.procs.first; };
  const auto interleave = [](const Span& a, const Span& b) { return last_proc(a.procs) >= b.procs.first; };
  if (std::ssize(spans) > kMostBlocks) return too_many_blocks();
  if (!std::is_sorted(spans.begin(), spans.end(), by_first)) std::sort(spans.begin(), spans.end(), by_first);
  if (std::adjacent_find(spans.begin(), spans.end(), interleave) == spans.end()) return spans;

  std::vector<Span> singles;
  for (const Span& span : spans) {
    if (std::ssize(singles) + span.procs.count > kMostBlocks) return too_many_blocks();
    for (int64_t i = 0; i < span.procs.count; ++i) {
      singles.push_back({one_proc(span.procs.first + i * span.procs.step), span.block});
    }
  }
  std::sort(singles.begin(), singles.end(), by_first);
  spans.clear();
  for (const Span& single : singles) {
    const bool alike = !spans.empty() && blocks[spans.back().block].ad == blocks[single.block].ad;
    const int64_t gap = spans.empty() ? 1 : single.procs.first - last_proc(spans.back().procs);
    if (gap == 0 && !alike) return fail("proc {} is given twice", single.procs.first);
    if (alike && gap == 1) ++spans.back().procs.count;
    if (!alike || gap > 1) spans.push_back(single);
  }
  return spans;
}

}  // namespace allot::submit
