#include "negotiator/core/roll_call.h"

#include <utility>

#include "schema/base/text.h"

namespace allot::negotiator {

void RollCall::start(std::vector<std::string> machines, BootTime until, Done done) {
  if (machines.empty()) return done(std::nullopt);
  rounds_.push_back({std::move(machines), until, std::move(done)});
}

void RollCall::on_heard(const std::string& machine) {
  for (Round& round : std::exchange(rounds_, {})) {
    if (contains(round.machines, machine)) {
      round.done(machine);
    } else {
      rounds_.push_back(std::move(round));
    }
  }
}

void RollCall::on_timer(BootTime now) {
  while (!rounds_.empty() && rounds_.front().until <= now) {
    const Done done = std::move(rounds_.front().done);
    rounds_.pop_front();
    done(std::nullopt);
  }
}

std::optional<BootTime> RollCall::next_deadline() const {
  return rounds_.empty() ? std::nullopt : std::optional(rounds_.front().until);
}

}  // namespace allot::negotiator
