#include "submit/core/submit_core.h"

#include "submit/core/calls/calls.h"
#include "submit/core/calls/wait_reason.h"
#include "submit/core/launch/job_launch.h"
#include "submit/core/lifecycle/amendments.h"
#include "submit/core/lifecycle/attempts.h"
#include "submit/core/lifecycle/claim_inbox.h"
#include "submit/core/lifecycle/lifecycle.h"
#include "submit/core/lifecycle/remote_watches.h"
#include "submit/core/lifecycle/reviewer.h"
#include "submit/core/lifecycle/session.h"

namespace allot::submit {
namespace {

constexpr int64_t kDefaultHistoryBytes = int64_t{1} << 30;
constexpr Seconds kLeastClockStep{1};
// The negotiator's own calls are numbered from here, apart from the service's.
constexpr uint64_t kFirstInnerCall = uint64_t{1} << 63;

}  // namespace

struct SubmitCore::Parts {
  Parts(Identity identity, Now now) : context(std::move(identity), now) {}

  Context context;
  Calls calls{context};
  Reviewer reviewer{context};
  ClaimInbox inbox{context};
  RemoteWatches remote_watches{context};
  QueueCounters stored_counters;
  int64_t usage_stored = 0;              // the last serial that the negotiator has
  std::map<CallId, CallId> inner_calls;  // the negotiator's ids
  uint64_t next_inner_call = kFirstInnerCall;
  bool has_detached = false;

  void on(std::monostate) {}
  void on(const Policy& policy) { on_policy(context, policy); }
  void on(const PolicyChange& change) { on_policy_change(context, change); }
  void on(const MachineKinds& machines) { on_machine_kinds(context, machines); }
  void on(const QueueDirectory& directory) {
    context.ids.on_directory(directory);
    remote_watches.ask_again();
    resume_awaiting_ids();
  }
  void on(const Offer& offer) { inbox.add(offer); }
  void on(const ClaimEnded& ended) { inbox.add(ended); }
  void on(const ClaimProgress& progress) { on_claim_progress(context, progress); }
  void on(const UsageStored& stored) {
    usage_stored = stored.serial;
    on_usage_stored(context, stored.serial);
  }
  void on(const GroupBlocked& blocked) {
    if (Group* group = context.queue.groups().find(blocked.group)) {
      context.queue.groups().set_reason(*group, wire::encode(BlockAd{reason_attributes(blocked.blocker)}));
      context.avoided.note_blocker(*group, blocked.blocker);
    }
  }
  void on(const Admitted& admitted) {
    calls.deliver(admitted.id, [&](CallHandler& handler) { return handler.on_admitted(admitted); });
  }
  void on(const WantAnswered& answered) {
    if (const std::optional<CallId> call = on_want_answered(context, answered))
      calls.deliver(*call, [&](CallHandler& handler) { return handler.on_answer({answered.refusal}); });
  }
  void on(const AmendClaim& change) { on_later_revision(context, change); }
  void on(const ForwardedAnswer& forwarded) {
    if (remote_watches.on_answer(forwarded)) return;
    calls.deliver(forwarded.id, [&](CallHandler& handler) { return handler.on_answer(forwarded.answer); });
  }
  void on(const ForwardedCall& forwarded) {
    const CallId id{next_inner_call++};
    inner_calls.emplace(id, forwarded.id);
    calls.begin(id, forwarded.caller, forwarded.call, true);
  }

  void resume_awaiting_ids() {
    for (const CallId id : std::exchange(context.awaiting_ids, {})) calls.resume(id);
  }

  void remove_cluster(int64_t number) {
    Queue& queue = context.queue;
    for (Block* block = queue.next({number, 0}); block != nullptr && block->cluster->number == number;) {
      const JobId after{number, block->key().proc + 1};
      // An allocation that its tool has finished keeps its exit code.
      if (block->status != JobStatus::removed && (block->attempt() == nullptr || !block->attempt()->finished_with)) {
        Jobs jobs = queue.take(*block, block->procs);
        remove_jobs(context, jobs, "the command that was waiting for it has gone", jobs.cluster->owner->uid);
        settle(context, std::move(jobs));
      }
      block = queue.next(after);
    }
  }

