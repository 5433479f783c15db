#include "negotiator/core/power_offs.h"

#include <algorithm>

#include "schema/base/text.h"

namespace allot::negotiator {
namespace {

constexpr Seconds kPowerOffLook{1};
constexpr size_t kPowerOffsAtOnce = 16;

}  // namespace

void PowerOffs::take_turn(const PowerOffSettings& settings) {
  if (settings.command.empty() || fleet_.silent().empty()) {
    failed_at_.clear();
    return look_at_.reset();
  }
  if (look_at_ && now_.boot < *look_at_) return;
  look_at_ = now_.boot + kPowerOffLook;
  for (const auto& [machine, since] : fleet_.silent()) {
    const auto failed = failed_at_.find(machine);
    const BootTime from = failed == failed_at_.end() ? since : std::max(since, failed->second);
    if (now_.boot < from + settings.after || running_.contains(machine) || claims_.alive_on(machine).empty()) continue;
    if (running_.size() == kPowerOffsAtOnce || too_many_are_silent()) return;
    running_[machine] = since;
    outbox_.log(fmt::format("powering off machine {}, which is silent", machine));
    outbox_.effects().power_offs.push_back(machine);
  }
}

bool PowerOffs::too_many_are_silent() {
  const int64_t silent = std::ssize(fleet_.silent());
  const bool too_many = silent > 1 && silent > fleet_.responding();
  if (too_many && !holding_back_) {
    outbox_.log(
        fmt::format("no machine is powered off, since {} are silent and only {} answer", silent, fleet_.responding()));
  }
  return holding_back_ = too_many;
}

void PowerOffs::on_finished(const std::string& machine, const Status& outcome) {
  const BootTime since = running_.extract(machine).mapped();
  if (!outcome) {
    failed_at_[machine] = now_.boot;
    return outbox_.log(
        fmt::format("machine {} keeps its tokens: POWER_OFF_COMMAND {}", machine, printable(outcome.error().message)));
  }
  // One that has answered meanwhile may have been given jobs after the power came back.
  const auto silent = fleet_.silent().find(machine);
  if (silent == fleet_.silent().end() || silent->second != since) return;
  outbox_.log(fmt::format("machine {} is powered off: its jobs are dead, and their tokens are free", machine));
  fleet_.write_off(machine, false);
  claims_.on_machine_lost(machine, fmt::format("{} was silent, and was powered off", machine));
}

}  // namespace allot::negotiator
