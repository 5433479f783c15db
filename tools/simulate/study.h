// What a replay comes to, beside the present policy's and beside what one more of a scarce token would give.
#pragma once

#include "tools/simulate/replay.h"

namespace allot::tools {

struct Figures {
  int64_t jobs = 0;
  int64_t dropped = 0;
  double mean_wait_s = 0;
  double median_wait_s = 0;
  double p95_wait_s = 0;
  double longest_wait_s = 0;
  double mean_bounded_slowdown = 0;
  double utilization = 0;  // of the CPUs, from the first submission to the last end
};

Figures figures_of(const Replay& replay);

// Over the jobs that ran in every replay compared.
struct UserWait {
  std::string user;
  int64_t jobs = 0;
  double mean_wait_s = 0;
  std::optional<double> present_mean_wait_s;

  double change_s() const { return mean_wait_s - present_mean_wait_s.value_or(0); }
};

struct OneMore {
  std::string token;
  Amount maximum;  // with the one more
  double mean_wait_s = 0;
  double saved_wait_s = 0;  // by all jobs together
};

struct Study {
  Replay proposed;
  std::optional<Replay> present;
  std::vector<UserWait> users;  // those who gain most first; with nothing to compare, those who wait least
  std::vector<OneMore> one_more;
};

// Is told what is being replayed, and the share of it that is done.
using StudyProgress = std::function<void(std::string_view what, double done)>;

Study run_study(const Workload& workload, const SimulatedPool& proposed, const std::optional<SimulatedPool>& present,
                const StudyProgress& progress = {});

}  // namespace allot::tools
