#include "submit/channel/call_router.h"

#include <algorithm>
#include <array>
#include <utility>

#include <sys/socket.h>

#include "schema/base/text.h"
#include "schema/daemon/queue_link.h"
#include "schema/daemon/stream_exchange.h"
#include "schema/jobs/queue_directory.h"
#include "schema/net/splice.h"
#include "schema/proto/step.h"
#include "schema/proto/tokens.h"
#include "schema/wire/answer.h"

namespace allot::submit {
namespace {

// For a daemon that the negotiator has lost too, whose host may be dead.
constexpr Seconds kAbsentQueuePatience{2};
// Between two parts of a listing.
constexpr Seconds kSilentQueuePatience{30};

// A call about one job, or about the jobs of one cluster.
struct JobCall {
  std::string_view method;
  int64_t (*cluster)(const Call&);
};

template <class Request, auto kJob>
constexpr JobCall job_call() {
  return {Request::kMessageName,
          [](const Call& call) { return (wire::decode<Request>(call.body).value_or(Request{}).*kJob).cluster; }};
}

constexpr std::array kJobCalls{
    job_call<ExplainJob, &ExplainJob::job>(),       job_call<WaitForJobs, &WaitForJobs::jobs>(),
    job_call<LocateJob, &LocateJob::job>(),         job_call<TakeTokens, &TakeTokens::job>(),
    job_call<ReadJobOutput, &ReadJobOutput::job>(),
};

}  // namespace

template <class Request>
Result<CallRouter::Shares> CallRouter::shares_by_filter(const Call& call) const {
  Request request = wire::decode<Request>(call.body).value_or(Request{});
  const QueueDirectory& directory = handlers_.directory();
  // An id from before the upgrade may name another job elsewhere, so each goes to one daemon only.
  std::map<std::string, std::vector<JobSelector>> ids;
  if (request.filter.ids.empty() || !request.filter.users.empty()) {
    for (const QueueEntry& queue : directory.queues) ids[queue.name] = {};
  }
  for (JobSelector& id : request.filter.ids) {
    ALLOT_ASSIGN(const std::string queue, queue_of(directory, daemon_.name(), id.cluster));
    ids[queue].push_back(std::move(id));
  }
  Shares shares;
  for (auto& [queue, own] : ids) {
    request.filter.ids = std::move(own);
    shares.emplace(queue, make_call(request));
  }
  return shares;
}

Result<CallRouter::Shares> CallRouter::shares_by_job(const Call& call) const {
  const auto* const known =
      std::find_if(kJobCalls.begin(), kJobCalls.end(), [&](const JobCall& row) { return row.method == call.method; });
  if (known == kJobCalls.end()) return Shares{};
  ALLOT_ASSIGN(const std::string queue, queue_of(handlers_.directory(), daemon_.name(), known->cluster(call)));
  return Shares{{queue, {call.method, call.body}}};
}

// None for a call that is this daemon's whatever it says.
Result<CallRouter::Shares> CallRouter::shares_of(const Call& call) const {
  const QueueDirectory& directory = handlers_.directory();
  std::string named = call.queue;
  if (call.method == OpenStream::kMessageName)
    named = wire::decode<OpenStream>(call.body).value_or(OpenStream{}).submitter;
  if (named == daemon_.name()) return Shares{};
  if (find_queue(directory, named) != nullptr) return Shares{{named, {call.method, call.body}}};
  if (!named.empty()) {
    std::vector<std::string> names;
    names.reserve(directory.queues.size());
    for (const QueueEntry& queue : directory.queues) names.push_back(queue.name);
    return fail("the pool has no submit daemon named '{}', but only {}", printable(named), join(names, ", "));
  }
  if (!call.whole_pool || directory.queues.size() < 2) return Shares{};
  if (call.method == ListJobs::kMessageName) return shares_by_filter<ListJobs>(call);
  if (call.method == ActOnJobs::kMessageName) return shares_by_filter<ActOnJobs>(call);
  return shares_by_job(call);
}

bool CallRouter::is_for_others(const Call& call) const {
  const Result<Shares> shares = shares_of(call);
  return !shares || shares->size() > shares->count(daemon_.name());
}

void CallRouter::on_directory() {
  for (auto& [name, links] : links_) {
    if (const QueueEntry* queue = find_queue(handlers_.directory(), name)) links.set_address(queue->address);
  }
}

void CallRouter::open(const std::string& queue, const Caller& caller, const Daemon::OnDialled& done) {
  if (queue != daemon_.name()) {
    const QueueEntry& entry = *find_queue(handlers_.directory(), queue);
    QueueLinks& links = links_[queue];
    links.set_address(entry.address);
    const auto dial = [this, entry, caller](const std::string& address, Daemon::OnDialled dialled) {
      QueueEntry moved = entry;
      moved.address = address;
      act_for(daemon_, moved, caller, std::move(dialled));
    };
    return links.open(dial, done);
  }
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()) != 0)
    return done(lost_queue(queue, system_failure("socketpair")));
  handlers_.serve(net::adopt_unix(daemon_.loop(), posix::Descriptor(ends[0])), caller);
  done(net::adopt_unix(daemon_.loop(), posix::Descriptor(ends[1])));
}

void CallRouter::hand_over(const net::ConnectionPtr& tool, const Caller& caller, const Call& call) {
  const Result<Shares> shares = shares_of(call);
  if (!shares) return turn_away(tool, shares.error());
  tool->start({.on_frame = [](std::string_view) {}, .on_closed = [](const Error&) {}});
  tool->pause();
  open(shares->begin()->first, caller, [tool, first = shares->begin()->second](const Result<net::ConnectionPtr>& link) {
    if (!link) return turn_away(tool, link.error());
    (*link)->send_message(first);
    net::splice(tool, *link);
  });
}

