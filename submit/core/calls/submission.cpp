#include "submit/core/calls/submission.h"

#include <algorithm>
#include <iterator>

#include "schema/base/clock.h"
#include "submit/core/admission/job_admission.h"
#include "submit/core/admission/proc_spans.h"
#include "submit/core/admission/slurm_options.h"
#include "submit/core/calls/admitting_call.h"
#include "submit/core/lifecycle/event_log.h"
#include "submit/core/lifecycle/lifecycle.h"
#include "submit/core/lifecycle/remote_namesakes.h"

namespace allot::submit {
namespace {

constexpr size_t kLongestKey = 256;
// The negotiator reads, and may keep, each request that differs in full.
constexpr size_t kMostDifferingBytes = size_t{1} << 30;

void issue_receipt(Context& context, const Receipt& receipt) {
  context.counters.last_cluster = std::max(context.counters.last_cluster, receipt.cluster);
  context.receipts.add(receipt);
  context.effects.changes.receipts.push_back(receipt);
}

std::optional<int64_t> next_cluster(const Context& context) {
  return context.ids.next(context.pool.settings().jobs.first_id);
}

// For a call that needs an id where none is left. It is stepped again when the negotiator has answered, or is lost.
Result<Progress> await_ids(Context& context, CallId call) {
  if (auto why = context.ids.why_none_will_come()) return *std::move(why);
  context.awaiting_ids.push_back(call);
  return Progress::waiting;
}

// Drops what only the submit daemon sets.
Status drop_daemons_attributes(AdText& text, const Caller& caller) {
  for (auto at = text.begin(); at != text.end();) {
    const auto& [name, expression] = *at;
    if (iequals(name, attr::kOwner) && expression != classad::quote(caller.user)) {
      return fail("{} = {} cannot be set: a job belongs to the user who submits it, {}", name, expression, caller.user);
    }
    const bool kept = attr::description_of(name).setter == attr::Setter::user;
    at = kept ? std::next(at) : text.erase(at);
  }
  return {};
}

class Submission : public AdmittingCall {
 public:
  Submission(Context& context, CallId id, const Caller& caller, Submit request)
      : AdmittingCall(context, id, caller), request_(std::move(request)), namesakes_(context, id) {}

  Progress step() override {
    const Receipt* earlier = earlier_receipt();
    return earlier != nullptr ? acknowledge(earlier->cluster, earlier->count) : AdmittingCall::step();
  }

  Progress on_admitted(const Admitted& admitted) override {
    // The same submission, sent again, may have been queued meanwhile and be what fills the cap.
    return AdmittingCall::on_admitted(earlier_receipt() != nullptr ? Admitted{admitted.id} : admitted);
  }

  Progress on_answer(const Answer& answer) override {
    return namesakes_.on_answer(answer) ? step() : AdmittingCall::on_answer(answer);
  }
  Progress on_disconnected() override {
    return namesakes_.on_disconnected() ? step() : AdmittingCall::on_disconnected();
  }

 private:
  // A block that has passed admission.
  struct Prepared {
    ProcRange procs;
    std::string ad;
    std::shared_ptr<const IndexKeys> keys;
    const Dependencies* dependencies = nullptr;
    const std::string* log = nullptr;
    bool periodic = false;
    bool reads_cluster_id = false;
  };

  static bool waits_for_namesakes(const Prepared& block) {
    return block.dependencies != nullptr && !block.dependencies->any && !block.keys->name.empty() &&
           has_singleton(*block.dependencies);
  }

  const Receipt* earlier_receipt() const { return context_.receipts.find(caller_.uid, request_.idempotency_key); }
  Error coded(const char* code, RefusalCause cause, const Error& error) {
    return refused({.message = error.message, .code = code, .cause = cause});
  }

