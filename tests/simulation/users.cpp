#include "tests/simulation/users.h"

#include "schema/base/text.h"

namespace allot::faults {
namespace {

template <class Value>
JobEdit setting(attr::Name attribute, Value Terms::*field, std::type_identity_t<Value> value) {
  return {attribute, [field, to = std::move(value)](Terms& terms) { terms.*field = to; }};
}

}  // namespace

// No job asks for more than a cap can be lowered to, so only a few plain causes keep one from ever running.
std::vector<std::string> Users::some_partitions(int64_t machines) {
  constexpr std::array kLists{"main", "main", "main", "urgent", "main,urgent", "urgent,main"};
  constexpr std::array kListsForOne{"whole", "whole,main", "urgent,whole", "main,whole,urgent"};
  return split_list(machines == 1 && time_.one_in(6) ? time_.pick(kListsForOne) : time_.pick(kLists));
}

int64_t Users::some_cpus(int64_t machines) {
  return time_.between(1, machines == 1 ? 3 : 2);
}

Gpus Users::some_gpus(int64_t machines) {
  constexpr std::array kTypes{"", "a100", "v100"};
  if (machines == 1 && time_.one_in(3)) return {1, "v100", true};
  return {time_.between(1, machines == 1 ? 2 : 1), kTypes.at(time_.between(0, machines == 1 ? 2 : 1))};
}

std::map<std::string, int64_t> Users::some_tokens() {
  std::map<std::string, int64_t> tokens;
  if (time_.one_in(2)) tokens["db"] = time_.between(1, 2);
  if (time_.one_in(3)) tokens["fs"] = time_.between(1, 3);
  return tokens;
}

std::optional<Dependency> Users::some_dependency(size_t before) {
  constexpr std::array kKinds{"after", "afterany", "afterok", "afterok", "afternotok"};
  for (size_t target = before; target-- > 0;) {
    const std::optional<int64_t> cluster = book_[target].cluster;
    if (cluster && time_.one_in(2)) return Dependency{time_.pick(kKinds), target, *cluster};
  }
  return std::nullopt;
}

void Users::submit() {
  constexpr std::array kUsers{"alice", "bob", "carol"};
  constexpr std::array kAccounts{"physics", "science", "arts"};
  Submission asked{time_.pick(world_.submitters)->name(), time_.pick(kUsers), time_.pick(kAccounts)};
  if (time_.one_in(3)) asked.qos = "capped";
  asked.count = time_.between(1, 4);
  asked.run_time = time_.millis(1, time_.one_in(4) ? 25'000 : 3000);
  asked.dying_time = time_.millis(0, time_.one_in(3) ? 6000 : 50);
  Terms& terms = asked.terms;
  terms.machines = time_.one_in(7) ? 2 : 1;
  terms.partitions = some_partitions(terms.machines);
  terms.cpus = some_cpus(terms.machines);
  terms.tokens = some_tokens();
  if (time_.one_in(3)) terms.or_else.emplace(time_.one_in(2) ? "db" : "fs", 1);
  if (time_.one_in(6)) terms.mib = time_.between(3000, 6000);
  if (time_.one_in(3)) terms.gpus = some_gpus(terms.machines);
  if (terms.gpus.count == 0 && time_.one_in(5)) {
    terms.tasks = time_.between(2, 4);
    terms.machines = terms.cpus = 1;
    terms.partitions = some_partitions(terms.tasks);
  }
  if (time_.one_in(2)) terms.time_limit = Seconds{time_.between(10, 90)};
  if (time_.one_in(5)) terms.dependency = some_dependency(book_.size());
  if (!reservations_.empty() && time_.one_in(4)) terms.reservation = time_.pick(reservations_);
  world_.submit(std::move(asked));
}

JobEdit Users::some_edit(size_t submission) {
  const int64_t tasks = book_[submission].terms.tasks;
  const int64_t machines = std::max(book_[submission].terms.machines, tasks);
  const int64_t kind = time_.between(1, 9);
  if (tasks > 0 && (kind == 4 || kind == 6)) return setting(attr::kNumTasks, &Terms::tasks, time_.between(2, 4));
  switch (kind) {
    case 1:
    case 2:
      return setting(attr::kPartition, &Terms::partitions, some_partitions(machines));
    case 3:
      return setting(attr::kConcurrencyLimits, &Terms::tokens, some_tokens());
    case 4:
      return setting(attr::kRequestCpus, &Terms::cpus, some_cpus(machines));
    case 5:
      return setting(attr::kRequestMemory, &Terms::mib, time_.between(1000, 6000));
    case 6:
      return setting(attr::kGres, &Terms::gpus, time_.one_in(4) ? Gpus{} : some_gpus(machines));
    case 7:
      return setting(attr::kDependency, &Terms::dependency, some_dependency(submission));
    default:
      return setting(attr::kTimeLimit, &Terms::time_limit, Seconds{time_.between(1, 100)});
  }
}

void Users::edit() {
  if (book_.size() == 0) return;
  const std::vector<const Checker::Attempt*> running = world_.checker.live_attempts();
  const size_t submission = !running.empty() && time_.one_in(2)
                                ? time_.pick(running)->submission.value()
                                : book_.size() - time_.between(1, std::min<int64_t>(std::ssize(book_), 5));
  JobEdit edit = some_edit(submission);
  if (time_.one_in(2)) edit.proc = time_.between(0, book_[submission].count - 1);
  edit.by_admin = time_.one_in(3);
  world_.edit_jobs(submission, std::move(edit));
}

void Users::meddle() {
  const std::vector<const Checker::Attempt*> running = world_.checker.live_attempts();
  if (running.empty()) return;
  const Checker::Attempt& chosen = *time_.pick(running);
  const JobSelector job{chosen.claim.job.cluster, {{chosen.claim.job.proc, 1, 1}}};
  constexpr std::array kActions{JobAction::remove, JobAction::hold, JobAction::release, JobAction::requeue};
  ActOnJobs request{.action = time_.pick(kActions)};
  if (time_.one_in(2)) request.filter.ids.push_back(job);
  world_.act(chosen.submission.value(), std::move(request));
}

void Users::use_tokens() {
  const std::vector<const Checker::Attempt*> running = world_.checker.live_attempts();
  for (int64_t uses = running.empty() ? 0 : time_.between(1, 4); uses > 0; --uses) {
    const Checker::Attempt& chosen = *time_.pick(running);
    const std::string token = time_.one_in(2) ? "db" : "fs";
    if (chosen.first_tokens.contains(token) && time_.one_in(2)) {
      world_.tokens.release(chosen.claim.id, token, time_.between(1, chosen.first_tokens.at(token)));
      continue;
    }
    TokenUse use{token, time_.between(1, 2), time_.one_in(2), time_.one_in(5) ? Millis{} : time_.millis(1, 15'000)};
    if (!time_.one_in(3)) use.held_for = time_.millis(0, time_.one_in(2) ? 200 : 6000);
    world_.tokens.take(chosen.claim.id, std::move(use));
  }
}

void Users::reserve() {
  const std::string duration = fmt::format("Duration=0:{:02}", time_.between(5, 40));
  if (!reservations_.empty() && time_.one_in(3)) {
    const std::string& name = time_.pick(reservations_);
    if (time_.one_in(2)) return world_.edit(Entity::reservation, name, duration);
    return world_.edit(EditVerb::remove, Entity::reservation, name, {});
  }
  reservations_.push_back(fmt::format("r{}", reservations_.size()));
  const std::string start = time_.one_in(2) ? "now" : fmt::format("now+{}seconds", time_.between(1, 40));
  world_.edit(EditVerb::add, Entity::reservation, reservations_.back(),
              {"StartTime=" + start, duration, fmt::format("Nodes={}", time_.pick(kMachines).name),
               "Users=alice,bob,carol", "Flags=IGNORE_JOBS"});
}

}  // namespace allot::faults
