#include "startd_agent/shepherd/steps/step_table.h"

#include <algorithm>

namespace allot::agent {
void StepTable::open(OpenStream request, Link link, Now now) {
  auto entry =
      std::find_if(entries_.begin(), entries_.end(), [&](Entry& one) { return one.step.key() == request.key; });
  if (entry == entries_.end()) entry = entries_.emplace(entries_.end(), context_, std::move(request));
  entry->step.line().attach(std::move(link));
  if (!stopping_ || entry->step.place()) return;
  entry->step.on_job_stopping({.detail = "the job is ending"});
  entry->step.serve({}, now);
}

bool StepTable::on_exit(int pid, int status, const rusage& usage, Now now) {
  return std::any_of(entries_.begin(), entries_.end(),
                     [&](Entry& entry) { return entry.step.on_exit(pid, status, usage, now); });
}

void StepTable::signal(int number, std::optional<int> step) {
  for (Entry& entry : entries_) {
    if (!step || entry.step.record().number == *step) entry.step.signal(number);
  }
}

void StepTable::on_job_stopping(const Outcome& reason) {
  if (!stopping_) stopping_ = reason;
  for (Entry& entry : entries_) entry.step.on_job_stopping(reason);
}

void StepTable::on_job_over(Now now) {
  for (Entry& entry : entries_) entry.step.on_job_over(now);
  if (!stopping_) stopping_.emplace();
  keep_records();
}

void StepTable::watch(PollSet& polls) const {
  for (const Entry& entry : entries_) entry.step.watch(polls);
}

void StepTable::serve(const PollSet& polls, Now now) {
  for (Entry& entry : entries_) entry.step.serve(polls, now);
  for (Entry& entry : entries_) start_if_possible(entry, now);
  keep_records();
  // A tool whose step has not begun asks for it again when it comes back.
  entries_.remove_if([](const Entry& entry) {
    const Step& step = entry.step;
    return step.has_ended() ? step.line().all_delivered() : !step.place() && !step.line().is_connected();
  });
}

void StepTable::start_if_possible(Entry& entry, Now now) {
  Step& step = entry.step;
  if (!may_start_ || stopping_ || step.place() || step.has_ended() || !step.line().is_connected()) return;
  const Result<std::optional<StepPlace>> found = find_place(entry);
  if (!found) return step.refuse(found.error().message, now);
  const std::optional<StepPlace>& place = *found;
  if (!place) return;
  step.start(*place, cpu_users(), now);
  if (context_.order.part != 0) return;
  records_.keep(step.record());
  news_ = true;
}

Result<std::optional<StepPlace>> StepTable::find_place(const Entry& entry) const {
  const Order& order = context_.order;
  if (entry.step.launch().command.empty()) return fail("the step has no command");
  if (order.part != 0) {
    if (!entry.given_place || !is_sound_place(order.claim, entry.step.launch(), *entry.given_place))
      return fail("the step has no place on {}", order.claim.parts[order.part].machine);
    return entry.given_place;
  }
  ALLOT_TRY(records_.check_room());
  BusyCpus busy;
  BusyGpus busy_gpus;
  for (const Entry& other : entries_) {
    const std::optional<StepPlace>& place = other.step.place();
    if (!place || other.step.has_ended()) continue;
    for (const StepShare& share : place->shares) {
      busy[share.machine] += share.tasks * cpus_held_by_task(other.step.launch());
      if (cpus_held_by_task(other.step.launch()) > 0)
        busy_gpus[share.machine].insert(share.gpus.begin(), share.gpus.end());
    }
  }
  ALLOT_ASSIGN(std::vector<StepShare> shares,
               place_step(order.claim, order.launch.tasks, entry.step.launch(), busy, busy_gpus));
  if (shares.empty()) return std::optional<StepPlace>{};
  return std::optional(StepPlace{static_cast<int>(records().size()), std::move(shares)});
}

CpuUsers StepTable::cpu_users() const {
  CpuUsers users;
  for (const Entry& other : entries_) {
    if (!other.step.has_tasks()) continue;
    for (const std::vector<int>& cpus : other.step.cpus()) {
      for (const int cpu : cpus) ++users[cpu];
    }
  }
  return users;
}

void StepTable::keep_records() {
  if (context_.order.part != 0) return;
  for (Entry& entry : entries_) {
    if (!entry.step.place() || !entry.step.has_ended() || std::exchange(entry.end_recorded, true)) continue;
    records_.keep(entry.step.record());
    news_ = true;
  }
}

std::vector<StepRecord> StepTable::records_so_far(const std::map<int, Measured>& by_session) const {
  std::vector<StepRecord> all = records();
  for (const Entry& entry : entries_) {
    if (!entry.step.place() || entry.step.has_ended()) continue;
    StepRecord& record =
        context_.order.part == 0 ? all.at(entry.step.record().number) : all.emplace_back(entry.step.record());
    record.by_task = entry.step.use_so_far(by_session);
  }
  return all;
}

bool StepTable::has_tasks() const {
  return std::any_of(entries_.begin(), entries_.end(), [](const Entry& entry) { return entry.step.has_tasks(); });
}

bool StepTable::all_delivered() const {
  return std::all_of(entries_.begin(), entries_.end(), [](const Entry& entry) {
    return entry.step.line().all_delivered() || !entry.step.line().is_connected();
  });
}

}  // namespace allot::agent