  Result<Progress> advance() override {
    if (context_.disk_problem) return Error{*context_.disk_problem, true};
    if (!submitted_ad_ && filter_.is_due()) return ask_filter();
    if (request_.jobs.cluster == 0 && !next_cluster(context_)) return await_ids(context_, id_);
    if (!submitted_ad_) ALLOT_TRY(within_allowance([this] { return begin(); }));
    while (next_span_ < spans_.size()) {
      ALLOT_TRY(within_allowance([this] { return prepare_next(); }));
      if (next_span_ < spans_.size() && context_.turns.is_over()) return Progress::again;
    }
    ALLOT_ASSIGN(const bool looking, targets_.look_up(id_));
    if (looking) return Progress::waiting;
    if (const auto first = std::ranges::find_if(prepared_, waits_for_namesakes); first != prepared_.end()) {
      if (namesakes_.look_up(caller_, first->keys->name)) return Progress::waiting;
      warn(namesakes_.warnings());
    }

    ALLOT_ASSIGN(record_.number, choose_number());
    const Dependencies* checked = nullptr;
    for (const Prepared& block : prepared_) {
      if (block.dependencies == nullptr || std::exchange(checked, block.dependencies) == block.dependencies) continue;
      const Status known = targets_.check(*block.dependencies, {record_.number, block.procs.first}, own_procs());
      if (!known) return coded("ERR_INVALID_DEPENDENCY", RefusalCause::invalid_dependency, known.error());
    }
    if (const auto most = context_.pool.settings().jobs.max_queued; most && context_.queue.size() + count_ > *most) {
      return Error{
          fmt::format(
              "the queue has {} jobs and may have {} (MaxJobCount or MAX_JOBS_SUBMITTED), so it cannot take {} more",
              context_.queue.size(), *most, count_),
          count_ <= *most};
    }
    ALLOT_ASSIGN(const std::optional<TaskIds> tasks, place_tasks());
    ALLOT_ASSIGN(const bool asked, counts_.ask());
    if (asked) return Progress::waiting;
    if (!request_.test_only && count_ > 0) enqueue(tasks);
    return acknowledge(record_.number, count_);
  }

  // The filter may set what only an operator may, so the caller's own words are checked before it.
  Status check_privileges(const AdText& text) const {
    AdText privileged;
    for (const attr::Name name : {attr::kNice, attr::kFixedPriority, attr::kAdminComment}) {
      if (const auto found = text.find(name); found != text.end()) privileged.insert(*found);
    }
    ALLOT_ASSIGN(const Ad ad, Ad::from_text(privileged));
    return check_nice(context_.pool, caller_, ad);
  }

  Result<Progress> ask_filter() {
    ALLOT_TRY(check_caller());
    ALLOT_TRY(check_privileges(request_.jobs.ad));
    for (const JobBlock& block : request_.jobs.blocks) ALLOT_TRY(check_privileges(block.ad));
    filter_.ask(
        {.jobs = {request_.jobs}, .shape = request_.slurm ? std::optional(request_.slurm->shape) : std::nullopt});
    return Progress::waiting;
  }

  Status take_changes(const FilterVerdict& verdict) override {
    apply_changes(request_.jobs.ad, verdict.changes);
    for (const BlockChanges& block : verdict.blocks)
      apply_changes(request_.jobs.blocks.at(block.block).ad, block.changes);
    filtered_ = true;
    if (!request_.slurm) {
      warn(verdict.notes);
      return {};
    }
    if (verdict.shape) request_.slurm->shape = *verdict.shape;
    notes_ = verdict.notes;
    // The tool takes a QoS among the choices to mean that the pool has none.
    chosen_ = verdict.changes;
    chosen_.erase(std::string(attr::kQos));
    return {};
  }

  // Only a submission that knows its number can name its own jobs.
  const std::vector<ProcRange>& own_procs() const {
    static const std::vector<ProcRange> none;
    return request_.jobs.cluster != 0 ? record_.procs : none;
  }

  Result<int64_t> choose_number() const {
    const int64_t wanted = request_.jobs.cluster;
    if (wanted == 0) return *next_cluster(context_);
    const Receipt* receipt = context_.receipts.find(wanted);
    if (receipt == nullptr || receipt->uid != caller_.uid || receipt->count != 0) {
      return fail("cluster {} is not reserved for this submission; submit it again", wanted);
    }
    return wanted;
  }

