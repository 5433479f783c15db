// A plain reading of one policy: its maximums and its reservations.
#pragma once

#include "tests/simulation/submission.h"

namespace allot::faults {

// One limit's count for one user, account or QoS.
struct Counter {
  std::string limit;  // a token, MaxJobsPerUser, GrpTRES or fast_gpus
  std::string home;   // the QoS or account that sets it
  std::string user;

  auto operator<=>(const Counter&) const = default;
};

using Counts = std::map<Counter, int64_t>;

// What a job holds or wants over all its machines.
struct Share {
  int64_t cpus = 0;
  int64_t a100s = 0;
  std::map<std::string, int64_t> tokens;
};

class Limits {
 public:
  explicit Limits(const Policy& policy);

  void add(Counts& counts, const Submission& asked, const Share& share) const;
  std::optional<int64_t> maximum(const Counter& counter) const;

  // Whether the reservation exists, has begun and has not ended.
  bool is_open(const std::string& reservation, WallTime now) const;
  bool has_machine(const std::string& reservation, std::string_view machine) const;
  // Whether a job that starts now could still be on the machine when a reservation that is not its own has it.
  bool is_reserved_against(std::string_view machine, const std::string& own, std::optional<Seconds> time_limit,
                           WallTime now) const;

 private:
  std::map<Counter, int64_t> maximums_;  // with no user
  std::map<std::string, std::string> parents_;
  decltype(Accounts::reservations) reservations_;
};

}  // namespace allot::faults
