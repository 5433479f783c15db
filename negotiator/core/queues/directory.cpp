#include "negotiator/core/queues/directory.h"

#include <algorithm>
#include <utility>

#include "schema/jobs/job_id.h"
#include "schema/jobs/queue_directory.h"

namespace allot::negotiator {

int32_t Directory::free_lane(const QueueEntry& queue) const {
  const auto is_free = [&](int32_t lane) {
    return std::ranges::find(wanted_.queues, lane, &QueueEntry::task_lane) == wanted_.queues.end();
  };
  if (queue.registered && is_free(queue.task_lane)) return queue.task_lane;
  int32_t lane = queue.at_head ? 0 : 1;
  while (!is_free(lane)) ++lane;
  return lane;
}

void Directory::on_want(const std::string& name, const WantJobIds& want, int64_t first_job_id) {
  auto queue = std::ranges::find(wanted_.queues, name, &QueueEntry::name);
  if (queue == wanted_.queues.end())
    queue = wanted_.queues.insert(queue, {.name = name, .registered = true, .task_lane = free_lane(want.own)});
  queue->at_head = want.own.at_head;
  queue->own_ids = want.own.own_ids;
  add_leases(*queue, std::exchange(queue->leased, want.own.leased));
  wanted_.highest_id =
      std::max({wanted_.highest_id, want.highest_id, queue->leased.empty() ? 0 : queue->leased.back().last});

  const int64_t spent = std::max(want.last_cluster, id_floor(wanted_, first_job_id));
  const int64_t first = std::max(wanted_.highest_id, spent) + 1;
  if (is_short_of_ids(*queue, spent) && first < kFirstTaskId) {
    wanted_.highest_id = std::min(first + kIdsInALease, kFirstTaskId) - 1;
    add_leases(*queue, {{first, wanted_.highest_id}});
  }
  touch();
  flush();
}

void Directory::forget(const std::string& name) {
  std::erase_if(wanted_.queues, [&](const QueueEntry& queue) { return queue.name == name; });
  touch();
  flush();
}

void Directory::flush() {
  if (!dirty()) return;
  writing_ = true;
  outbox_.write({{Table::queues, "", wire::encode(wanted_)}}, [this, written = wanted_](const Status& status) {
    writing_ = false;
    problem_ = status ? "" : "the negotiator cannot write its database: " + status.error().message;
    touch();
    if (!status) return;
    stored_ = written;
    flush();
  });
}

QueueDirectory Directory::current() const {
  QueueDirectory directory{.highest_id = stored_.highest_id, .problem = problem_};
  if (stored_.highest_id + 1 >= kFirstTaskId) directory.problem = "the pool has used every job id";
  for (const auto& [name, address] : submitters_.addresses().by_name) {
    const QueueEntry* stored = find_queue(stored_, name);
    QueueEntry& queue = directory.queues.emplace_back(stored != nullptr ? *stored : QueueEntry{name});
    queue.address = address;
    queue.connected = submitters_.is_synced(name);
  }
  return directory;
}

SubmitterAddresses Directory::addresses() const {
  SubmitterAddresses all = submitters_.addresses();
  all.home = home_;
  return all;
}

bool Directory::publish() {
  if (!std::exchange(untold_, false)) return false;
  const QueueDirectory& directory = outbox_.effects().directory.emplace(current());
  for (const std::string& name : submitters_.connected()) outbox_.to_submitter(name, {directory});
  const QueueEntry* home = home_queue(directory);
  return home != nullptr && std::exchange(home_, home->name) != home->name;
}

}  // namespace allot::negotiator
