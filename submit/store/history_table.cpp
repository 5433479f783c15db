#include "submit/store/history_table.h"

#include <algorithm>
#include <set>

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"

namespace allot::submit {
namespace {

// One commit drops at most this many entries more than twice those that it adds.
constexpr size_t kTrimBatch = 1'000;
constexpr int64_t kRowsScanned = 4'096;
constexpr size_t kPageBytes = size_t{4} << 20;

// A job may yet be given a dependency on a cluster that is dropped, so which of its jobs failed is kept for longer.
Status thin_failures(store::Database& database, int64_t number) {
  constexpr int64_t kIdsRemembered = 1'000'000;
  constexpr int64_t kIdsBetweenSweeps = 1'000;
  constexpr int64_t kMostRanges = 16;
  const int64_t first = row_id({number, 0});
  const int64_t end = row_id({number + 1, 0});
  if (number > kIdsRemembered && number % kIdsBetweenSweeps == 0) {
    ALLOT_TRY(
        database.run("DELETE FROM failures WHERE id < ? AND NOT EXISTS (SELECT 1 FROM clusters WHERE number = id / ?)",
                     {row_id({number - kIdsRemembered, 0}), end - first}));
  }
  ALLOT_ASSIGN(const auto ranges,
               database.query_integer("SELECT count(*) FROM failures WHERE id >= ? AND id < ?", {first, end}));
  if (ranges <= kMostRanges) return {};
  ALLOT_TRY(database.run("DELETE FROM failures WHERE id >= ? AND id < ?", {first, end}));
  const std::string all = wire::encode(FailedJobs{number, {0, kProcLimit, 1}});
  return database.run("INSERT INTO failures VALUES (?, ?)", {row_id({number, kProcLimit - 1}), store::Blob{all}});
}

Status drop_cluster_closed_at(store::Database& database, int64_t position) {
  ALLOT_ASSIGN(const auto number,
               database.query_integer("SELECT number FROM closed_clusters WHERE position = ?", {position}));
  // Some of its jobs have been requeued since.
  if (!number) return {};
  ALLOT_TRY(database.run("DELETE FROM clusters WHERE number = ?", {*number}));
  ALLOT_TRY(database.run("DELETE FROM task_ids WHERE cluster = ?", {*number}));
  ALLOT_TRY(thin_failures(database, *number));
  return database.run("DELETE FROM closed_clusters WHERE position = ?", {position});
}

// What a commit adds is spared, and does not yet count toward the size, so that whoever waits for a job can still read
// how it ended.
Status trim_history(store::Database& database, HistoryIndex& index, const Changes& changes) {
  const int64_t end_before = index.end();
  const int64_t bytes_before = index.bytes();
  ALLOT_TRY(update_history_index(database, index));
  if (!changes.history_limits) return {};
  const int64_t added = index.bytes() - bytes_before;
  const HistoryLimits limits{changes.history_limits->rows,
                             std::min(changes.history_limits->bytes, INT64_MAX - added) + added};
  const size_t most = kTrimBatch + 2 * (changes.history.size() + changes.closed.size());
  for (const HistoryIndex::Entry& entry : index.trim(limits, end_before, most)) {
    ALLOT_TRY(entry.is_row ? database.run("DELETE FROM history WHERE position = ?", {entry.position})
                           : drop_cluster_closed_at(database, entry.position));
  }
  return {};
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
    if (floor_ > 0) page.next = floor_;
    size_t cluster_bytes = 0;  // they hold the scripts
    for (auto at = rows_.rbegin(); at != rows_.rend() && at->first > floor_; ++at) {
      if (cluster_bytes > kPageBytes) {
        page.next = at->first;
        break;
      }
      auto record = wire::decode<BlockRecord>(at->second);
      if (!record || record->procs.step < 1) return database.damaged("a row of the history");
      const size_t known = page.clusters.size();
      if (numbers.insert(record->cluster).second)
        ALLOT_TRY(read_cluster(database, record->cluster, page.clusters, nullptr));
      if (page.clusters.size() > known) {
        for (const auto& [name, expression] : page.clusters.back().ad) cluster_bytes += name.size() + expression.size();
      }
      page.rows.push_back(*std::move(record));
      page.positions.push_back(at->first);
    }
    std::ranges::sort(page.clusters, {}, &ClusterRecord::number);
    return {};
  }