  Status check_caller() const {
    if (context_.pool.rules() == nullptr) return negotiator_away("this submit daemon has no policy yet");
    const Identity& identity = context_.identity;
    if (caller_.uid == 0 && !context_.pool.settings().jobs.allow_root.value_or(!identity.spans_machines)) {
      return fail("this pool does not run root's jobs: submit as another user, or set ALLOW_ROOT_JOBS = true");
    }
    if (request_.idempotency_key.size() > kLongestKey) return fail("the idempotency key is over {} bytes", kLongestKey);
    return {};
  }

  void take_choices(Ad& ad, const Ad& choices) {
    for (const auto& [name, expr] : choices.own()) {
      chosen_.insert_or_assign(name, expr.unparse());
      ad.erase(name);
      if (given(choices, name) != nullptr) ad.set(name, expr);
    }
  }

  Status begin() {
    ALLOT_TRY(check_caller());
    ALLOT_ASSIGN(spans_, ordered_spans(request_.jobs.blocks));
    for (const Span& span : spans_) {
      append_procs(record_.procs, span.procs);
      count_ += span.procs.count;
    }
    const JobSettings& limits = context_.pool.settings().jobs;
    if (count_ > limits.max_per_submission) {
      return fail("the submission has {} jobs, and MAX_JOBS_PER_SUBMISSION is {}", count_, limits.max_per_submission);
    }
    ALLOT_TRY(drop_daemons_attributes(request_.jobs.ad, caller_));
    ALLOT_ASSIGN(Ad ad, checked_ad(request_.jobs.ad, nullptr));
    if (count_ > 0 && given(ad, attr::kArrayTasks) != nullptr && limits.max_array_size &&
        last_proc(record_.procs.back()) >= *limits.max_array_size) {
      return coded("ERR_INVALID_ARRAY", RefusalCause::invalid_array,
                   fail("array index {} is not below MaxArraySize, {}", last_proc(record_.procs.back()),
                        *limits.max_array_size));
    }
    if (request_.slurm) take_choices(ad, slurm_adjustments(context_.pool, ad));
    // Slurm queues the job of a user who asks for a priority, and gives it the usual one.
    if (request_.slurm && ad.contains(attr::kFixedPriority) && !context_.pool.oversees(caller_, "")) {
      ad.erase(attr::kFixedPriority);
      chosen_.emplace(attr::kFixedPriority, "undefined");
    }
    if (Ad sizes;
        request_.slurm && !request_.slurm->features_must_match && write_uneven_share(sizes, request_.slurm->shape))
      take_choices(ad, sizes);
    ad.set(attr::kOwner, caller_.user);
    ad.set(attr::kOwnerUid, caller_.uid);
    ad.set(attr::kOwnerGid, caller_.gid);
    for (const attr::Name name : {attr::kQDate, attr::kEnteredCurrentStatus})
      ad.set(name, unix_seconds(context_.now.wall));
    ad.set(attr::kQDateMs, context_.now.wall.time_since_epoch().count());
    for (const attr::Name name :
         {attr::kNumJobStarts, attr::kNumRestarts, attr::kNumJobCompletions, attr::kNumHolds,
          attr::kRemoteWallClockTime, attr::kRemoteUserCpu, attr::kRemoteSysCpu, attr::kJobPrio}) {
      if (given(ad, name) == nullptr) ad.set(name, 0);
    }
    submitted_ad_ = std::make_shared<const Ad>(std::move(ad));
    record_.owner = caller_;
    ALLOT_ASSIGN(draft_.number, choose_number());
    draft_.owner = std::make_shared<const Caller>(caller_);
    draft_.procs = record_.procs;
    match_names_ = context_.pool.match_names();
    return {};
  }

  void fill_in_state(const Ad& ad, const Dependencies* dependencies, Ad& filled) const {
    const bool held = status_of(ad) == JobStatus::held;
    filled.set(attr::kJobStatus, static_cast<int>(held ? JobStatus::held : JobStatus::idle));
    if (held) {
      filled.set(attr::kHoldReason, ad.get_string(attr::kHoldReason).value_or("submitted on hold at user's request"));
      filled.set(attr::kHoldReasonCode, static_cast<int>(kHeldAtSubmission));
      filled.set(attr::kHoldReasonSubCode, 0);
    } else if (dependencies == nullptr && number_of(ad, attr::kDeferralTime) <= number_of(ad, attr::kQDate)) {
      filled.set(attr::kEligibleDate, ad.get(attr::kQDate));
    }
    if (dependencies != nullptr && count_ > 1 && has_singleton(*dependencies)) {
      filled.set(attr::kMaxRunning, 1);
    }
  }

