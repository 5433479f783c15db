#include "negotiator/core/failure_guard.h"

#include <algorithm>
#include <utility>

#include "schema/base/text.h"

namespace allot::negotiator {
namespace {

// A job that lasts this long has got past whatever a broken machine lacks.
constexpr Seconds kQuickFailure{30};
constexpr Seconds kStreakMemory{3600};
// So many failures in a row turn a submission away, and are all that one user adds to the case against a machine.
constexpr int64_t kLongStreak = 5;
constexpr int64_t kFailuresToAccuse = 2 * kLongStreak;
// A job that is still running shows that a machine works once it has lasted so many times as long as the failures did.
constexpr int64_t kMuchLonger = 4;
constexpr size_t kEnoughWitnesses = 3;
// The jobs of a user who fails on more machines than this say nothing about any of them.
constexpr size_t kMostFailingMachines = 64;

std::string failure_text(const Outcome& outcome) {
  if (!outcome.detail.empty()) return printable(outcome.detail.substr(0, 300));
  return outcome.signal != 0 ? fmt::format("it died of signal {}", outcome.signal)
                             : fmt::format("it exited with {}", outcome.exit_code);
}

}  // namespace

void FailureGuard::on_started(const std::string& machine, const Claim& claim) {
  ++users_[claim.facts.user].running[machine];
}

void FailureGuard::on_progress(const std::string& machine, const Claim& claim, WallTime now) {
  if (failing_users_.empty()) return;
  note_witness(machine, claim, now - claim.started);
  if (now - claim.started >= kQuickFailure) note_success(machine, claim);
}

bool FailureGuard::on_ended(const std::string& machine, const Claim& claim, const Outcome& outcome, WallTime now) {
  std::map<std::string, int64_t>& running = users_[claim.facts.user].running;
  if (--running[machine] <= 0) running.erase(machine);
  if (outcome.suspect == machine || outcome.cause == EndCause::launch_failed) {
    return note_failure(machine, claim, outcome, now);
  }
  if (outcome.cause != EndCause::exited) return false;
  if (outcome.exit_code != 0 || outcome.signal != 0) {
    return now - claim.started < kQuickFailure && note_failure(machine, claim, outcome, now);
  }
  note_witness(machine, claim, std::nullopt);
  note_success(machine, claim);
  return false;
}

bool FailureGuard::note_failure(const std::string& machine, const Claim& claim, const Outcome& outcome, WallTime now) {
  UserRecord& user = users_[claim.facts.user];
  Streak& streak = user.failing[machine];
  if (streak.count == 0 || now - streak.last > kStreakMemory) streak = {.began = claim.started, .noticed = now};
  streak.last = now;
  streak.spent += now - claim.started;
  ++streak.count;
  // One that was under way when the machine was last accused is no new evidence.
  if (claim.started >= streak.accused) ++streak.unbroken;
  streak.unknown_user = outcome.unknown_user;
  streak.detail = failure_text(outcome);
  failing_users_[machine].insert(claim.facts.user);
  if (!streak.working.empty()) unjudged_.insert(machine);

  // Jobs that started together fail together, before any other machine has had the time to.
  if (++streak.untold < kLongStreak || claim.started < streak.noticed) return false;
  const auto is_spared = [&](const auto& entry) { return !user.failing.contains(entry.first); };
  if (std::none_of(user.running.begin(), user.running.end(), is_spared)) return false;
  streak.untold = 0;
  return true;
}

// A job that started before the failures says nothing of the machine as it is now.
void FailureGuard::note_success(const std::string& machine, const Claim& claim) {
  const auto failing = failing_users_.find(machine);
  if (failing == failing_users_.end()) return;
  bool own_streak_ends = false;
  for (const std::string& name : failing->second) {
    Streak& streak = users_.at(name).failing.at(machine);
    if (claim.started < streak.began) continue;
    streak.unbroken = 0;
    own_streak_ends |= name == claim.facts.user;
  }
  if (own_streak_ends) drop_streak(claim.facts.user, machine);
}

void FailureGuard::note_witness(const std::string& machine, const Claim& claim, std::optional<Millis> running_for) {
  std::map<std::string, Streak>& failing = users_[claim.facts.user].failing;
  if (failing.size() > kMostFailingMachines) return;
  for (auto& [other, streak] : failing) {
    const bool proves = !running_for || *running_for >= streak.spent / streak.count * kMuchLonger;
    if (other == machine || claim.started < streak.began || !proves) continue;
    if (streak.working.size() < kEnoughWitnesses && streak.working.insert(machine).second) unjudged_.insert(other);
  }
}

void FailureGuard::drop_streak(const std::string& user, const std::string& machine) {
  users_.at(user).failing.erase(machine);
  failing_users_.at(machine).erase(user);
  if (failing_users_.at(machine).empty()) failing_users_.erase(machine);
}

std::optional<std::string> FailureGuard::case_against(const std::string& machine, int64_t machines,
                                                      WallTime now) const {
  const auto failing = failing_users_.find(machine);
  if (failing == failing_users_.end()) return std::nullopt;
  const int64_t most_others = std::min<int64_t>((machines - 1) / 2 + 1, kEnoughWitnesses);
  int64_t weight = 0, failures = 0, users = 0;
  const Streak* latest = nullptr;
  for (const std::string& name : failing->second) {
    const UserRecord& user = users_.at(name);
    const Streak& streak = user.failing.at(machine);
    if (streak.unbroken == 0 || streak.working.empty() || now - streak.last > kStreakMemory) continue;
    const auto lacks_user = [](const auto& entry) { return entry.second.unknown_user; };
    if (streak.unknown_user && std::ssize(streak.working) >= most_others &&
        std::count_if(user.failing.begin(), user.failing.end(), lacks_user) == 1) {
      return streak.detail + ", though other machines know the user";
    }
    weight += std::min(streak.unbroken, kLongStreak);
    failures += streak.unbroken;
    ++users;
    if (latest == nullptr || streak.last > latest->last) latest = &streak;
  }
  if (latest == nullptr || weight < kFailuresToAccuse) return std::nullopt;
  return fmt::format("{} jobs of {} users failed in a row, though their jobs work elsewhere; the last: {}", failures,
                     users, latest->detail);
}

std::vector<FailureGuard::Accusation> FailureGuard::take_accusations(int64_t machines, WallTime now) {
  std::vector<Accusation> accusations;
  for (const std::string& machine : std::exchange(unjudged_, {})) {
    std::optional<std::string> reason = case_against(machine, machines, now);
    if (!reason) continue;
    accusations.push_back({machine, *std::move(reason)});
    // The streaks stay, so that a user who is unknown here and on the next machine too accuses no more.
    for (const std::string& name : failing_users_.at(machine)) {
      Streak& streak = users_.at(name).failing.at(machine);
      streak.unbroken = 0;
      streak.working.clear();
      streak.began = streak.accused = now;
    }
  }
  return accusations;
}

}  // namespace allot::negotiator
