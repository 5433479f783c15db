// The records of a job's steps, by number. They travel in one message with its outcome, so their size is bounded.
#pragma once

#include <vector>

#include "schema/base/result.h"
#include "schema/proto/claim.h"

namespace allot::agent {

class StepRecords {
 public:
  // Whether another step may start.
  Status check_room() const;
  // Adds the next step's, or replaces an earlier one. Once they are long, a step's figures for each task are left out.
  void keep(StepRecord record);
  const std::vector<StepRecord>& all() const { return records_; }

 private:
  std::vector<StepRecord> records_;
  size_t bytes_ = 0;
};

}  // namespace allot::agent
