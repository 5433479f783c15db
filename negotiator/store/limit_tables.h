// The past of limits in SQLite: the latest changes as they happened, and entries that sum the earlier ones.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "negotiator/core/history/record_clock.h"
#include "schema/store/database.h"

namespace allot::negotiator {

// Entries are a minute long at first, then an hour, and at last a day. One in which nothing changed may be longer.
inline constexpr Seconds kKeptByTheMinute = std::chrono::days{2};
inline constexpr Seconds kKeptByTheHour = std::chrono::days{400};
inline constexpr int64_t kMostBytesOfChanges = 1 << 20;

// `batch` is an encoded LimitChangeBatch.
Status append_limit_changes(store::Database& database, std::string_view batch);
// Once the changes take more than `most_bytes`, sums the older half into entries, and merges the entries that have
// aged.
Status sum_limit_changes(store::Database& database, int64_t most_bytes = kMostBytesOfChanges);
// Each limit after all of its changes.
Result<std::vector<LimitLevels>> load_limit_levels(store::Database& database);

struct StoredLimitPast {
  std::optional<int64_t> row;  // absent until it has entries
  LimitLevels levels;
  std::vector<LimitChange> changes;
};
using StoredLimits = std::map<LimitId, StoredLimitPast>;

// Every limit, with the changes that are not summed yet, and then those of the `unwritten` batches that the database
// lacks. These two must share a transaction.
Result<StoredLimits> read_limits(store::Database& database, const std::vector<LimitChangeBatch>& unwritten = {});
// Those that overlap the time, in order.
Result<std::vector<LimitEntry>> read_limit_entries(store::Database& database, const StoredLimitPast& limit,
                                                   history::RecordTime from, history::RecordTime until);

}  // namespace allot::negotiator
