#include "submit/core/calls/calls.h"

#include "config/privacy/viewer.h"
#include "schema/posix/frames.h"
#include "schema/proto/forecast.h"
#include "schema/proto/pool_calls.h"
#include "submit/core/calls/actions.h"
#include "submit/core/calls/cluster_watch.h"
#include "submit/core/calls/edit.h"
#include "submit/core/calls/explanation.h"
#include "submit/core/calls/job_output.h"
#include "submit/core/calls/listing.h"
#include "submit/core/calls/submission.h"
#include "submit/core/calls/token_calls.h"
#include "submit/core/calls/waiting_list.h"
#include "submit/core/lifecycle/past_jobs.h"

namespace allot::submit {
namespace {

// The link must carry a forwarded call with its caller.
constexpr size_t kLongestForwardedCall = posix::kMaxFrameBytes / 2;

class Forwarding : public CallHandler {
 public:
  Forwarding(Context& context, CallId id, const Caller& caller, Call call)
      : CallHandler(context, id, caller), call_(std::move(call)) {}

  Progress step() override {
    if (!context_.connected) return on_disconnected();
    if (std::exchange(sent_, true)) return Progress::waiting;
    context_.flush_demand();
    context_.send({ForwardedCall{id_, caller_, std::move(call_)}});
    return Progress::waiting;
  }

  // It keeps its place in line for as long as the negotiator works on it.
  bool outlives_caller() const override { return sent_; }
  Progress on_answer(const Answer& theirs) override { return answer(theirs); }
  Progress on_disconnected() override {
    return refuse(negotiator_away(sent_ ? "it is not known whether it did this" : "this cannot be done now"));
  }

