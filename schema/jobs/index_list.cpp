#include "schema/jobs/index_list.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"

namespace allot {
namespace {

constexpr int64_t kLongestWrittenOut = 32;

bool starts_earlier(const ProcRange& a, const ProcRange& b) {
  return a.first < b.first;
}

Result<ProcRange> parse_index_range(std::string_view item) {
  const std::vector<std::string_view> stepped = split_exact(item, ':');
  const std::vector<std::string_view> ends = split_exact(stepped[0], '-');
  const auto first = parse_integer(ends.front());
  const auto last = parse_integer(ends.back());
  const auto step = stepped.size() > 1 ? parse_integer(stepped[1]) : 1;
  if (!first || !last || !step || *step < 1 || ends.size() > 2 || stepped.size() > ends.size())
    return fail("'{}' is not an index or a range, such as 4, 0-9 or 1-9:2", item);
  if (*last < *first) return fail("the range '{}' ends before it begins", item);
  if (*last >= kProcLimit) return fail("'{}' is too large: indexes are below {}", item, kProcLimit);
  const int64_t count = (*last - *first) / *step + 1;
  return ProcRange{*first, count, count > 1 ? *step : 1};
}

void append_joining(std::vector<ProcRange>& ranges, const ProcRange& next) {
  const auto dense = [](const ProcRange& range) { return range.count == 1 || range.step == 1; };
  if (ranges.empty() || !dense(ranges.back()) || !dense(next) || last_proc(ranges.back()) + 1 != next.first) {
    ranges.push_back(next);
    return;
  }
  ranges.back().count += next.count;
  ranges.back().step = 1;
}

std::vector<ProcRange> rising_ranges(std::vector<ProcRange> ranges) {
  std::sort(ranges.begin(), ranges.end(), starts_earlier);
  const auto overlaps = [](const ProcRange& a, const ProcRange& b) { return last_proc(a) >= b.first; };
  std::vector<ProcRange> rising;
  if (std::adjacent_find(ranges.begin(), ranges.end(), overlaps) == ranges.end()) {
    for (const ProcRange& range : ranges) append_joining(rising, range);
    return rising;
  }
  std::vector<bool> taken;
  for (const ProcRange& range : ranges) {
    taken.resize(std::max<size_t>(taken.size(), last_proc(range) + 1));
    for (int64_t i = 0; i < range.count; ++i) taken[range.first + i * range.step] = true;
  }
  for (size_t index = 0; index < taken.size(); ++index) {
    if (taken[index]) append_joining(rising, {static_cast<int64_t>(index), 1, 1});
  }
  return rising;
}

}  // namespace

Result<std::vector<ProcRange>> parse_indexes(std::string_view text) {
  std::vector<ProcRange> ranges;
  for (const std::string& item : split_list(text, ",")) {
    ALLOT_ASSIGN(const ProcRange range, parse_index_range(item));
    ranges.push_back(range);
  }
  if (ranges.empty()) return fail("there is no index: write a list such as 0-9 or 1,4,7");
  return rising_ranges(std::move(ranges));
}

std::string format_indexes(std::vector<ProcRange> ranges) {
  std::vector<std::string> items;
  for (const ProcRange& range : rising_ranges(std::move(ranges))) {
    if (range.count > 1 && range.step == 1) {
      items.push_back(fmt::format("{}-{}", range.first, last_proc(range)));
    } else if (range.count > kLongestWrittenOut) {
      items.push_back(fmt::format("{}-{}:{}", range.first, last_proc(range), range.step));
    } else {
      for (int64_t i = 0; i < range.count; ++i) items.push_back(std::to_string(range.first + i * range.step));
    }
  }
  return join(items);
}

int64_t count_indexes(const std::vector<ProcRange>& ranges) {
  int64_t count = 0;
  for (const ProcRange& range : ranges) count += range.count;
  return count;
}

}  // namespace allot
