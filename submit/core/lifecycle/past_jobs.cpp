#include "submit/core/lifecycle/past_jobs.h"

#include <algorithm>

#include "submit/core/admission/job_admission.h"

namespace allot::submit {
namespace {

struct CheckedCluster {
  ClusterRecord record;
  std::vector<std::pair<Jobs, bool>> rows;  // each, and whether it is an earlier attempt
};

Result<CheckedCluster> check_past_cluster(const PastCluster& past) {
  CheckedCluster checked{{past.shared.cluster, past.owner, past.shared.ad}};
  ALLOT_ASSIGN(Ad shared, checked_ad(past.shared.ad, nullptr));
  const auto parent = std::make_shared<const Ad>(std::move(shared));
  std::vector<ProcRange> last_attempts;
  for (const PastJobs& row : past.rows) {
    const ProcRange& procs = row.block.procs;
    const auto is_within = [](int64_t number, int64_t least) { return number >= least && number < kProcLimit; };
    if (!is_within(procs.first, 0) || !is_within(procs.count, 1) || !is_within(procs.step, 1) ||
        last_proc(procs) >= kProcLimit)
      return fail("array indexes must be from 0 to {}", kProcLimit - 1);
    Jobs jobs{{.steps = row.block.steps}, nullptr, procs};
    ALLOT_ASSIGN(jobs.ad, checked_ad(row.block.ad, parent));
    if (!end_state_of(jobs.ad)) return fail("it has not ended");
    if (!row.earlier_attempt) last_attempts.push_back(procs);
    checked.rows.emplace_back(std::move(jobs), row.earlier_attempt);
  }
  if (last_attempts.empty()) return fail("it has no job");
  std::ranges::sort(last_attempts, {}, &ProcRange::first);
  for (const ProcRange& procs : last_attempts) {
    if (!checked.record.procs.empty() && procs.first <= last_proc(checked.record.procs.back()))
      return fail("its task {} is given twice", procs.first);
    append_procs(checked.record.procs, procs);
  }
  return checked;
}

}  // namespace

Status import_jobs(Context& context, const Caller& caller, const ImportJobs& request) {
  if (!caller.owner || caller.relayed) return fail("only the pool's owner may bring in a history");
  if (context.disk_problem) return Error{*context.disk_problem, true};
  if (context.counters.last_usage > 0 || context.queue.size() > 0)
    return fail("a history can be brought only into a pool that has had no job");
  int64_t last = context.counters.last_imported;
  std::vector<CheckedCluster> all;
  for (const PastCluster& past : request.clusters) {
    const int64_t number = past.shared.cluster;
    if (number <= std::exchange(last, number) || number >= context.pool.settings().jobs.first_id)
      return fail("job {} is out of order, or not below FirstJobId", number);
    Result<CheckedCluster> checked = check_past_cluster(past);
    if (!checked) return located(fmt::format("job {}", number), checked.error());
    all.push_back(*std::move(checked));
  }
  context.counters.last_imported = last;
  for (CheckedCluster& cluster : all) context.queue.add_past(cluster.record, std::move(cluster.rows));
  return {};
}

}  // namespace allot::submit