void CallRouter::begin(CallId id, const Caller& caller, const Call& call) {
  const Result<Shares> shares = shares_of(call);
  if (!shares) return handlers_.reply(id, refuse(shares.error()));
  Routed& routed = routed_.try_emplace(id, daemon_.loop()).first->second;
  routed.method = call.method;
  for (const auto& share : *shares) routed.awaited[share.first] = nullptr;
  be_patient(id);
  routed.dialling.start(kAbsentQueuePatience, [this, id] { give_up_on_absent(id); });
  for (const auto& [queue, share] : *shares) {
    open(queue, caller,
         [this, id, name = queue, own = share](const Result<net::ConnectionPtr>& link) { send(id, name, own, link); });
  }
}

void CallRouter::send(CallId id, const std::string& queue, const Call& call, const Result<net::ConnectionPtr>& link) {
  const auto found = routed_.find(id);
  if (found == routed_.end() || !found->second.awaited.contains(queue)) {
    if (link) (*link)->close();
    return;
  }
  if (!link) return on_lost(id, queue, link.error());
  found->second.awaited[queue] = *link;
  (*link)->start(
      {.on_frame =
           [this, id, queue](std::string_view frame) {
             on_answer(id, std::string(queue),
                       wire::decode<Answer>(frame).value_or(refuse(fail("{} sent a malformed answer", queue))));
           },
       .on_closed = [this, id, queue](const Error& why) { on_lost(id, std::string(queue), lost_queue(queue, why)); }});
  (*link)->send_message(call);
}

void CallRouter::on_answer(CallId id, const std::string& queue, Answer answer) {
  Routed& routed = routed_.at(id);
  routed.answered = true;
  const bool more = answer.more;
  if (more || (routed.method == ListJobs::kMessageName && !answer.refusal)) {
    // Until the tool has taken it.
    routed.awaited.at(queue)->pause();
    routed.patience.cancel();
    answer.more = true;
    handlers_.reply(id, answer);
  } else if (routed.method == ActOnJobs::kMessageName && !answer.refusal) {
    const Acted acted = wire::decode<Acted>(answer.body).value_or(Acted{});
    routed.acted.changed += acted.changed;
    routed.acted.denied += acted.denied;
    routed.acted.wrong_state += acted.wrong_state;
    routed.last.warnings.insert(routed.last.warnings.end(), answer.warnings.begin(), answer.warnings.end());
  } else {
    routed.last = std::move(answer);
  }
  if (!more) finish_share(id, queue);
}

void CallRouter::on_lost(CallId id, const std::string& queue, const Error& why) {
  Routed& routed = routed_.at(id);
  std::string consequence;
  if (routed.method == ListJobs::kMessageName) consequence = fmt::format("the jobs of {} are missing: ", queue);
  if (routed.method == ActOnJobs::kMessageName) {
    consequence =
        fmt::format("the jobs of {} {} changed: ", queue, routed.awaited.at(queue) ? "may not all be" : "were not");
  }
  routed.missing.push_back(consequence + why.message);
  finish_share(id, queue);
}

void CallRouter::give_up_on_absent(CallId id) {
  for (const auto& [name, link] : std::map(routed_.at(id).awaited)) {
    const QueueEntry* queue = find_queue(handlers_.directory(), name);
    if (!link && (queue == nullptr || !queue->connected))
      on_lost(id, name, lost_queue(name, fail("it does not answer")));
  }
}

void CallRouter::be_patient(CallId id) {
  Routed& routed = routed_.at(id);
  if (routed.method != ListJobs::kMessageName) return;
  routed.patience.start(kSilentQueuePatience, [this, id] {
    for (const auto& share : std::map(routed_.at(id).awaited))
      on_lost(id, share.first, lost_queue(share.first, fail("it has stopped answering")));
  });
}

void CallRouter::on_reply_taken(CallId id) {
  const auto found = routed_.find(id);
  if (found == routed_.end()) return;
  for (const auto& share : found->second.awaited) {
    if (share.second) share.second->resume();
  }
  be_patient(id);
}

void CallRouter::on_caller_gone(CallId id) {
  const auto found = routed_.find(id);
  // An action is not left half done.
  if (found == routed_.end() || found->second.method == ActOnJobs::kMessageName) return;
  for (const auto& share : found->second.awaited) {
    if (share.second) share.second->close();
  }
  routed_.erase(found);
}

void CallRouter::finish_share(CallId id, const std::string& queue) {
  Routed& routed = routed_.at(id);
  if (const net::ConnectionPtr link = routed.awaited.extract(queue).mapped()) link->close();
  if (!routed.awaited.empty()) return;
  const Answer last = conclusion(routed);
  routed_.erase(id);
  handlers_.reply(id, last);
}

Answer CallRouter::conclusion(Routed& routed) const {
  Answer& last = routed.last;
  if (routed.method == ListJobs::kMessageName && routed.answered) {
    last.warnings = routed.missing;
    last.body = wire::encode(JobList{daemon_.name()});
    return last;
  }
  if (!routed.missing.empty() && !last.refusal)
    last.refusal = to_refusal({join(routed.missing, "; "), true, RefusalCause::queue_away});
  if (routed.method != ActOnJobs::kMessageName) return last;
  if (last.refusal && routed.acted.changed > 0)
    last.refusal->message += fmt::format("; elsewhere {} job(s) were changed", routed.acted.changed);
  last.body = wire::encode(routed.acted);
  return last;
}

}  // namespace allot::submit
