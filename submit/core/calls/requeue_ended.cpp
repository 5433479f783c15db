#include "submit/core/calls/requeue_ended.h"

#include <algorithm>

#include "submit/core/admission/job_admission.h"
#include "submit/core/admission/job_terms.h"
#include "submit/core/calls/pool_counts.h"
#include "submit/core/job/job_status.h"
#include "submit/core/lifecycle/lifecycle.h"

namespace allot::submit {
namespace {

constexpr size_t kMostRequeued = 10'000;

class RequeueOfEnded : public CallHandler {
 public:
  RequeueOfEnded(Context& context, CallId id, const Caller& caller, Selection selection, bool held, Acted so_far)
      : CallHandler(context, id, caller),
        selection_(std::move(selection)),
        held_(held),
        acted_(so_far),
        counts_(context, id) {}

  Progress step() override { return read_rows(context_.counters.history_end); }

  Progress on_history(const HistoryPage& page) override {
    if (!page.error.empty()) return refuse(Error{page.error, true});
    if (context_.disk_problem) return refuse(Error{*context_.disk_problem, true});
    if (admitted_) return put_back_all(page);
    // All of them go back into the queue in one turn, so a page's jobs share what one may cost.
    const classad::Meter meter(classad::kJobAllowance);
    for (size_t i = 0; i < page.rows.size() && !meter.overrun(); ++i) {
      const auto record = std::ranges::find(page.clusters, page.rows[i].cluster, &ClusterRecord::number);
      if (record == page.clusters.end()) continue;
      auto refusal = consider(*record, page.rows[i], page.positions.at(i));
      if (refusal && !meter.overrun()) return refuse(*std::move(refusal));
    }
    if (meter.overrun()) return refuse(fail("{}; requeue fewer jobs at once", meter.complaint()));
    return page.next ? read_rows(*page.next) : ask_pool();
  }

  Progress on_admitted(const Admitted& admitted) override {
    if (admitted.refusal) return refuse(*admitted.refusal);
    counts_.on_granted();
    return ask_pool();
  }

  Progress on_disconnected() override { return counts_.on_disconnected() ? ask_pool() : Progress::waiting; }

 private:
  struct Ended {
    int64_t position = 0;
    ProcRange procs;
    Ad ad;
  };

  Progress read_rows(int64_t up_to) {
    HistoryQuery query{.call = id_, .up_to = up_to, .rows = kBlocksInACommit / 8};
    selection_.narrow(query);
    context_.effects.queries.push_back(std::move(query));
    return Progress::waiting;
  }

  std::optional<Refusal> consider(const ClusterRecord& record, const BlockRecord& row, int64_t position) {
    Ad ad = stored_ad(row.ad, std::make_shared<const Ad>(stored_ad(record.ad)));
    ProcRange rest = row.procs;
    const ProcRange run = selection_.take_run(row.cluster, record.owner, rest, [&] { return ad; });
    if (run.count == 0) return std::nullopt;
    if (record.owner.uid != caller_.uid && !context_.pool.oversees(caller_, text_of(ad, attr::kAccount))) {
      acted_.denied += run.count;
      return std::nullopt;
    }
    // Jobs that were removed together are one row, which cannot be parted.
    if (run.count < row.procs.count || dialect_of(ad) != JobDialect::slurm || flag_of(ad, attr::kAttached) ||
        !ad.get_boolean(attr::kRequeue).value_or(true) || context_.pool.rules() == nullptr) {
      acted_.wrong_state += run.count;
      return std::nullopt;
    }
    if (++count_ > kMostRequeued)
      return Refusal{fmt::format("at most {} ended jobs can be requeued at once", kMostRequeued)};

    restore_partition_list(context_.pool, context_.now.wall, ad);
    for (const attr::Name name :
         {attr::kAllocNodes, attr::kAllocTres, attr::kAllocShares, attr::kAssignedGpus, attr::kAllocLimits,
          attr::kMagneticReservation, attr::kEndState, attr::kEndReason, attr::kCompletionDate, attr::kRemoveReason,
          attr::kRemovedByUid, attr::kDependency, attr::kNumDenials, attr::kDeniedUntil}) {
      ad.erase(name);
    }
    add_id(ad, context_.identity.name, {row.cluster, run.first});
    Decision decision = admit_jobs(context_.pool, context_.now.wall, record.owner, ad, run.count);
    if (decision.refusal) return decision.refusal;
    if (decision.needs_pool_counts) counts_.add(decision.request, run.count);
    ad.update(decision.filled);
    ad.set_parent(nullptr);
    ended_[row.cluster].push_back({position, run, std::move(ad)});
    return std::nullopt;
  }

  Progress ask_pool() {
    if (ended_.empty()) return answer(make_answer(acted_), caller_.uid);
    const Result<bool> asked = counts_.ask();
    if (!asked) return refuse(asked.error());
    if (*asked) return Progress::waiting;
    // Read last, as a cluster may have left the queue since its rows were read.
    HistoryQuery query{.call = id_};
    for (const auto& entry : ended_) query.clusters.push_back(entry.first);
    context_.effects.queries.push_back(std::move(query));
    admitted_ = true;
    return Progress::waiting;
  }

  Progress put_back_all(const HistoryPage& page) {
    if (const Result<bool> asked = counts_.ask(); !asked || *asked) {
      return refuse(negotiator_away("a pool-wide cap on these jobs cannot be checked"));
    }
    Queue& queue = context_.queue;
    for (const ClusterRecord& record : page.clusters) {
      Cluster* cluster = queue.find_cluster(record.number);
      if (cluster == nullptr) cluster = &queue.reopen_cluster(record, page.failures);
      for (Ended& ended : ended_.at(record.number)) {
        Jobs jobs{{}, cluster, ended.procs, std::move(ended.ad)};
        jobs.ad.set_parent(queue.cluster_ad(*cluster));
        queue.take_from_history(jobs, ended.position);
        set_status(jobs.ad, JobStatus::idle, context_.now.wall);
        if (held_) hold_jobs(context_, jobs, {.reason = "requeued and held by " + caller_.user});
        acted_.changed += jobs.procs.count;
        put_back(context_, std::move(jobs));
      }
    }
    return answer(make_answer(acted_), caller_.uid);
  }

  Selection selection_;
  bool held_;
  Acted acted_;
  PoolCounts counts_;
  std::map<int64_t, std::vector<Ended>> ended_;  // by cluster
  size_t count_ = 0;
  bool admitted_ = false;
};

}  // namespace

CallHandlerPtr make_requeue_of_ended(Context& context, CallId id, const Caller& caller, Selection selection, bool held,
                                     Acted so_far) {
  return std::make_unique<RequeueOfEnded>(context, id, caller, std::move(selection), held, so_far);
}

}  // namespace allot::submit
