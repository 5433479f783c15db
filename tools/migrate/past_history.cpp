#include <algorithm>

#include "schema/jobs/job_id.h"
#include "schema/wire/fields.h"
#include "tools/migrate/site.h"

namespace allot::tools::migrate {
namespace {

constexpr size_t kRowsInABatch = 2'000;

// What all rows have alike becomes the cluster's.
PastCluster past_cluster_of(int64_t number, const Caller& owner, const std::vector<std::string>& encoded) {
  PastCluster past{owner, {number}};
  for (const std::string& row : encoded) past.rows.push_back({wire::decode<JobBlock>(row).value_or(JobBlock{})});
  // A range of tasks that were cancelled together may begin or end with one that has a row of its own.
  std::map<int64_t, int64_t> later;  // first and last procs
  for (auto row = past.rows.rbegin(); row != past.rows.rend(); ++row) {
    const ProcRange& procs = row->block.procs;
    const auto before = later.upper_bound(last_proc(procs));
    row->earlier_attempt = before != later.begin() && std::prev(before)->second >= procs.first;
    if (!row->earlier_attempt) later.emplace(procs.first, last_proc(procs));
  }
  AdText& shared = past.shared.ad = past.rows.front().block.ad;
  for (const PastJobs& row : past.rows) {
    std::erase_if(shared, [&](const auto& entry) {
      const auto own = row.block.ad.find(entry.first);
      return own == row.block.ad.end() || own->second != entry.second;
    });
  }
  for (PastJobs& row : past.rows)
    std::erase_if(row.block.ad, [&](const auto& entry) { return shared.contains(entry.first); });
  return past;
}

}  // namespace

void PastHistory::add(int64_t cluster, const Caller& owner, const JobBlock& block) {
  Cluster& past = clusters_[cluster];
  // The numbers have wrapped around, and the older job gives way.
  if (past.owner.user != owner.user) rows_ -= std::ssize(std::exchange(past.rows, {}));
  past.owner = owner;
  past.rows.push_back(wire::encode(block));
  ++rows_;
}

int64_t PastHistory::keep_newest(int64_t rows) {
  const int64_t before = rows_;
  while (rows_ > rows) rows_ -= std::ssize(clusters_.extract(clusters_.begin()).mapped().rows);
  return before - rows_;
}

ImportJobs PastHistory::take_batch() {
  ImportJobs batch;
  for (size_t rows = 0; rows < kRowsInABatch && !clusters_.empty();) {
    const auto first = clusters_.extract(clusters_.begin());
    rows += first.mapped().rows.size();
    batch.clusters.push_back(past_cluster_of(first.key(), first.mapped().owner, first.mapped().rows));
  }
  return batch;
}

}  // namespace allot::tools::migrate
