#include "submit/core/calls/explanation.h"

#include <algorithm>

#include "config/privacy/viewer.h"
#include "schema/base/units.h"
#include "schema/jobs/job_run.h"
#include "schema/proto/report.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/limit_list.h"
#include "submit/core/calls/run_explanation.h"
#include "submit/core/calls/wait_reason.h"
#include "submit/core/job/workflow_jobs.h"

namespace allot::submit {
namespace {

// What would lift all that the queue itself has in the job's way.
std::optional<Remedy> own_remedy(const std::vector<Blocker>& blockers, const Jobs& job) {
  const std::string id = to_string(job.first());
  std::vector<std::string> changes;
  std::vector<std::string> commands;
  bool is_held = false;
  for (const Blocker& blocker : blockers) {
    is_held = is_held || blocker.limit == "Hold";
    if (blocker.limit.empty() || blocker.limit == "Hold") continue;
    if (blocker.limit == "Dependency" && awaits_workflow_results(job.ad)) return std::nullopt;
    const char* change = blocker.limit == "MaxRunning" ? "take it out of its submission's cap" : "stop waiting";
    if (!contains(changes, change)) changes.emplace_back(change);
    commands.push_back(fmt::format("allot qedit {} {} undefined", id, blocker.limit));
  }
  const bool by_admin = is_held && flag_of(job.ad, attr::kHeldByAdmin);
  if (is_held) {
    changes.emplace_back(by_admin ? "have an admin release it" : "release it");
    commands.push_back("allot release " + id);
  }
  if (changes.empty()) return std::nullopt;
  return Remedy{join(changes, ", and "), join(commands, " && "), by_admin};
}

class ExplainCall : public CallHandler {
 public:
  ExplainCall(Context& context, CallId id, const Caller& caller, JobId job)
      : CallHandler(context, id, caller), job_(job) {}

  Progress step() override {
    const classad::Meter meter(classad::kJobAllowance);
    const Block* block = context_.queue.find(job_);
    if (block == nullptr) return read_history(context_.counters.history_end);
    Jobs job = context_.queue.view(*block);
    if (!is_visible(job.ad)) return refuse_unknown();
    job.procs = one_proc(job_.proc);
    add_id(job.ad, context_.identity.name, job_);
    if (block->status == JobStatus::running) return explain_running(job.ad, block->attempt()->claim);
    if (block->status == JobStatus::removed || block->status == JobStatus::completed) {
      return answer(make_answer(explain_end(job.ad, context_.now.wall)));
    }

    own_ = {.state = block->status == JobStatus::held ? "held" : "waiting",
            .blockers = all_own_blockers(context_, *block, job.ad)};
    own_.never = std::ranges::any_of(own_.blockers, &Blocker::never);
    own_.run = describe_run(job.ad, context_.now.wall);
    last_start_ = last_start_of(job.ad);
    own_remedy_ = own_remedy(own_.blockers, job);
    if (!own_.blockers.empty()) own_.summary = describe(own_.blockers.front());
    last_attempt_ = block->status == JobStatus::idle ? text_of(job.ad, attr::kEndReason) : "";
    if (own_.summary.starts_with(last_attempt_)) last_attempt_.clear();

    auto request = request_of(job.ad, context_.pool.match_names());
    if (!request || !context_.connected) return conclude({});
    context_.flush_demand();
    context_.send({ForwardedCall{id_, caller_, make_call(question(*block, job, *std::move(request)))}});
    asked_ = true;
    return Progress::waiting;
  }

  Progress on_answer(const Answer& answer) override {
    auto theirs = read_answer<Explanation>(answer);
    if (own_.state == "running") return conclude_running(theirs ? *std::move(theirs) : Explanation{});
    if (!theirs) return refuse(theirs.error());
    return conclude(*std::move(theirs), answer.warnings);
  }

  Progress on_disconnected() override { return std::exchange(asked_, false) ? step() : Progress::waiting; }

  Progress on_history(const HistoryPage& page) override {
    if (!page.error.empty()) return refuse(Error{page.error, true});
    for (const BlockRecord& row : page.rows) {
      if (!contains(row.procs, job_.proc) || page.clusters.empty()) continue;
      const auto parent = std::make_shared<const Ad>(stored_ad(page.clusters.front().ad));
      const Ad ad = stored_ad(row.ad, parent);
      return is_visible(ad) ? answer(make_answer(explain_end(ad, context_.now.wall))) : refuse_unknown();
    }
    if (page.next) return read_history(*page.next);
    return refuse_unknown();
  }

