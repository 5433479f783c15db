#include "submit/core/calls/actions.h"

#include <csignal>

#include "submit/core/calls/requeue_ended.h"
#include "submit/core/calls/token_calls.h"
#include "submit/core/lifecycle/lifecycle.h"

namespace allot::submit {
namespace {

class Action : public CallHandler {
 public:
  Action(Context& context, CallId id, const Caller& caller, ActOnJobs request, Selection selection)
      : CallHandler(context, id, caller),
        request_(std::move(request)),
        selection_(std::move(selection)),
        last_cluster_(context.counters.last_cluster) {}

  Progress step() override {
    if (context_.disk_problem && request_.action != JobAction::signal)
      return refuse(Error{*context_.disk_problem, true});
    int64_t changes = 0;
    const bool at_end = selection_.walk([&](Block& block, const ProcRange& procs) {
      if (block.cluster->number > last_cluster_) return false;
      if (permit(context_, caller_, selection_, block, procs.count, acted_)) act(block, procs);
      return ++changes < kBlocksInACommit / 4;
    });
    if (!at_end && selection_.cursor().cluster <= last_cluster_) return Progress::after_commit;
    if (refusal_ && acted_.changed == 0) return refuse(*refusal_);
    if (is_requeue(request_.action) && selection_.names_only_ids()) return Progress::handed_over;
    Answer reply = make_answer(acted_);
    reply.warnings = selection_.warnings();
    return answer(std::move(reply), caller_.uid);
  }

  bool outlives_caller() const override { return true; }

  CallHandlerPtr successor() override {
    return make_requeue_of_ended(context_, id_, caller_, std::move(selection_),
                                 request_.action == JobAction::requeue_held, acted_);
  }

 private:
  std::string reason(std::string_view done) const {
    return request_.reason.empty() ? fmt::format("{} by {}", done, caller_.user) : request_.reason;
  }

  bool is_admins_hold(const Block& block) const {
    return !request_.as_user && block.cluster->owner->uid != caller_.uid;
  }
  // Parsed when it is first needed, and once for each block.
  const Ad& ad_of(const Block& block) {
    if (!viewed_) viewed_ = context_.queue.view(block);
    return viewed_->ad;
  }

  bool is_held_by_admin(const Block& block) { return flag_of(ad_of(block), attr::kHeldByAdmin); }

  bool may_run_again(const Block& block) {
    if (ad_of(block).get_boolean(attr::kRequeue).value_or(true)) return true;
    refusal_ = fail("Requested operation is presently disabled for job {}: it may not be run a second time",
                    to_string(block.key()));
    return false;
  }

  bool may_release_tokens(const Block& block) {
    const Result<Tres> tokens = tokens_to_release(*block.attempt(), request_);
    if (!tokens) refusal_ = tokens.error();
    return tokens.has_value();
  }

  bool suits(const Block& block) {
    const bool runs = block.status == JobStatus::running;
    switch (request_.action) {
      case JobAction::remove:
        return block.status != JobStatus::removed || request_.force;
      case JobAction::hold:
        if (block.status == JobStatus::held) return is_admins_hold(block) && !is_held_by_admin(block);
        return block.status == JobStatus::idle || (runs && may_run_again(block));
      case JobAction::release:
        return block.status == JobStatus::held;
      case JobAction::requeue:
      case JobAction::requeue_held:
        if (!runs) return request_.action == JobAction::requeue_held && block.status == JobStatus::idle;
        return !flag_of(ad_of(block), attr::kAttached) && may_run_again(block);
      case JobAction::signal:
        return block.attempt() != nullptr;
      case JobAction::release_token:
        return runs && may_release_tokens(block);
      case JobAction::finish:
        return runs && !block.attempt()->stop && given(ad_of(block), attr::kCmd) == nullptr;
      default:
        return false;
    }
  }

  void act(Block& block, const ProcRange& procs) {
    viewed_.reset();
    if (!suits(block)) {
      acted_.wrong_state += procs.count;
      return;
    }
    if (request_.action == JobAction::release && is_held_by_admin(block) && !oversees(context_, caller_, block)) {
      acted_.denied += procs.count;
      return;
    }
    acted_.changed += procs.count;
    if (request_.action == JobAction::signal) return signal(block);
    const bool by_admin = is_admins_hold(block);
    Jobs jobs = viewed_ ? context_.queue.take(block, procs, *std::move(viewed_)) : context_.queue.take(block, procs);
    change(jobs, by_admin);
    settle(context_, std::move(jobs));
  }

  void signal(const Block& block) {
    if (!context_.connected) {
      refusal_ = negotiator_away("no signal can be sent");
      --acted_.changed;
    }
    context_.send({SignalClaim{block.attempt()->claim.id, request_.signal, request_.target, request_.step}});
  }

  void change(Jobs& jobs, bool by_admin) {
    switch (request_.action) {
      case JobAction::remove:
        if (request_.force) stop_attempt(context_, jobs, reason("removed"), true);
        if (request_.force) jobs.ad.erase(attr::kLeaveJobInQueue);
        if (status_of(jobs.ad) != JobStatus::removed) remove_jobs(context_, jobs, reason("removed"), caller_.uid);
        return;
      case JobAction::hold:
      case JobAction::requeue_held:
        return hold_jobs(context_, jobs, {.reason = reason("held"), .by_admin = by_admin});
      case JobAction::release:
        return release_jobs(context_, jobs, reason("released"));
      default:
        break;
    }
    if (!jobs.attempt) return;
    if (request_.action == JobAction::release_token) {
      apply_release(context_, jobs, request_);
    } else if (request_.action == JobAction::requeue) {
      jobs.attempt->requeue = true;
      stop_attempt(context_, jobs, reason("requeued"));
    } else {
      jobs.attempt->finished_with = request_.exit_code;
      stop_attempt(context_, jobs, "its allocation was given up");
    }
  }

  ActOnJobs request_;
  Selection selection_;
  int64_t last_cluster_;  // jobs that are submitted while it is under way are not touched
  Acted acted_;
  std::optional<Jobs> viewed_;
  std::optional<Error> refusal_;
};

}  // namespace

bool oversees(const Context& context, const Caller& caller, const Block& block) {
  return context.pool.oversees(caller, block.tally != nullptr ? block.tally->first.account : "");
}

bool permit(const Context& context, const Caller& caller, const Selection& selection, const Block& block, int64_t count,
            Acted& acted) {
  if (block.cluster->owner->uid == caller.uid || oversees(context, caller, block)) return true;
  if (selection.names_jobs()) acted.denied += count;
  return false;
}

Result<CallHandlerPtr> make_action(Context& context, CallId id, const Caller& caller, ActOnJobs request) {
  constexpr size_t kLongestReason = 4096;
  if (request.action == JobAction::signal && (request.signal < 0 || request.signal >= NSIG)) {
    return fail("{} is not a signal", request.signal);
  }
  if (request.reason.size() > kLongestReason) return fail("the reason is longer than {} bytes", kLongestReason);
  ALLOT_ASSIGN(Selection selection,
               Selection::of(context, std::move(request.filter), caller, context.pool.is_admin(caller)));
  return CallHandlerPtr(std::make_unique<Action>(context, id, caller, std::move(request), std::move(selection)));
}

}  // namespace allot::submit