  std::optional<std::pair<WallTime, int64_t>> first_detached() {
    std::optional<std::pair<WallTime, int64_t>> first;
    if (!has_detached) return first;
    for (const auto& [cluster, attachment] : context.attachments) {
      if (!attachment.holder && (!first || attachment.deadline < first->first)) first = {attachment.deadline, cluster};
    }
    has_detached = first.has_value();
    return first;
  }

  // Deadlines are times of day, so those that were set before the clock was put back would come late by as much.
  void set_time(Now now) {
    const Millis back = std::exchange(context.now, now).wall - now.wall;
    if (back < kLeastClockStep) return;
    for (auto& entry : context.attachments) entry.second.deadline -= back;
    context.queue.on_clock_put_back();
    follow_up();
  }

  // What follows from any event.
  void follow_up() {
    if (!context.disk_problem) {
      for (auto detached = first_detached(); detached && detached->first <= context.now.wall;
           detached = first_detached()) {
        context.attachments.erase(detached->second);
        remove_cluster(detached->second);
      }
    }
    do {
      inbox.post_ready();
      reviewer.post_due();
    } while (context.turns.run_next());
    for (const int64_t cluster : context.queue.take_moved()) calls.on_cluster_moved(cluster);
    remote_watches.ask_new();
    if (auto want = context.ids.take_want(context.pool.settings().jobs.first_id)) context.send({*std::move(want)});
  }

  void answer_negotiator() {
    if (inner_calls.empty()) return;
    std::erase_if(context.effects.replies, [&](Reply& reply) {
      const auto found = inner_calls.find(reply.call);
      if (found == inner_calls.end()) return false;
      const bool more = reply.answer.more;
      context.send({ForwardedAnswer{found->second, std::move(reply.answer)}});
      if (more) calls.resume(reply.call);
      if (!more) inner_calls.erase(found);
      return true;
    });
  }

  // Housekeeping rides on commits that are needed anyway.
  void add_housekeeping(Changes& changes) {
    const JobSettings& limits = context.pool.settings().jobs;
    changes.forget_usage_to = usage_stored;
    changes.forget_receipts_below = context.receipts.forgotten_below();
    if (context.pool.rules() != nullptr && (!changes.history.empty() || changes.policy)) {
      changes.history_limits = {limits.history_jobs, limits.history_bytes.value_or(kDefaultHistoryBytes)};
    }
    if (context.counters != stored_counters) changes.counters = stored_counters = context.counters;
  }