  // What admission fills in for the first block becomes part of the cluster's ad. A later block keeps what differs.
  std::string own_part(const Ad& job, const Ad& filled) {
    if (prepared_.empty()) {
      first_filled_ = filled;
      Ad whole = *submitted_ad_;
      whole.update(filled);
      record_.ad = whole.own_text();
      std::erase_if(record_.ad, [](const auto& entry) { return entry.second == "undefined"; });
    }
    Ad own = job;
    for (const auto& [name, expr] : first_filled_.own()) {
      const classad::Expr* mine = job.find(name);
      own.set(name, mine != nullptr ? *mine : classad::Expr());
    }
    BlockAd differing{own.own_text()};
    drop_id(differing.ad);
    std::erase_if(differing.ad, [&](const auto& entry) {
      const classad::Expr* shared = first_filled_.find(entry.first);
      if (shared == nullptr) shared = submitted_ad_->find(entry.first);
      return entry.second == (shared != nullptr ? shared->unparse() : "undefined");
    });
    std::string packed = wire::encode(differing);
    packed.shrink_to_fit();
    return packed;
  }

  Status check_block(const Jobs& jobs) const {
    if (prepared_.empty()) return check_job(context_.pool, jobs);
    // These are long, and were checked with the first block.
    Jobs brief = jobs;
    const bool env_checked = !jobs.ad.own().contains(attr::kEnvironment) && !first_had_environment_;
    if (env_checked) brief.ad.erase(attr::kEnvironment);
    if (given(brief.ad, attr::kBatchScript) != nullptr) brief.ad.set(attr::kBatchScript, "#");
    return check_job(context_.pool, brief);
  }

  // Single jobs that differ only in what they run, as a `queue from` list makes them, are admitted once.
  Decision decide(const Jobs& jobs, const AdText& own) {
    const bool plain =
        jobs.procs.count == 1 && std::ranges::all_of(own, [&](const auto& entry) {
          return attr::has_trait(entry.first, attr::kNotAdmitted) && jobs.ad.find(entry.first)->literal() != nullptr;
        });
    if (plain && plain_decision_) return *plain_decision_;
    Decision decision = admit_jobs(context_.pool, context_.now.wall, caller_, jobs.ad, jobs.procs.count);
    if (plain && spans_.size() > 1 &&
        !indexing_reads(context_.pool, *submitted_ad_, attr::names_with(attr::kNotAdmitted)))
      plain_decision_ = decision;
    return decision;
  }

  // A job with the same share of each machine is tried on the fewest that its options allow, and only if that is
  // refused on as many as it needs. A job above MaxCPUsPerNode is not refused, but would wait for ever.
  Decision decide_or_spread(Jobs& jobs, const AdText& own) {
    Decision decision = decide(jobs, own);
    if (!request_.slurm || !prepared_.empty() || given(jobs.ad, attr::kMaxNodes) != nullptr) return decision;
    const auto caps_cpus = [](const PartitionSpec& partition) { return partition.max_cpus_per_node.has_value(); };
    if (!decision.refusal && std::ranges::none_of(context_.pool.settings().partitions, caps_cpus)) return decision;
    // GPUs that no one machine has are parted as the scheduler finds them.
    JobShape parted = request_.slurm->shape;
    parted.min_nodes = std::max<int64_t>(parted.min_nodes.value_or(2), 2);
    if (Ad sizes; decision.refusal && decision.refusal->cause == RefusalCause::no_suitable_machine &&
                  !parted.max_nodes && !request_.slurm->features_must_match && write_uneven_share(sizes, parted)) {
      Decision apart = decide_with(sizes, jobs, own);
      const bool is_no_better = apart.refusal && apart.refusal->cause == RefusalCause::no_suitable_machine;
      return is_no_better ? decision : apart;
    }
    const std::optional<MachineShare> share = spread_that_fits(context_.pool, jobs.ad, request_.slurm->shape);
    if (!share) return decision;
    if (request_.slurm->features_must_match) {
      return {to_refusal(fail(RefusalCause::features_must_match,
                              "the job needs {} machines, which may not share a feature", share->machines))};
    }
    Ad sizes;
    write_share(sizes, request_.slurm->shape, *share);
    return decide_with(sizes, jobs, own);
  }

