// What the machines of one job have reported of its use, joined into reports of the whole job.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "schema/proto/claim.h"

namespace allot {

class PartReports {
 public:
  // Gives the whole after each report of the first machine, and after each round of the `others` that still run.
  std::optional<ClaimProgress> on_progress(const std::string& machine, bool is_first, size_t others,
                                           ClaimProgress report);
  void on_ended(const std::string& machine, const Measured& measured);
  // Absent if no machine has reported anything.
  std::optional<Measured> total() const;

 private:
  std::vector<Measured> tasks_of(const StepRecord& step) const;

  std::map<std::string, Measured> by_machine_;
  std::vector<StepRecord> steps_;                                          // as the first machine keeps them
  std::map<std::string, std::map<int32_t, std::vector<Measured>>> tasks_;  // by machine, of the steps that run
  size_t reports_ = 0;                                                     // in this round
};

}  // namespace allot
