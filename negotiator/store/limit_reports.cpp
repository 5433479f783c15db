#include "negotiator/store/limit_reports.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "negotiator/core/history/limit_catalogue.h"
#include "negotiator/core/history/limit_sums.h"
#include "negotiator/store/limit_tables.h"
#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::negotiator {
namespace {

// Of all the limits in one answer.
constexpr int64_t kMostSteps = 500'000;
// Far enough to mean for ever, and near enough for sums of times to hold.
constexpr std::chrono::years kFarthestTime{100'000};

// A part of the period that lies in one step, and in which the clock was not stepped.
struct PeriodSlice {
  history::RecordTime from{};
  history::RecordTime until{};
  WallTime step{};
};

Result<std::vector<PeriodSlice>> slices_of(const std::vector<history::ClockSpan>& spans, const GetLimitHistory& query,
                                           size_t limits) {
  std::vector<PeriodSlice> slices;
  for (const history::ClockSpan& span : spans) {
    if (!query.step) slices.push_back({span.from, span.until});
    for (history::RecordTime from = span.from; query.step && from < span.until; from = slices.back().until) {
      const WallTime wall = span.wall + (from - span.from);
      const Millis into_step = (wall - query.step_origin) % *query.step;
      slices.push_back({from, std::min(span.until, from + *query.step - into_step), wall - into_step});
      if (slices.size() * std::max<size_t>(limits, 1) > kMostSteps)
        return fail("the answer would have over {} steps; ask for fewer limits or a shorter time", kMostSteps);
    }
  }
  return slices;
}

history::Boundaries edges_of(const std::vector<PeriodSlice>& slices) {
  auto edges = std::make_shared<std::set<history::RecordTime>>(std::set{history::RecordTime{}, history::kNotYet});
  for (const PeriodSlice& slice : slices) edges->insert({slice.from, slice.until});
  return {[edges](history::RecordTime time) { return *edges->upper_bound(time); },
          [edges](history::RecordTime time) { return *std::prev(edges->upper_bound(time)); }};
}

void add_part_of_entry(LimitSums& sums, const LimitEntry& entry, Millis part, bool with_parties) {
  const Millis length = entry.until - entry.from;
  history::add_sums(sums, entry.sums, history::in_seconds(part) / history::in_seconds(length), with_parties);
  sums.seconds += history::in_seconds(part);
  if (part < length && !entry.steady) sums.grain = std::max(sums.grain, length);
}

void add_entries(LimitPast& past, const std::vector<LimitEntry>& entries, const std::vector<PeriodSlice>& slices,
                 const GetLimitHistory& query) {
  std::map<WallTime, LimitSums> steps;
  for (const LimitEntry& entry : entries) {
    Millis within{};
    for (auto slice = std::ranges::upper_bound(slices, entry.from, {}, &PeriodSlice::until);
         slice != slices.end() && slice->from < entry.until; ++slice) {
      const Millis part = std::min(slice->until, entry.until) - std::max(slice->from, entry.from);
      within += part;
      if (query.step) add_part_of_entry(steps[slice->step], entry, part, false);
    }
    if (within > Millis{}) add_part_of_entry(past.total, entry, within, query.with_parties);
  }
  for (auto& [from, sums] : steps) past.steps.push_back({from, std::move(sums)});
}

// A token may also be named as Slurm's TRES.
bool has_name(const LimitId& id, std::string_view name) {
  return iequals(id.limit, name) || (id.token && iequals(id.resource, name));
}

Status keep_chosen(StoredLimits& limits, const GetLimitHistory& query) {
  if (query.series.empty())
    std::erase_if(limits, [](const auto& entry) { return entry.first.limit == history::kPoolTotals; });
  for (const std::string& name : query.names) {
    if (std::ranges::any_of(limits, [&](const auto& entry) { return has_name(entry.first, name); })) continue;
    std::vector<std::string> known;
    for (const auto& [id, limit] : limits)
      known.push_back(id.token && istarts_with(name, kTokenPrefix) ? id.resource : id.limit);
    return fail("the record has no limit named {}{}", printable(name), printable(suggestion(name, known)));
  }
  if (query.names.empty() && query.series.empty()) return {};
  const std::set<std::string> series(query.series.begin(), query.series.end());
  std::erase_if(limits, [&](const auto& entry) {
    const LimitId& id = entry.first;
    return !series.contains(fmt::format("{}|{}|{}", id.limit, id.key, id.resource)) &&
           std::ranges::none_of(query.names, [&](const std::string& name) { return has_name(id, name); });
  });
  return {};
}

Status fill_history(store::Database& database, const GetLimitHistory& query, const history::UnwrittenHistory& unwritten,
                    LimitHistory& answer) {
  const std::vector<history::ClockSpan> spans =
      unwritten.clock.spans(query.from, query.until.value_or(WallTime::max()));
  answer.from = answer.until = spans.empty() ? query.from : spans.front().wall;
  for (const history::ClockSpan& span : spans) {
    answer.from = std::min(answer.from, span.wall);
    answer.until = std::max(answer.until, span.wall + (span.until - span.from));
  }
  ALLOT_ASSIGN(StoredLimits limits, read_limits(database, unwritten.batches));
  ALLOT_TRY(keep_chosen(limits, query));
  ALLOT_ASSIGN(const std::vector<PeriodSlice> slices, slices_of(spans, query, limits.size()));
  const history::Boundaries edges = edges_of(slices);
  for (auto& [id, limit] : limits) {
    std::vector<LimitEntry> entries;
    if (!slices.empty()) {
      ALLOT_ASSIGN(entries, read_limit_entries(database, limit, slices.front().from, slices.back().until));
    }
    history::sum_changes(limit.levels, std::move(limit.changes), unwritten.clock.now(), edges, entries);
    LimitPast& past =
        answer.limits.emplace_back(LimitPast{.id = id, .present = history::sums_of_a_second(limit.levels)});
    add_entries(past, entries, slices, query);
  }
  std::stable_partition(answer.limits.begin(), answer.limits.end(), [](const auto& past) { return past.id.token; });
  return {};
}

}  // namespace

Result<LimitHistory> read_limit_history(store::Database& database, const GetLimitHistory& query,
                                        const history::UnwrittenHistory& unwritten) {
  const auto is_near = [](Millis length) { return length > -kFarthestTime && length < kFarthestTime; };
  if (query.step && (*query.step <= Millis{} || !is_near(*query.step) || query.step_origin > query.from ||
                     !is_near(query.step_origin.time_since_epoch())))
    return fail("the {} request is malformed", GetLimitHistory::kMessageName);
  const StoredRecordClock& clock = unwritten.clock.stored();
  LimitHistory answer{clock.segments.front().wall, clock.pool_is_older};
  ALLOT_TRY(database.transaction([&] { return fill_history(database, query, unwritten, answer); }));
  return answer;
}

}  // namespace allot::negotiator