 private:
  Call call_;
  bool sent_ = false;
};

Answer policy_for(const config::Rulebook& rules, const Caller& caller) {
  const config::Viewer viewer(&rules, caller);
  if (viewer.sees_all()) return make_answer(rules.policy());
  Policy policy = rules.policy();
  viewer.hide_in(policy);
  return make_answer(policy);
}

template <class Request>
Result<Request> body_of(const Call& call) {
  if (auto request = wire::decode<Request>(call.body)) return *std::move(request);
  return fail("the tool sent a malformed {}", call.method);
}

}  // namespace

Status Calls::open(CallId id, const Caller& caller, const Call& call, bool from_negotiator) {
  Entry entry{.uid = caller.uid};
  if (call.method == ListJobs::kMessageName) {
    ALLOT_ASSIGN(ListJobs request, body_of<ListJobs>(call));
    // What the negotiator asks for ends up on the web page, so it has no private attribute, even of its own jobs.
    Caller reader = caller;
    if (from_negotiator) reader.uid = UINT32_MAX;
    ALLOT_ASSIGN(entry.handler, make_listing(context_, id, reader, std::move(request),
                                             !from_negotiator && context_.pool.is_admin(caller)));
  } else if (call.method == ExplainJob::kMessageName) {
    ALLOT_ASSIGN(const ExplainJob request, body_of<ExplainJob>(call));
    entry.handler = make_explanation(context_, id, caller, context_.task_numbers.resolve(request.job));
  } else if (call.method == WatchCluster::kMessageName) {
    if (!from_negotiator) return fail("only submit daemons ask one another for {}", call.method);
    ALLOT_ASSIGN(const WatchCluster request, body_of<WatchCluster>(call));
    const JobSelector jobs = context_.task_numbers.resolve(JobSelector{request.number});
    entry.handler = make_cluster_watch(context_, id, caller, jobs, request.seen);
    entry.awaited_cluster = jobs.cluster;
    waits_.emplace(jobs.cluster, id);
  } else if (call.method == ListWaiting::kMessageName && from_negotiator) {
    entry.handler = make_waiting_list(context_, id, caller);
  } else if (from_negotiator) {
    return fail("a submit daemon does not answer {} for the negotiator", call.method);
  } else if (call.method == Submit::kMessageName) {
    ALLOT_ASSIGN(Submit request, body_of<Submit>(call));
    entry.handler = make_submission(context_, id, caller, std::move(request));
  } else if (call.method == ActOnJobs::kMessageName) {
    ALLOT_ASSIGN(ActOnJobs request, body_of<ActOnJobs>(call));
    const bool is_edit = request.action == JobAction::edit;
    if (is_edit) entry.line = {LineKind::edits, caller.uid};
    if (is_requeue(request.action) && !request.filter.ids.empty()) entry.line = {LineKind::requeues, 0};
    ALLOT_ASSIGN(entry.handler, (is_edit ? make_edit : make_action)(context_, id, caller, std::move(request)));
  } else if (call.method == TakeTokens::kMessageName) {
    ALLOT_ASSIGN(TakeTokens request, body_of<TakeTokens>(call));
    request.job = context_.task_numbers.resolve(request.job);
    ALLOT_ASSIGN(entry.handler, make_take(context_, id, caller, std::move(request)));
  } else if (call.method == WaitForJobs::kMessageName) {
    ALLOT_ASSIGN(WaitForJobs request, body_of<WaitForJobs>(call));
    request.jobs = context_.task_numbers.resolve(std::move(request.jobs));
    ALLOT_ASSIGN(entry.handler, make_wait(context_, id, caller, request));
    entry.awaited_cluster = request.jobs.cluster;
    waits_.emplace(request.jobs.cluster, id);
  } else if (call.method == ReadJobOutput::kMessageName) {
    ALLOT_ASSIGN(ReadJobOutput request, body_of<ReadJobOutput>(call));
    request.job = context_.task_numbers.resolve(request.job);
    entry.handler = make_output_read(context_, id, caller, request);
  } else if (call.method == ImportJobs::kMessageName) {
    ALLOT_ASSIGN(const ImportJobs request, body_of<ImportJobs>(call));
    ALLOT_TRY(import_jobs(context_, caller, request));
    context_.effects.replies.push_back({id, make_answer(Done{})});
  } else if (call.method == ReserveCluster::kMessageName) {
    entry.handler = make_reservation(context_, id, caller);
  } else if (call.method == GetPolicy::kMessageName && context_.pool.rules() != nullptr) {
    context_.effects.replies.push_back({id, policy_for(*context_.pool.rules(), caller)});
  } else if (call.method.size() + call.body.size() > kLongestForwardedCall) {
    return fail("a request to the negotiator may be {} MiB at most", kLongestForwardedCall >> 20);
  } else {
    entry.handler = std::make_unique<Forwarding>(context_, id, caller, call);
    if (call.method.starts_with("List")) entry.line = {LineKind::listings, caller.uid};
  }
  if (entry.line) lines_[*entry.line].push_back(id);
  if (entry.handler) entries_.emplace(id, std::move(entry));
  return {};
}

void Calls::begin(CallId id, const Caller& caller, const Call& call, bool from_negotiator) {
  Status opened;
  context_.turns.run(caller.uid, [&] {
    const classad::Meter meter(classad::kJobAllowance);
    opened = open(id, caller, call, from_negotiator);
  });
  if (!opened) {
    context_.effects.replies.push_back({id, refuse(opened.error())});
    return;
  }
  const auto found = entries_.find(id);
  if (found == entries_.end() || (found->second.line && lines_.at(*found->second.line).front() != id)) return;
  context_.turns.is_over() ? resume(id) : deliver(id, &CallHandler::step);
}

void Calls::deliver(CallId id, const std::function<Progress(CallHandler&)>& event) {
  const auto found = entries_.find(id);
  if (found != entries_.end()) context_.turns.run(found->second.uid, [&] { advance(id, event); });
}

void Calls::advance(CallId id, const std::function<Progress(CallHandler&)>& event) {
  const auto found = entries_.find(id);
  const Progress progress = event(*found->second.handler);
  if (progress == Progress::done) end(id);
  if (progress == Progress::handed_over) found->second.handler = found->second.handler->successor();
  if (progress == Progress::again || progress == Progress::handed_over) resume(id);
  if (progress == Progress::after_commit) after_commit_.push_back(id);
}

void Calls::resume(CallId id) {
  const auto found = entries_.find(id);
  if (found == entries_.end() || std::exchange(found->second.scheduled, true)) return;
  context_.turns.post(found->second.uid, [this, id] { take_turn(id); });
}

void Calls::end(CallId id) {
  const auto ended = entries_.extract(id);
  if (const auto cluster = ended.mapped().awaited_cluster) waits_.erase({*cluster, id});
  const std::optional<Line> key = ended.mapped().line;
  if (!key) return;
  std::deque<CallId>& line = lines_.at(*key);
  const bool was_under_way = line.front() == id;
  std::erase(line, id);
  if (was_under_way && !line.empty()) resume(line.front());
  if (line.empty()) lines_.erase(*key);
}

void Calls::drop(CallId id) {
  const auto found = entries_.find(id);
  if (found == entries_.end() || found->second.handler->outlives_caller()) return;
  found->second.handler->on_dropped();
  end(id);
}

void Calls::on_disconnected() {
  std::vector<CallId> ids;
  ids.reserve(entries_.size());
  for (const auto& entry : entries_) ids.push_back(entry.first);
  for (const CallId id : ids) deliver(id, &CallHandler::on_disconnected);
}

void Calls::on_cluster_moved(int64_t cluster) {
  for (auto at = waits_.lower_bound({cluster, CallId{}}); at != waits_.end() && at->first == cluster; ++at) {
    resume(at->second);
  }
}

void Calls::on_effects_taken() {
  for (const CallId id : std::exchange(after_commit_, {})) resume(id);
}

void Calls::take_turn(CallId id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return;
  found->second.scheduled = false;
  advance(id, &CallHandler::step);
}

}  // namespace allot::submit