 private:
  bool chooses(const store::Row& row) const {
    if (query_.since && row.integer(4) < query_.since->time_since_epoch().count()) return false;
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
  if (bytes) {
    auto record = wire::decode<ClusterRecord>(*bytes);
    if (!record || record->procs.empty()) return database.damaged(fmt::format("cluster {}", number));
    clusters.push_back(*std::move(record));
  }
  if (failures == nullptr) return {};
  return database.query("SELECT record FROM failures WHERE id >= ? AND id < ?",
                        {row_id({number, 0}), row_id({number + 1, 0})}, [&](const store::Row& row) -> Status {
                          const auto failed = wire::decode<FailedJobs>(row.bytes(0));
                          if (!failed) return database.damaged(fmt::format("a failure in cluster {}", number));
                          failures->push_back(*failed);
                          return {};
                        });
}

Status take_from_history(store::Database& database, const RequeuedJobs& requeued) {
  ALLOT_TRY(database.run("UPDATE history SET earlier_attempt = 1 WHERE position = ?", {requeued.position}));
  ALLOT_TRY(database.run("DELETE FROM failures WHERE id = ?", {row_id(requeued.last)}));
  return database.run("DELETE FROM closed_clusters WHERE number = ?", {requeued.last.cluster});
}

Status update_history_index(store::Database& database, HistoryIndex& index) {
  constexpr std::string_view kEntriesAfter = R"(
    SELECT position, owner, length(record), recorded FROM history WHERE position > ?1
    UNION ALL
    SELECT position, (SELECT owner FROM history WHERE cluster = closed.number),
           (SELECT length(record) FROM clusters WHERE number = closed.number), NULL
    FROM closed_clusters AS closed WHERE position > ?1
    ORDER BY position)";
  return database.query_while(kEntriesAfter, {index.end()}, [&](const store::Row& row) {
    const auto bytes = static_cast<int32_t>(bytes_on_disk(row.integer(2)));
    index.add(row.bytes(1), {row.integer(0), bytes, !row.is_null(3)}, WallTime(Millis(row.integer(3))));
    return true;
  });
}

Status write_history(store::Database& database, HistoryIndex& index, const Changes& changes) {
  for (const HistoryEntry& entry : changes.history) {
    ALLOT_TRY(
        database.run("INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                     {entry.position, entry.row, entry.last.cluster, entry.first_proc, entry.last.proc, entry.owner,
                      entry.recorded.time_since_epoch().count(), entry.earlier_attempt, store::Blob{entry.record}}));
  }
  for (const ClosedCluster& closed : changes.closed) {
    ALLOT_TRY(database.run("INSERT INTO closed_clusters VALUES (?, ?)", {closed.position, closed.cluster}));
  }
  return changes.history.empty() && changes.closed.empty() && !changes.history_limits
             ? Status()
             : trim_history(database, index, changes);
}

Status read_history(store::Database& database, const HistoryIndex& index, const HistoryQuery& query,
                    HistoryPage& page) {
  if (query.rows == 0) {
    for (const int64_t number : query.clusters)
      ALLOT_TRY(read_cluster(database, number, page.clusters, &page.failures));
    return {};
  }
  const std::string select =
      "SELECT position, first_proc, last_proc, owner, recorded, earlier_attempt, record FROM history ";
  page.gaps_until = index.gaps_until();
  page.rows_kept = index.rows();
  PageBuilder builder(query);
  const auto [above, up_to] =
      query.since ? index.span_since(*query.since, query.up_to) : HistoryIndex::Span{0, query.up_to};
  if (query.clusters.empty()) {
    ALLOT_TRY(
        builder.scan(database, select + "WHERE position > ? AND position <= ? ORDER BY position DESC", {above, up_to}));
  }
  const std::string by_cluster = select + "WHERE cluster = ? AND position > ? AND position <= ? ORDER BY position DESC";
  // Later clusters tend to have the newer rows, which then cut the other scans short.
  for (auto number = query.clusters.rbegin(); number != query.clusters.rend(); ++number) {
    ALLOT_TRY(builder.scan(database, by_cluster, {*number, above, up_to}));
  }
  return builder.finish(database, page);
}

}  // namespace allot::submit