  Decision decide_with(const Ad& sizes, Jobs& jobs, const AdText& own) {
    Ad spread = *submitted_ad_;
    take_choices(spread, sizes);
    submitted_ad_ = std::make_shared<const Ad>(std::move(spread));
    jobs.ad.set_parent(submitted_ad_);
    plain_decision_.reset();
    return decide(jobs, own);
  }

  Status prepare_next() {
    if (std::ssize(prepared_) >= kMostBlocks) return too_many_blocks();
    Span& span = spans_[next_span_];
    AdText& text = request_.jobs.blocks[span.block].ad;
    ALLOT_TRY(drop_daemons_attributes(text, caller_));
    Jobs jobs{{}, &draft_, span.procs};
    ALLOT_ASSIGN(jobs.ad, checked_ad(text, submitted_ad_));
    if (prepared_.empty()) first_had_environment_ = jobs.ad.own().contains(attr::kEnvironment);
    add_id(jobs.ad, context_.identity.name, jobs.first());
    fix_begin_time(context_.now.wall, jobs);
    ALLOT_TRY(check_block(jobs));
    if (!filtered_) ALLOT_TRY(check_nice(context_.pool, caller_, jobs.ad));
    const auto dependencies = targets_.read(text_of(jobs.ad, attr::kDependency));
    if (!dependencies) return coded("ERR_INVALID_DEPENDENCY", RefusalCause::invalid_dependency, dependencies.error());

    const bool by_task = *dependencies != nullptr && DependencyTargets::is_by_task(**dependencies);
    if (span.procs.count > 1 && (by_task || indexing_reads(context_.pool, jobs.ad, kProcAttributes))) {
      if (span.procs.count > kMostBlocks) return too_many_blocks();
      jobs.procs = one_proc(span.procs.first);
      span.procs = clip(span.procs, span.procs.first + 1);
    } else {
      ++next_span_;
    }

    Decision decision = decide_or_spread(jobs, text);
    if (decision.refusal) return refused(*decision.refusal);
    if (decision.needs_pool_counts) counts_.add(decision.request, jobs.procs.count);
    warn(std::move(decision.warnings));
    fill_in_state(jobs.ad, *dependencies, decision.filled);
    jobs.ad.update(decision.filled);
    ALLOT_TRY(heed(context_.pool.requirements().judge(jobs.ad, jobs.procs, context_.now.wall)));
    ALLOT_ASSIGN(IndexKeys keys, index_keys_of(jobs.ad, match_names_));
    if (!prepared_.empty()) keys.demand.share_with(prepared_.back().keys->demand);
    const bool as_before = !prepared_.empty() && *prepared_.back().keys == keys;
    if (!as_before) request_bytes_ += keys.demand.bulk_text().size() + keys.demand.sizeless.size();
    if (request_bytes_ > kMostDifferingBytes) {
      return fail("the requirements of the jobs that differ come to over {} MiB; shorten them, or submit fewer at once",
                  kMostDifferingBytes >> 20);
    }
    prepared_.push_back({jobs.procs, own_part(jobs.ad, decision.filled),
                         as_before ? prepared_.back().keys : std::make_shared<const IndexKeys>(std::move(keys)),
                         *dependencies, &*logs_.insert(path_from(jobs.ad, text_of(jobs.ad, attr::kUserLog))).first,
                         has_periodic_policy(jobs.ad), indexing_reads(context_.pool, jobs.ad, kClusterAttributes)});
    return {};
  }

