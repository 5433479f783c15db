#include "submit/core/calls/edit.h"

#include <algorithm>
#include <array>

#include "schema/base/units.h"
#include "schema/jobs/index_list.h"
#include "schema/resources/gres.h"
#include "schema/resources/limit_list.h"
#include "submit/core/admission/job_admission.h"
#include "submit/core/admission/proc_spans.h"
#include "submit/core/calls/actions.h"
#include "submit/core/calls/admitting_call.h"
#include "submit/core/calls/wait_reason.h"
#include "submit/core/lifecycle/amendments.h"
#include "submit/core/lifecycle/lifecycle.h"

namespace allot::submit {
namespace {

Status check_editable(const std::string& name) {
  if (attr::description_of(name).editable != attr::Editable::never) return {};
  return fail("the attribute {} cannot be edited", name);
}

class EditCall : public AdmittingCall {
 public:
  EditCall(Context& context, CallId id, const Caller& caller, Ad edits, std::optional<std::string> loan,
           Selection selection)
      : AdmittingCall(context, id, caller),
        edits_(std::move(edits)),
        loan_(std::move(loan)),
        selection_(std::move(selection)) {
    warn(priority_warnings(context.pool, edits_));
  }

  bool outlives_caller() const override { return applying_; }

 private:
  struct Chosen {
    int64_t cluster = 0;
    ProcRange procs;
  };

  using Deal = Result<ProcRange> (EditCall::*)(Block&, const ProcRange&);

  bool edits(attr::Name name) const { return edits_.contains(name); }

  bool edits_any(std::span<const attr::Name> names) const {
    return std::ranges::any_of(names, [this](attr::Name name) { return edits(name); });
  }

  bool edits_whose_it_is() const {
    static const std::vector<attr::Name> names =
        attr::names_where([](const attr::Description& row) { return row.editable == attr::Editable::until_started; });
    return edits_any(names);
  }

  Result<Progress> advance() override {
    if (context_.disk_problem) return Error{*context_.disk_problem, true};
    if (context_.pool.rules() == nullptr) return negotiator_away("this submit daemon has no policy yet");
    ALLOT_ASSIGN(dependencies_, targets_.read(text_of(edits_, attr::kDependency)));
    ALLOT_ASSIGN(const bool looking, targets_.look_up(id_));
    if (looking) return Progress::waiting;
    if (!walked_) {
      walked_ = selection_.walk([&](Block& block, const ProcRange& procs) {
        choose(block, procs);
        return true;
      });
    }
    if (filter_.is_due() && !unchecked_.empty()) {
      if (!walked_) return Progress::again;
      filter_.ask({.jobs = std::move(records_), .is_edit = true, .edits = edits_.to_text()});
      return Progress::waiting;
    }
    ALLOT_TRY(take_some(unchecked_, &EditCall::check));
    if (!walked_ || !unchecked_.empty()) return Progress::again;
    if (!applying_) {
      ALLOT_ASSIGN(const bool asked, counts_.ask());
      if (asked) return Progress::waiting;
      applying_ = true;
    }
    ALLOT_TRY(take_some(chosen_, &EditCall::apply));
    if (!chosen_.empty()) return Progress::after_commit;
    warn(selection_.warnings());
    Answer reply = make_answer(acted_);
    reply.warnings = std::move(warnings_);
    return answer(std::move(reply));
  }

  Status take_changes(const FilterVerdict& verdict) override {
    for (const auto& entry : verdict.changes) ALLOT_TRY(check_editable(entry.first));
    ALLOT_ASSIGN(const Ad changes, checked_ad(verdict.changes, nullptr));
    edits_.update(changes);
    warn(verdict.notes);
    return {};
  }

  void add_record(const Block& block, const ProcRange& procs) {
    if (records_.empty() || records_.back().cluster != block.cluster->number) {
      AdText ad = block.cluster->ad.text();
      std::erase_if(ad, [](const auto& entry) { return attr::has_trait(entry.first, attr::kPrivate); });
      records_.push_back({block.cluster->number, std::move(ad)});
    }
    records_.back().blocks.push_back({procs, listed_text(context_, block)});
  }

  static bool has_ended(const Block& block) {
    return block.status == JobStatus::removed || block.status == JobStatus::completed;
  }

  bool may_let_it_leave(const Block& block) const {
    const Ad ad = context_.queue.view(block).ad;
    const classad::Expr* stays = ad.find(attr::kLeaveJobInQueue);
    std::vector<attr::Name> names;
    for (const auto& entry : edits_.own()) names.emplace_back(entry.first);
    return edits(attr::kLeaveJobInQueue) || (stays != nullptr && reads_any(ad, {stays}, names));
  }

