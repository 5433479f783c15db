#include "negotiator/store/limit_tables.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "negotiator/core/history/limit_sums.h"
#include "negotiator/core/stored_row.h"

namespace allot::negotiator {
namespace {

using history::RecordTime;

// A restarted negotiator hears within this time how the jobs ended while it was away. Until then their time is not
// summed, unless the changes have grown to many times their size.
constexpr Seconds kTimeToResynchronise{60};
constexpr int64_t kLongestPostponement = 16;

template <class Message>
Result<Message> decode_limit_row(const store::Database& database, std::string_view bytes) {
  if (auto message = wire::decode<Message>(bytes)) return *std::move(message);
  return database.damaged(fmt::format("a {} in its record of limits cannot be read", Message::kMessageName));
}

template <class Message>
Result<Message> read_single_row(store::Database& database, Table table) {
  ALLOT_ASSIGN(const auto bytes, database.query_bytes("SELECT value FROM rows WHERE kind = ?", {table}));
  return decode_limit_row<Message>(database, bytes.value_or(""));
}

void add_batch(StoredLimits& limits, LimitChangeBatch batch) {
  for (LimitChanges& one : batch.limits) {
    StoredLimitPast& limit = limits[one.id];
    limit.levels.id = std::move(one.id);
    std::ranges::move(one.changes, std::back_inserter(limit.changes));
  }
}

// Reads the entries that overlap the time, and puts back what `edit` makes of them.
template <class Edit>
Status edit_entries(store::Database& database, const StoredLimitPast& limit, RecordTime from, RecordTime until,
                    const Edit& edit) {
  ALLOT_ASSIGN(std::vector<LimitEntry> entries, read_limit_entries(database, limit, from, until));
  const int64_t row = limit.row.value_or(0);
  if (!entries.empty()) {
    ALLOT_TRY(database.run("DELETE FROM limit_entries WHERE series = ? AND until BETWEEN ? AND ?",
                           {row, entries.front().until.count(), entries.back().until.count()}));
  }
  edit(entries);
  for (const LimitEntry& entry : entries) {
    ALLOT_TRY(database.run("INSERT INTO limit_entries VALUES (?, ?, ?)",
                           {row, entry.until.count(), store::Blob{wire::encode(entry)}}));
  }
  return {};
}

// Leaves the limit the changes that come later.
Status sum_until(store::Database& database, const history::RecordClock& clock, StoredLimitPast& limit, RecordTime cut) {
  RecordTime from = limit.levels.time - Millis{1};
  for (const LimitChange& change : limit.changes) from = std::min(from, change.time);
  const history::Boundaries minutes = history::boundaries_of(clock, std::chrono::minutes{1});
  ALLOT_TRY(edit_entries(database, limit, from, history::kNotYet, [&](std::vector<LimitEntry>& entries) {
    history::sum_changes(limit.levels, limit.changes, cut, minutes, entries);
    history::merge_entries(entries, minutes);
  }));
  std::erase_if(limit.changes, [&](const LimitChange& change) { return change.time <= cut; });
  return {};
}

Status merge_aged(store::Database& database, const history::RecordClock& clock, StoredLimitPast& limit,
                  RecordTime& merged_until, Millis age, Millis grain) {
  if (clock.now() < age) return {};
  const RecordTime until = std::min(limit.levels.time, clock.boundary_up_to(clock.now() - age, grain));
  if (until <= merged_until) return {};
  const RecordTime from = clock.boundary_up_to(std::exchange(merged_until, until), grain);
  return edit_entries(database, limit, from, until, [&](std::vector<LimitEntry>& entries) {
    history::merge_entries(entries, history::boundaries_of(clock, grain));
  });
}

RecordTime middle_time(const StoredLimits& limits) {
  std::vector<RecordTime> times;
  for (const auto& [id, limit] : limits) {
    for (const LimitChange& change : limit.changes) times.push_back(change.time);
  }
  if (times.empty()) return {};
  const auto middle = times.begin() + std::ssize(times) / 2;
  std::nth_element(times.begin(), middle, times.end());
  return *middle;
}

Status sum_older_half(store::Database& database, const history::RecordClock& clock) {
  ALLOT_ASSIGN(StoredLimits limits, read_limits(database));
  ALLOT_ASSIGN(const auto highest_row, database.query_integer("SELECT max(id) FROM limit_series"));
  int64_t last_row = highest_row.value_or(0);
  const RecordTime cut = middle_time(limits);
  LimitChangeBatch later;
  for (auto& [id, limit] : limits) {
    const LimitLevels before = limit.levels;
    const bool has_older = std::ranges::any_of(limit.changes, [&](const auto& change) { return change.time <= cut; });
    if (has_older && !limit.row) limit.row = ++last_row;
    if (has_older) ALLOT_TRY(sum_until(database, clock, limit, cut));
    if (!limit.changes.empty()) later.limits.push_back({id, std::move(limit.changes)});
    if (!limit.row) continue;
    ALLOT_TRY(merge_aged(database, clock, limit, limit.levels.hours_until, kKeptByTheMinute, std::chrono::hours{1}));
    ALLOT_TRY(merge_aged(database, clock, limit, limit.levels.days_until, kKeptByTheHour, std::chrono::days{1}));
    if (limit.levels == before) continue;
    ALLOT_TRY(database.run("REPLACE INTO limit_series VALUES (?, ?)",
                           {limit.row.value_or(0), store::Blob{wire::encode(limit.levels)}}));
  }
  ALLOT_TRY(database.run("DELETE FROM limit_changes"));
  return append_limit_changes(database, wire::encode(later));
}

Result<int64_t> bytes_of_changes(store::Database& database) {
  ALLOT_ASSIGN(const auto bytes, database.query_integer("SELECT max(bytes_so_far) FROM limit_changes"));
  return bytes.value_or(0);
}

}  // namespace

Status append_limit_changes(store::Database& database, std::string_view batch) {
  if (batch.empty()) return {};
  ALLOT_ASSIGN(const int64_t before, bytes_of_changes(database));
  return database.run("INSERT INTO limit_changes VALUES (?, ?)", {before + std::ssize(batch), store::Blob{batch}});
}

Status sum_limit_changes(store::Database& database, int64_t most_bytes) {
  ALLOT_ASSIGN(const int64_t bytes, bytes_of_changes(database));
  if (bytes <= most_bytes) return {};
  ALLOT_ASSIGN(const RecordMark mark, read_single_row<RecordMark>(database, Table::record_mark));
  if (mark.time < mark.resumed + kTimeToResynchronise && bytes <= most_bytes * kLongestPostponement) return {};
  ALLOT_ASSIGN(const StoredRecordClock clock, read_single_row<StoredRecordClock>(database, Table::record_clock));
  if (clock.segments.empty()) return database.damaged("its record of limits has no beginning");
  return database.transaction([&] { return sum_older_half(database, {clock, mark.time}); });
}

Result<std::vector<LimitLevels>> load_limit_levels(store::Database& database) {
  ALLOT_ASSIGN(StoredLimits limits, read_limits(database));
  const history::Boundaries none{[](RecordTime) { return history::kNotYet; }, [](RecordTime) { return RecordTime{}; }};
  std::vector<LimitLevels> levels;
  for (auto& [id, limit] : limits) {
    RecordTime last{};
    for (const LimitChange& change : limit.changes) last = std::max(last, change.time);
    std::vector<LimitEntry> unused;
    history::sum_changes(limit.levels, std::move(limit.changes), last, none, unused);
    levels.push_back(std::move(limit.levels));
  }
  return levels;
}

Result<StoredLimits> read_limits(store::Database& database, const std::vector<LimitChangeBatch>& unwritten) {
  StoredLimits limits;
  ALLOT_TRY(database.query("SELECT id, levels FROM limit_series", {}, [&](const store::Row& row) -> Status {
    ALLOT_ASSIGN(LimitLevels levels, decode_limit_row<LimitLevels>(database, row.bytes(1)));
    StoredLimitPast& limit = limits[levels.id];
    limit = {row.integer(0), std::move(levels)};
    return {};
  }));
  ALLOT_TRY(
      database.query("SELECT batch FROM limit_changes ORDER BY bytes_so_far", {}, [&](const store::Row& row) -> Status {
        ALLOT_ASSIGN(LimitChangeBatch batch, decode_limit_row<LimitChangeBatch>(database, row.bytes(0)));
        add_batch(limits, std::move(batch));
        return {};
      }));
  ALLOT_ASSIGN(const RecordMark mark, read_single_row<RecordMark>(database, Table::record_mark));
  for (const LimitChangeBatch& batch : unwritten) {
    if (batch.serial > mark.serial) add_batch(limits, batch);
  }
  return limits;
}

Result<std::vector<LimitEntry>> read_limit_entries(store::Database& database, const StoredLimitPast& limit,
                                                   RecordTime from, RecordTime until) {
  std::vector<LimitEntry> entries;
  if (!limit.row) return entries;
  Status decoded;
  ALLOT_TRY(database.query_while("SELECT entry FROM limit_entries WHERE series = ? AND until > ? ORDER BY until",
                                 {*limit.row, from.count()}, [&](const store::Row& row) {
                                   Result<LimitEntry> entry = decode_limit_row<LimitEntry>(database, row.bytes(0));
                                   if (!entry) decoded = entry.error();
                                   if (!entry || entry->from >= until) return false;
                                   entries.push_back(*std::move(entry));
                                   return true;
                                 }));
  if (!decoded) return decoded.error();
  return entries;
}

}  // namespace allot::negotiator
