// When each licence probe runs, and what its answers mean for the pool.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "negotiator/core/outbox.h"
#include "negotiator/scheduler/scheduler.h"

namespace allot::negotiator {

// One run of a probe is under way at a time. When it fails, its last answer stands.
class Probes {
 public:
  Probes(Outbox& outbox, Scheduler& scheduler, const Now& now) : outbox_(outbox), scheduler_(scheduler), now_(now) {}

  void configure(const TokenSettings& settings);
  void start_due();
  void on_finished(const RunProbe& run, const Result<std::string>& output);

  std::optional<BootTime> next_deadline() const;
  std::vector<std::string> problems() const;
  // The last answer of each probe that has given one.
  std::map<std::string, Amount> answers() const;

 private:
  struct Probe {
    std::string command;
    std::optional<BootTime> due;  // absent while it runs
    Amount held_at_start;
    std::optional<Amount> outside;
    std::string failure;
  };

  Amount held(const std::string& token) const;

  Outbox& outbox_;
  Scheduler& scheduler_;
  const Now& now_;
  Seconds interval_{};
  std::map<std::string, Probe> probes_;
};

}  // namespace allot::negotiator