  void choose(const Block& block, const ProcRange& procs) {
    if (!permit(context_, caller_, selection_, block, procs.count, acted_)) return;
    if (has_ended(block) && !may_let_it_leave(block)) {
      acted_.wrong_state += procs.count;
    } else {
      unchecked_.push_back({block.cluster->number, procs});
      if (filter_.is_due()) add_record(block, procs);
    }
  }

  // Gives `deal` the first of the jobs that are still queued, and takes off the list those that it says it dealt with.
  Status take_first(std::deque<Chosen>& list, Deal deal) {
    Chosen& chosen = list.front();
    Block* block = context_.queue.next({chosen.cluster, chosen.procs.first});
    const bool here = block != nullptr && block->cluster->number == chosen.cluster;
    ProcRange procs = here ? clip(block->procs, chosen.procs.first, last_proc(chosen.procs)) : ProcRange{};
    if (procs.count > 0) {
      ALLOT_ASSIGN(procs, (this->*deal)(*block, procs));
    }
    chosen.procs = procs.count > 0 ? clip(chosen.procs, last_proc(procs) + 1) : ProcRange{};
    if (chosen.procs.count == 0) list.pop_front();
    return {};
  }

  Status take_some(std::deque<Chosen>& list, Deal deal) {
    while (!list.empty()) {
      ALLOT_TRY(take_first(list, deal));
      if (context_.turns.is_over()) break;
    }
    return {};
  }

  Jobs jobs_of(const Block& block, const ProcRange& procs) const {
    Jobs jobs = context_.queue.view(block);
    jobs.procs = procs;
    add_id(jobs.ad, context_.identity.name, jobs.first());
    return jobs;
  }

  Result<ProcRange> check(Block& block, const ProcRange& procs) {
    Jobs jobs = jobs_of(block, procs);
    JobFacts before = queued_facts_of(jobs.ad);
    if (dependencies_ != nullptr) ALLOT_TRY(targets_.check(*dependencies_, jobs.first(), block.cluster->procs));
    const Ad unedited = context_.pool.requirements().empty() ? Ad() : jobs.ad;
    ALLOT_ASSIGN(const Decision decision, edit(block, jobs));
    ALLOT_TRY(within_allowance([&] {
      return heed(context_.pool.requirements().judge_edit(unedited, jobs.ad, jobs.procs, context_.now.wall));
    }));
    if (procs.count > kMostBlocks && jobs.procs.count == 1) {
      return fail("an edit may set at most {} jobs apart from one another", kMostBlocks);
    }
    if (decision.needs_pool_counts && block.status != JobStatus::running) {
      counts_.add(decision.request, jobs.procs.count);
      counts_.replace(std::move(before), jobs.procs.count);
    }
    warn(decision.warnings);
    chosen_.push_back({block.cluster->number, jobs.procs});
    return jobs.procs;
  }

  bool varies_by_proc(const Ad& ad) const {
    return (dependencies_ != nullptr && DependencyTargets::is_by_task(*dependencies_)) ||
           indexing_reads(context_.pool, ad, kProcAttributes);
  }

  Status check_running(const Jobs& job, const JobFacts& facts_before) const {
    const bool edits_list = edits(attr::kPartition) && given(job.ad, attr::kPartitionChoices) != nullptr;
    if (queued_facts_of(job.ad) != facts_before || edits_list || edits(attr::kJobTemplate) || edits(attr::kAcctGroup) ||
        edits(attr::kAccountingGroup) || edits(attr::kResourcePool)) {
      return fail("job {} is running, so its account, QoS, partition and pool cannot change; requeue and hold it first",
                  to_string(job.first()));
    }
    const auto before = job.attempt ? job.attempt->claim.facts.time_limit : std::nullopt;
    const auto limit = facts_of(job.ad).time_limit;
    const bool raised = edits(attr::kTimeLimit) && before && (!limit || *limit > *before);
    if (raised && !context_.pool.oversees(caller_, "")) {
      return fail("job {} is running, and only an admin may raise its time limit of {}", to_string(job.first()),
                  format_duration(*before));
    }
    return {};
  }