  std::optional<RunningAttempt> attempt_of(const Block* block) {
    if (block == nullptr || block->attempt() == nullptr) return std::nullopt;
    const Claim& claim = block->attempt()->claim;
    const classad::Meter meter(classad::kJobAllowance);
    auto launch = launch_of(context.queue.view(*block), claim, context.pool.settings());
    if (!launch) return std::nullopt;
    return RunningAttempt{claim, *std::move(launch)};
  }
};

SubmitCore::SubmitCore(Identity identity, QueueImage image, Now now)
    : parts_(std::make_unique<Parts>(std::move(identity), now)) {
  parts_->stored_counters = image.counters;
  restore(parts_->context, std::move(image));
  parts_->has_detached = true;
}

SubmitCore::~SubmitCore() = default;

void SubmitCore::on_call(CallId id, const Caller& caller, const Call& call, Now now) {
  parts_->set_time(now);
  parts_->calls.begin(id, caller, call, false);
  parts_->follow_up();
}

void SubmitCore::on_reply_taken(CallId id, Now now) {
  parts_->set_time(now);
  parts_->calls.resume(id);
}

void SubmitCore::on_caller_gone(CallId id) {
  parts_->calls.drop(id);
  for (auto& [cluster, attachment] : parts_->context.attachments) {
    if (attachment.holder != id) continue;
    attachment = {{}, parts_->context.now.wall};
    parts_->has_detached = true;
  }
}

void SubmitCore::on_connected(Now now) {
  if (parts_->context.connected) on_disconnected(now);
  parts_->set_time(now);
  open_session(parts_->context);
}

void SubmitCore::on_message(const ToSubmitter& message, Now now) {
  parts_->set_time(now);
  std::visit([this](const auto& body) { parts_->on(body); }, message.body);
  parts_->follow_up();
}

void SubmitCore::on_disconnected(Now now) {
  Context& context = parts_->context;
  parts_->set_time(now);
  context.connected = false;
  context.link = {};
  parts_->inbox.clear();
  context.effects.to_negotiator.clear();
  for (const auto& entry : parts_->inner_calls) parts_->calls.drop(entry.first);
  std::erase_if(context.effects.replies, [&](const Reply& reply) { return parts_->inner_calls.contains(reply.call); });
  parts_->inner_calls.clear();
  context.ids.on_disconnected();
  parts_->remote_watches.on_disconnected();
  parts_->resume_awaiting_ids();
  parts_->calls.on_disconnected();
  parts_->follow_up();
}

void SubmitCore::on_link_backlog(size_t bytes) {
  parts_->context.link.set_unwritten(bytes);
}

void SubmitCore::on_history(const HistoryPage& page, Now now) {
  parts_->set_time(now);
  parts_->calls.deliver(page.call, [&](CallHandler& handler) { return handler.on_history(page); });
  parts_->follow_up();
}

void SubmitCore::on_filtered(CallId call, const FilterVerdict& verdict, Now now) {
  parts_->set_time(now);
  parts_->calls.deliver(call, [&](CallHandler& handler) { return handler.on_filtered(verdict); });
  parts_->follow_up();
}

void SubmitCore::on_events_written(const std::vector<int64_t>& serials) {
  auto& written = parts_->context.effects.changes.written_events;
  written.insert(written.end(), serials.begin(), serials.end());
}

void SubmitCore::on_disk_unwritable(std::string problem) {
  parts_->context.disk_problem = std::move(problem);
}

void SubmitCore::on_time(Now now) {
  parts_->set_time(now);
  parts_->context.turns.begin();
  parts_->follow_up();
}

std::optional<WallTime> SubmitCore::next_deadline() const {
  Context& context = parts_->context;
  const bool can_tell_more = context.connected && context.link.has_room() && context.queue.groups().awaits_room();
  if (context.turns.has_waiting() || can_tell_more) return context.now.wall;
  std::optional<WallTime> deadline = parts_->inbox.next_deadline();
  const auto consider = [&](WallTime time) { deadline = std::min(deadline.value_or(time), time); };
  if (context.disk_problem) return deadline;
  if (const auto review = parts_->reviewer.next_deadline()) consider(*review);
  if (const auto detached = parts_->first_detached()) consider(detached->first);
  return deadline;
}

Effects SubmitCore::take_effects() {
  Context& context = parts_->context;
  Changes& changes = context.effects.changes;
  context.flush_demand();
  context.queue.flush_changes();
  parts_->answer_negotiator();
  if (context.disk_problem) changes = {};
  if (!changes.empty()) parts_->add_housekeeping(changes);
  parts_->calls.on_effects_taken();
  parts_->reviewer.on_effects_taken();
  context.link.on_effects_taken();
  // Otherwise each event would first wait for a piece of the backlog.
  if (!context.turns.has_waiting()) context.turns.begin();
  return std::exchange(context.effects, {});
}

std::optional<RunningAttempt> SubmitCore::find_attempt(ClaimId claim) const {
  return parts_->attempt_of(parts_->context.queue.find(claim));
}

std::optional<RunningAttempt> SubmitCore::find_attempt(JobId job) const {
  return parts_->attempt_of(parts_->context.queue.find(parts_->context.task_numbers.resolve(job)));
}

const QueueDirectory& SubmitCore::directory() const {
  return parts_->context.ids.directory();
}

void SubmitCore::check_invariants() const {
  parts_->context.queue.check_invariants();
}

}  // namespace allot::submit
