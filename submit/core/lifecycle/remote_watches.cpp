#include "submit/core/lifecycle/remote_watches.h"

#include <utility>

#include "schema/wire/answer.h"

namespace allot::submit {

ForwardedCall watch_call(CallId id, const std::string& queue, int64_t number, uint64_t seen) {
  Call call = make_call(WatchCluster{number, seen});
  call.queue = queue;
  return {id, {.uid = UINT32_MAX}, std::move(call)};
}

void RemoteWatches::ask(int64_t cluster, Watch& watch) {
  if (!context_.connected || context_.disk_problem || std::exchange(watch.asked, true)) return;
  const CallId id{++last_call_};
  asked_.emplace(id, cluster);
  context_.send({watch_call(id, watch.queue, cluster, watch.seen)});
}

void RemoteWatches::ask_new() {
  for (const auto& [cluster, queue] : context_.queue.take_remote_targets()) {
    const auto [watch, is_new] = watches_.try_emplace(cluster, Watch{queue});
    if (is_new) ask(cluster, watch->second);
  }
}

void RemoteWatches::ask_again() {
  for (auto& [cluster, watch] : watches_) ask(cluster, watch);
}

bool RemoteWatches::on_answer(const ForwardedAnswer& answer) {
  const auto asked = asked_.extract(answer.id);
  if (asked.empty()) return false;
  const int64_t cluster = asked.mapped();
  Watch& watch = watches_.at(cluster);
  watch.asked = false;
  Result<ClusterState> state = read_answer<ClusterState>(answer.answer);
  if (!state) return true;
  watch.seen = state->digest;
  if (context_.queue.on_remote_cluster(cluster, *std::move(state))) {
    ask(cluster, watch);
  } else {
    watches_.erase(cluster);
  }
  return true;
}

void RemoteWatches::on_disconnected() {
  asked_.clear();
  for (auto& entry : watches_) entry.second.asked = false;
}

}  // namespace allot::submit