  // Gres replaces RequestNAME, so an edit of that alone would change nothing.
  Status check_not_overruled(const Ad& ad) const {
    for (const std::string& text : split_list(text_of(ad, attr::kGres), ",")) {
      const Result<GresItem> item = parse_gres_item(text);
      if (!item || edits(attr::kGres)) continue;
      const std::string name = item->name == "gpu" ? std::string(attr::kRequestGpus) : "Request" + item->name;
      if (edits(name))
        return fail("the job's {} has \"{}\", which decides in place of {}; edit that", attr::kGres, printable(text),
                    name);
    }
    return {};
  }

  void lay_edits_over(Ad& ad, bool running) const {
    const bool chooses_anew = !running && edits_whose_it_is();
    const bool sets_memory = edits(attr::kRequestMemory) || edits(attr::kMemoryPerCpu);
    std::vector<std::string> defaulted;
    for (std::string& name : split_list(text_of(ad, attr::kDefaulted))) {
      const bool is_memory = name == attr::kRequestMemory || name == attr::kMemoryPerCpu;
      if (edits(name) || (is_memory && sets_memory)) continue;
      if (chooses_anew) ad.erase(name);
      defaulted.push_back(std::move(name));
    }
    if (join(defaulted) != text_of(ad, attr::kDefaulted)) ad.set(attr::kDefaulted, join(defaulted));
    if (edits(attr::kRequestMemory)) ad.erase(attr::kMemoryPerCpu);
    if (edits(attr::kRequestCpus)) ad.erase(attr::kMinCpusPerNode);
    if (chooses_anew) ad.erase(attr::kResourcePoolId);
    if (edits(attr::kPartition) && !running) ad.erase(attr::kPartitionChoices);
    if (edits(attr::kFeatures)) ad.erase(attr::kAllowedFeatures);
    if (edits(attr::kDeferralTime) || edits(attr::kConcurrencyLimits)) ad.erase(attr::kDeniedUntil);
    ad.erase(attr::kCostlyAttribute);
    ad.update(edits_);
    if (edits(attr::kGres) && !running) follow_gres(ad);
  }

  // Its steps go by the GPUs that it asked for each task or in all, so those must not ask for what it no longer has.
  void follow_gres(Ad& ad) const {
    const std::string gres = to_lower(text_of(ad, attr::kGres));
    for (const attr::Name name : {attr::kGpusPerTask, attr::kGpusPerJob}) {
      const Result<GresItem> item = parse_gres_item(text_of(ad, name));
      if (!item || edits(name)) continue;
      if (given(ad, attr::kMaxNodes) == nullptr) {
        ad.erase(name);
      } else if (gres.find(fmt::format("gpu:{}:", item->type)) == std::string::npos) {
        ad.set(name, "gpu:" + to_string(item->count));
      }
    }
  }

  // Changes `jobs`, and nothing else. Where the edit gives each job its own value, they are cut to the first.
  Result<Decision> edit(const Block& block, Jobs& jobs) {
    // The edit may be what mends a costly expression, so the old ones do not count against it.
    const Result<Request> old_request = [&] {
      const classad::Meter meter(classad::kJobAllowance);
      return request_of(jobs.ad, {});
    }();
    Result<Decision> decision;
    ALLOT_TRY(within_allowance([&] {
      decision = edit_and_admit(jobs, block.status == JobStatus::running, old_request);
      return decision ? Status() : decision.error();
    }));
    return decision;
  }

  Result<Decision> edit_and_admit(Jobs& jobs, bool running, const Result<Request>& old_request) {
    const JobFacts facts_before = queued_facts_of(jobs.ad);
    ALLOT_TRY(check_not_overruled(jobs.ad));
    lay_edits_over(jobs.ad, running);
    if (dependencies_ != nullptr && count_indexes(jobs.cluster->procs) > 1 && has_singleton(*dependencies_))
      jobs.ad.set(attr::kMaxRunning, 1);
    if (jobs.ad.own().size() > kMostAttributes || pack(jobs.ad).size() > kMostAdBytes) {
      return fail("a job may have {} attributes, of {} MiB in all", kMostAttributes, kMostAdBytes >> 20);
    }
    if (jobs.procs.count > 1 && varies_by_proc(jobs.ad)) jobs.procs = one_proc(jobs.procs.first);
    fix_begin_time(context_.now.wall, jobs);
    ALLOT_TRY(check_job(context_.pool, jobs));
    ALLOT_ASSIGN(Request request, request_of(jobs.ad, {}));
    const classad::Value limit = jobs.ad.get(attr::kTimeLimit);
    if (running) ALLOT_TRY(check_running(jobs, facts_before));
    if (running && old_request) {
      request.facts.time_limit = old_request->facts.time_limit;
      request.default_time = old_request->default_time;
    }

    // An expression that gives today's value is admitted too, which puts the value in its place.
    const bool same = old_request && *old_request == request && !edits_whose_it_is() &&
                      !edits_any(attr::names_with(attr::kPinned)) && !edits(attr::kRequestCpus) &&
                      (running || !edits(attr::kTimeLimit));
    Decision decision =
        same ? Decision{}
             : admit_jobs(context_.pool, context_.now.wall, *jobs.cluster->owner, jobs.ad, jobs.procs.count);
    if (decision.refusal) return refused(*decision.refusal);
    jobs.ad.update(decision.filled);
    if (running && (edits(attr::kTimeLimit) || !same)) jobs.ad.set(attr::kTimeLimit, limit);
    return decision;
  }

