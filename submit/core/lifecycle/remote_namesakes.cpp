#include "submit/core/lifecycle/remote_namesakes.h"

#include <utility>

#include "schema/base/text.h"
#include "schema/proto/queue_calls.h"
#include "schema/wire/answer.h"

namespace allot::submit {

bool RemoteNamesakes::look_up(const Caller& caller, const std::string& name) {
  for (const QueueEntry& queue : context_.ids.directory().queues) {
    if (awaiting_) break;
    if (queue.name == context_.identity.name || contains(asked_, queue.name)) continue;
    asked_.push_back(queue.name);
    if (!context_.connected || !queue.registered) {
      unheard_.push_back(queue.name);
      continue;
    }
    const std::string constraint = fmt::format("{} =?= {}", attr::kJobBatchName, classad::quote(name));
    Call call = make_call(ListJobs{.filter = {.users = {caller.user}, .constraint = constraint},
                                   .queued = true,
                                   .attributes = {std::string(attr::kOwner)}});
    call.queue = queue.name;
    context_.send({ForwardedCall{call_, caller, std::move(call)}});
    awaiting_ = true;
  }
  return awaiting_;
}

bool RemoteNamesakes::on_answer(const Answer& answer) {
  if (!awaiting_) return false;
  const Result<JobList> list = read_answer<JobList>(answer);
  if (!list) return on_disconnected();
  for (const ClusterJobs& jobs : list->clusters)
    terms_.push_back({.kind = DependencyKind::after_any, .cluster = jobs.cluster, .queue = asked_.back()});
  // An id from before the upgrade may mean another job here.
  std::erase_if(terms_, [&](const DependencyTerm& term) {
    const Result<std::string> queue = context_.ids.other_queue_of(term.cluster);
    const bool is_ambiguous = !queue || *queue != term.queue;
    if (is_ambiguous && !contains(unheard_, term.queue)) unheard_.push_back(term.queue);
    return is_ambiguous;
  });
  awaiting_ = answer.more;
  return true;
}

bool RemoteNamesakes::on_disconnected() {
  if (awaiting_) unheard_.push_back(asked_.back());
  return std::exchange(awaiting_, false);
}

std::vector<std::string> RemoteNamesakes::warnings() const {
  if (unheard_.empty()) return {};
  return {fmt::format("singleton: the job may not wait for jobs of its name at submit daemon {}, which cannot be asked",
                      join(unheard_, ", "))};
}

}  // namespace allot::submit
