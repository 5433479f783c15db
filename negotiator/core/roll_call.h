// Finds out now, not at the next beat, whether a machine's agent is alive.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "schema/base/values.h"

namespace allot::negotiator {

class RollCall {
 public:
  // Is given the first of the machines that answered, or nothing if none did in time.
  using Done = std::function<void(std::optional<std::string>)>;

  // The caller sends each of them something that it must answer.
  void start(std::vector<std::string> machines, BootTime until, Done done);
  void on_heard(const std::string& machine);
  void on_timer(BootTime now);
  std::optional<BootTime> next_deadline() const;

 private:
  struct Round {
    std::vector<std::string> machines;
    BootTime until{};
    Done done;
  };
  std::deque<Round> rounds_;
};

}  // namespace allot::negotiator