  // A job may have started since it was checked, and then fail here.
  Result<ProcRange> apply(Block& block, const ProcRange& chosen) {
    Jobs edited = jobs_of(block, chosen);
    const bool valid = edit(block, edited).has_value();
    const ProcRange procs = edited.procs;
    (valid ? acted_.changed : acted_.wrong_state) += procs.count;
    if (!valid) return procs;

    const bool renamed = edits(attr::kJobBatchName) && edited.dependencies;
    Jobs jobs = context_.queue.take(block, procs, std::move(edited));
    const std::string name = text_of(jobs.ad, attr::kJobBatchName);
    if (edits(attr::kDependency)) jobs.dependencies.reset();
    if (dependencies_ != nullptr) jobs.dependencies = targets_.bind(*dependencies_, *jobs.cluster, procs.first, name);
    if (renamed && jobs.dependencies) {
      for (DependencyTerm& term : jobs.dependencies->terms) {
        if (term.kind == DependencyKind::singleton) term.state = DependencyState::open;
      }
      context_.queue.judge_dependencies(*jobs.dependencies, *jobs.cluster, name);
    }
    if (const auto limit = facts_of(jobs.ad).time_limit; edits(attr::kTimeLimit) && jobs.attempt &&
                                                         !jobs.attempt->stop &&
                                                         limit != jobs.attempt->claim.facts.time_limit) {
      amend_time_limit(context_, jobs, limit);
    }
    if (jobs.attempt && edits(attr::kConcurrencyLimits)) jobs.ad.set(attr::kAllocLimits, jobs.attempt->claim.limits);
    if (loan_ && edits(attr::kConcurrencyLimits) && status_of(jobs.ad) == JobStatus::running) change_tokens(jobs);
    settle(context_, std::move(jobs));
    return procs;
  }

  void change_tokens(Jobs& job) {
    const Result<Tres> tokens = parse_limit_list(text_of(job.ad, attr::kConcurrencyLimits));
    if (tokens && keep_only(context_, job, loan_.value_or(""), *tokens).empty()) return;
    warn({fmt::format("job {} has started meanwhile, and gets all its new licences only in its next attempt",
                      to_string(job.first()))});
  }

  Ad edits_;
  std::optional<std::string> loan_;  // set if running jobs' tokens change at once
  Selection selection_;
  const Dependencies* dependencies_ = nullptr;
  std::vector<ClusterJobs> records_;  // of the chosen jobs, for the site's filter
  std::deque<Chosen> unchecked_;
  std::deque<Chosen> chosen_;
  bool walked_ = false;
  bool applying_ = false;
  Acted acted_;
};

}  // namespace

Result<CallHandlerPtr> make_edit(Context& context, CallId id, const Caller& caller, ActOnJobs request) {
  for (const auto& entry : request.edits) ALLOT_TRY(check_editable(entry.first));
  ALLOT_ASSIGN(Ad edits, checked_ad(request.edits, nullptr));
  if (const auto* dependency = edits.find(attr::kDependency); dependency != nullptr && !dependency->literal()) {
    return fail("{} must be a string, in double quotes", attr::kDependency);
  }
  ALLOT_TRY(check_nice(context.pool, caller, edits));
  ALLOT_ASSIGN(Selection selection,
               Selection::of(context, std::move(request.filter), caller, context.pool.is_admin(caller)));
  auto loan = request.tokens_at_once ? std::optional(request.holder) : std::nullopt;
  return CallHandlerPtr(
      std::make_unique<EditCall>(context, id, caller, std::move(edits), std::move(loan), std::move(selection)));
}

}  // namespace allot::submit