 private:
  bool is_visible(const Ad& job) const {
    return config::Viewer(context_.pool.rules(), caller_)
        .sees_jobs(text_of(job, attr::kOwner), text_of(job, attr::kAccount));
  }

  Progress refuse_unknown() { return refuse(fail("there is no job {} in the queue or the history", to_string(job_))); }

  Progress explain_running(const Ad& job, const Claim& claim) {
    own_ = explain_run(context_, job, claim);
    if (!context_.connected) return conclude_running(std::nullopt);
    context_.send(
        {ForwardedCall{id_, caller_, make_call(ExplainWants{claim.id, context_.wants.of(claim.id).empty()})}});
    asked_ = true;
    return Progress::waiting;
  }

  Progress conclude_running(std::optional<Explanation> pool) {
    return answer(make_answer(with_pool_view(own_, std::move(pool))));
  }

  Progress read_history(int64_t up_to) {
    context_.effects.queries.push_back(
        {.call = id_, .clusters = {job_.cluster}, .proc = job_.proc, .up_to = up_to, .rows = kBlocksInACommit});
    return Progress::waiting;
  }

  ExplainDemand question(const Block& block, const Jobs& job, Request request) const {
    ExplainDemand query{
        .job = job_,
        .own = own_remedy_,
        .has_gres = given(job.ad, attr::kGres) != nullptr,
        .tasks = std::max<int64_t>(number_of(job.ad, attr::kNumTasks), given(job.ad, attr::kCpusPerTask) ? 1 : 0),
        .groups = job.cluster->owner->groups,
        .job_template = text_of(job.ad, attr::kJobTemplate)};
    if (number_of(job.ad, attr::kTasksPerNode) > 0)
      query.tasks = std::max(query.tasks, number_of(job.ad, attr::kTasksPerNode) * request.machines);
    const Group* group = block.group;
    if (group == nullptr || group->told == 0) {
      query.demand = demand_of(job.ad, std::move(request));
      query.demand.count = 1;
      query.demand.cluster = job_.cluster;
      query.demand.first_proc = job_.proc;
      query.demand.eligible = context_.now.wall;
      return query;
    }
    query.demand = group->demand();
    query.ahead_in_group = (job_.proc - block.procs.first) / block.procs.step;
    for (const int64_t last : group->blocks.last_procs_below(job_.proc))
      query.ahead_in_group += context_.queue.find(JobId{job_.cluster, last})->procs.count;
    return query;
  }

  Progress conclude(Explanation whole, std::vector<std::string> warnings = {}) {
    whole.state = own_.state;
    whole.run = own_.run;
    if (!own_.blockers.empty()) {
      whole.summary = own_.summary;
      whole.never = whole.never || own_.never;
      whole.blockers.insert(whole.blockers.begin(), own_.blockers.begin(), own_.blockers.end());
      whole.place_in_line.reset();
    }
    // With no forecast, the queue's own remedy is all that is known. With one that finds it too little, it is a hint.
    const bool has_forecast = whole.estimated_start || !whole.no_estimate.empty();
    if (own_remedy_ && whole.tried.empty() && !whole.estimated_start)
      (has_forecast ? whole.hints : whole.remedies).push_back(own_remedy_->change + ": " + own_remedy_->command);
    if (!last_attempt_.empty()) whole.summary += fmt::format(" (its last attempt ended: {})", last_attempt_);
    if (last_start_ && whole.estimated_start.value_or(WallTime::max()) > *last_start_) {
      whole.summary += fmt::format(" (its deadline removes it unless it starts by {})", format_timestamp(*last_start_));
    }
    Answer reply = make_answer(whole);
    reply.warnings = std::move(warnings);
    return answer(std::move(reply));
  }

  JobId job_;
  Explanation own_;
  std::string last_attempt_;
  std::optional<WallTime> last_start_;
  std::optional<Remedy> own_remedy_;
  bool asked_ = false;
};

}  // namespace

CallHandlerPtr make_explanation(Context& context, CallId id, const Caller& caller, JobId job) {
  return std::make_unique<ExplainCall>(context, id, caller, job);
}

}  // namespace allot::submit
