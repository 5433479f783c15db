// Has the site's command power off a silent machine, so that its jobs need not wait for its lease.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "negotiator/core/claim_table.h"

namespace allot::negotiator {

// Only a machine that holds claims is powered off, and none while most are silent: the fault is then likely the head's.
class PowerOffs {
 public:
  PowerOffs(Outbox& outbox, Fleet& fleet, ClaimTable& claims, const Now& now)
      : outbox_(outbox), fleet_(fleet), claims_(claims), now_(now) {}

  void take_turn(const PowerOffSettings& settings);
  void on_finished(const std::string& machine, const Status& outcome);
  std::optional<BootTime> next_deadline() const { return look_at_; }

 private:
  bool too_many_are_silent();

  Outbox& outbox_;
  Fleet& fleet_;
  ClaimTable& claims_;
  const Now& now_;
  std::map<std::string, BootTime> running_;  // since when each had been silent
  std::map<std::string, BootTime> failed_at_;
  std::optional<BootTime> look_at_;
  bool holding_back_ = false;
};

}  // namespace allot::negotiator
