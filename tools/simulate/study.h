// What a replay comes to, beside the present policy's and beside what one more of a scarce token would give.
#pragma once

#include "tools/simulate/replay.h"
#include "tools/simulate/seat_range.h"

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
  int64_t never_run = 0;          // their other jobs: those that the proposed policy refuses or never starts
  int64_t present_never_run = 0;  // and those that the present one does

  bool is_shut_out() const { return never_run > present_never_run; }
  double change_s() const { return mean_wait_s - present_mean_wait_s.value_or(0); }
};

struct OneMore {
  std::string token;
  Amount maximum;  // with the one more
  double mean_wait_s = 0;
  double saved_wait_s = 0;  // by all jobs together
};

// How near a replay's starts come to the real ones.
struct Fidelity {
  int64_t jobs = 0;         // whose real start is known
  int64_t near = 0;         // of them: within 2 seconds, or a tenth of their real wait
  int64_t not_started = 0;  // by the replay
  double real_mean_wait_s = 0;
  double mean_wait_s = 0;
  double median_error_s = 0;
  double p95_error_s = 0;
  double worst_error_s = 0;
};

// Absent if no real start is known.
std::optional<Fidelity> fidelity_of(const Workload& workload, const Replay& replay);

struct SeatCurve {
  std::string token;
  std::optional<Amount> now;  // as the policy has it
  std::vector<std::pair<int64_t, Figures>> points;
};

struct Study {
  Replay proposed;
  std::optional<Replay> present;
  // First those who are shut out. Then those who gain most or, with nothing to compare, who wait least.
  std::vector<UserWait> users;
  std::vector<OneMore> one_more;
  std::optional<Fidelity> fidelity;  // these two are the caller's to add
  std::vector<SeatCurve> curves;
};

// Is told what is being replayed, and the share of it that is done.
using StudyProgress = std::function<void(std::string_view what, double done)>;

Study run_study(const Workload& workload, const SimulatedPool& proposed, const std::optional<SimulatedPool>& present,
                const StudyProgress& progress = {});
SeatCurve vary_seats(const Workload& workload, const SimulatedPool& pool, const SeatRange& range,
                     const StudyProgress& progress = {});

}  // namespace allot::tools