  // Absent unless it is an array.
  Result<std::optional<TaskIds>> place_tasks() const {
    if (count_ == 0 || given(*submitted_ad_, attr::kArrayTasks) == nullptr) return std::optional<TaskIds>();
    const TaskIds wanted{record_.number, 0, record_.procs.front().first, last_proc(record_.procs.back())};
    if (auto placed = context_.task_numbers.place(wanted, context_.ids.task_lane(), context_.counters.next_task_id))
      return placed;
    return Error{fmt::format("not now: the arrays in the queue leave no run of {} ids for the tasks of this one",
                             wanted.last_proc - wanted.first_proc + 1),
                 true};
  }

  void enqueue(const std::optional<TaskIds>& tasks) {
    Queue& queue = context_.queue;
    if (tasks) {
      record_.ad.insert_or_assign(std::string(attr::kArrayBaseId), std::to_string(tasks->base));
      context_.task_numbers.add(*tasks);
      context_.counters.next_task_id = tasks->base + tasks->last_proc + 1;
      context_.effects.changes.task_ids.push_back(*tasks);
    }
    issue_receipt(context_, {record_.number, caller_.uid, request_.idempotency_key, count_});
    Cluster& cluster = queue.add_cluster(record_);
    for (Prepared& block : prepared_) {
      if (!block.log->empty()) log_submission(context_, cluster, block.procs, *block.log);
      Extras extras;
      if (block.dependencies != nullptr) {
        extras.dependencies = targets_.bind(*block.dependencies, cluster, block.procs.first, block.keys->name);
        if (waits_for_namesakes(block))
          std::ranges::copy(namesakes_.terms(), std::back_inserter(extras.dependencies->terms));
      }
      const bool decided = extras.dependencies && verdict_of(*extras.dependencies).state != DependencyState::open;
      Block& added = queue.add(cluster, block.procs, std::move(block.ad), std::move(extras), *block.keys);
      added.stale = decided || (block.reads_cluster_id && record_.number != draft_.number) ||
                    match_names_ != context_.pool.match_names();
      if (added.stale || block.periodic) queue.review_at(added, context_.now.wall);
    }
    if (flag_of(*submitted_ad_, attr::kAttached)) context_.attachments[cluster.number] = {};
  }

  Progress acknowledge(int64_t cluster, int64_t count) {
    if (const auto attachment = context_.attachments.find(cluster); attachment != context_.attachments.end())
      attachment->second.holder = id_;
    Submitted submitted{cluster, count, context_.identity.name, std::move(chosen_)};
    submitted.notes = std::move(notes_);
    submitted.reads_placement = true;
    Answer reply = make_answer(submitted);
    reply.warnings = std::move(warnings_);
    return answer(std::move(reply), caller_.uid);
  }

  Submit request_;
  RemoteNamesakes namesakes_;

  AdPtr submitted_ad_;
  AdText chosen_;
  bool filtered_ = false;
  std::vector<std::string> notes_;
  Cluster draft_;  // with the number that it would have had when it came
  MatchNames match_names_;
  std::vector<Span> spans_;
  size_t next_span_ = 0;
  int64_t count_ = 0;
  size_t request_bytes_ = 0;

  ClusterRecord record_;
  Ad first_filled_;
  std::optional<Decision> plain_decision_;
  bool first_had_environment_ = false;
  std::set<std::string> logs_;
  std::vector<Prepared> prepared_;
};

class ClusterReservation : public CallHandler {
 public:
  using CallHandler::CallHandler;

  Progress step() override {
    if (context_.disk_problem) return refuse(Error{*context_.disk_problem, true});
    const std::optional<int64_t> number = next_cluster(context_);
    if (!number) {
      const Result<Progress> waits = await_ids(context_, id_);
      return waits ? *waits : refuse(waits.error());
    }
    issue_receipt(context_, {*number, caller_.uid});
    return answer(make_answer(Submitted{*number, 0, context_.identity.name}));
  }
};

}  // namespace

CallHandlerPtr make_reservation(Context& context, CallId id, const Caller& caller) {
  return std::make_unique<ClusterReservation>(context, id, caller);
}

CallHandlerPtr make_submission(Context& context, CallId id, const Caller& caller, Submit request) {
  return std::make_unique<Submission>(context, id, caller, std::move(request));
}

}  // namespace allot::submit
