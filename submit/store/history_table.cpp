#include "submit/store/history_table.h"

#include <algorithm>
#include <set>

#include "schema/text.h"

namespace allot::submit {
namespace {

// One commit drops at most this many entries more than twice those that it adds.
constexpr size_t kTrimBatch = 1'000;
constexpr int64_t kRowsScanned = 4'096;
constexpr size_t kPageBytes = size_t{4} << 20;

Status drop_clusters_closed_by(store::Database& database, int64_t position) {
  std::vector<int64_t> numbers;
  ALLOT_TRY(database.query_while("SELECT number FROM closed_clusters WHERE position <= ?", {position},
                                 [&](const store::Row& row) {
                                   numbers.push_back(row.integer(0));
                                   return true;
                                 }));
  if (numbers.empty()) return {};
  for (const int64_t number : numbers) {
    ALLOT_TRY(database.run("DELETE FROM clusters WHERE number = ?", {number}));
    ALLOT_TRY(
        database.run("DELETE FROM failures WHERE id >= ? AND id < ?", {row_id({number, 0}), row_id({number + 1, 0})}));
  }
  return database.run("DELETE FROM closed_clusters WHERE position <= ?", {position});
}

Status trim_history(store::Database& database, const Changes& changes) {
  if (changes.trim_history_to <= 0 && changes.trim_rows_to <= 0) return {};
  int64_t cut = 0;
  size_t room = kTrimBatch + 2 * changes.history.size();
  ALLOT_TRY(
      database.query_while("SELECT position, ordinal FROM history ORDER BY position", {}, [&](const store::Row& row) {
        if (row.integer(0) > changes.trim_history_to && row.integer(1) > changes.trim_rows_to) return false;
        cut = row.integer(0);
        return --room > 0;
      }));
  if (cut == 0) return {};
  ALLOT_TRY(database.run("DELETE FROM history WHERE position <= ?", {cut}));
  return drop_clusters_closed_by(database, cut);
}

// Gathers the newest rows that a query chooses, from one or more scans.
class PageBuilder {
 public:
  explicit PageBuilder(const HistoryQuery& query) : query_(query) {}

  Status scan(store::Database& database, std::string_view sql, store::Parameters parameters) {
    int64_t scanned = 0;
    return database.query_while(sql, parameters, [&](const store::Row& row) {
      const int64_t position = row.integer(0);
      if (position <= floor_) return false;
      if (query_.since && row.integer(4) < query_.since->time_since_epoch().count()) return false;
      if (++scanned > kRowsScanned) {
        floor_ = position;
        return false;
      }
      if (!chooses(row)) return true;
      bytes_ += row.bytes(6).size();
      rows_.emplace(position, row.bytes(6));
      while (std::ssize(rows_) > query_.rows || (bytes_ > kPageBytes && rows_.size() > 1)) {
        floor_ = std::max(floor_, rows_.begin()->first);
        bytes_ -= rows_.extract(rows_.begin()).mapped().size();
      }
      return true;
    });
  }

  Status finish(store::Database& database, HistoryPage& page) const {
    std::set<int64_t> numbers;
    for (auto at = rows_.rbegin(); at != rows_.rend() && at->first > floor_; ++at) {
      auto record = wire::decode<BlockRecord>(at->second);
      if (!record || record->procs.step < 1) return database.damaged("a row of the history");
      numbers.insert(record->cluster);
      page.rows.push_back(*std::move(record));
      page.positions.push_back(at->first);
    }
    if (floor_ > 0) page.next = floor_;
    for (const int64_t number : numbers) ALLOT_TRY(read_cluster(database, number, page.clusters, nullptr));
    return {};
  }

 private:
  bool chooses(const store::Row& row) const {
    if (query_.proc && (*query_.proc < row.integer(1) || *query_.proc > row.integer(2))) return false;
    return (query_.owners.empty() || contains(query_.owners, row.bytes(3))) &&
           (query_.earlier_attempts || row.integer(5) == 0);
  }

  const HistoryQuery& query_;
  std::map<int64_t, std::string> rows_;  // by position
  size_t bytes_ = 0;
  int64_t floor_ = 0;  // rows at and below it are left to the next page
};

}  // namespace

Status read_cluster(store::Database& database, int64_t number, std::vector<ClusterRecord>& clusters,
                    std::vector<FailedJobs>* failures) {
  ALLOT_ASSIGN(const auto bytes, database.query_bytes("SELECT record FROM clusters WHERE number = ?", {number}));
  if (!bytes) return {};
  auto record = wire::decode<ClusterRecord>(*bytes);
  if (!record || record->procs.empty()) return database.damaged(fmt::format("cluster {}", number));
  clusters.push_back(*std::move(record));
  if (failures == nullptr) return {};
  return database.query("SELECT record FROM failures WHERE id >= ? AND id < ?",
                        {row_id({number, 0}), row_id({number + 1, 0})}, [&](const store::Row& row) -> Status {
                          const auto failed = wire::decode<FailedJobs>(row.bytes(0));
                          if (!failed) return database.damaged(fmt::format("a failure in cluster {}", number));
                          failures->push_back(*failed);
                          return {};
                        });
}

Status take_from_history(store::Database& database, const RevivedJobs& revived) {
  ALLOT_TRY(database.run("UPDATE history SET earlier_attempt = 1 WHERE position = ?", {revived.position}));
  ALLOT_TRY(database.run("DELETE FROM failures WHERE id = ?", {row_id(revived.last)}));
  return database.run("DELETE FROM closed_clusters WHERE number = ?", {revived.last.cluster});
}

Status write_history(store::Database& database, const Changes& changes) {
  for (const HistoryEntry& entry : changes.history) {
    ALLOT_TRY(
        database.run("INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     {entry.position, entry.row, entry.last.cluster, entry.first_proc, entry.last.proc, entry.owner,
                      entry.recorded.time_since_epoch().count(), entry.earlier_attempt, store::Blob{entry.record}}));
  }
  for (const ClosedCluster& closed : changes.closed) {
    ALLOT_TRY(database.run("INSERT INTO closed_clusters VALUES (?, ?)", {closed.position, closed.cluster}));
  }
  return trim_history(database, changes);
}

Status read_history(store::Database& database, const HistoryQuery& query, HistoryPage& page) {
  if (query.rows == 0) {
    for (const int64_t number : query.clusters)
      ALLOT_TRY(read_cluster(database, number, page.clusters, &page.failures));
    return {};
  }
  const std::string select =
      "SELECT position, first_proc, last_proc, owner, recorded, earlier_attempt, record FROM history ";
  PageBuilder builder(query);
  if (query.clusters.empty()) {
    ALLOT_TRY(builder.scan(database, select + "WHERE position <= ? ORDER BY position DESC", {query.up_to}));
  }
  const std::string by_cluster = select + "WHERE cluster = ? AND position <= ? ORDER BY position DESC";
  // Later clusters tend to have the newer rows, which then cut the other scans short.
  for (auto number = query.clusters.rbegin(); number != query.clusters.rend(); ++number) {
    ALLOT_TRY(builder.scan(database, by_cluster, {*number, query.up_to}));
  }
  return builder.finish(database, page);
}

}  // namespace allot::submit
