// What a job holds of each of its machines, as its ad keeps it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/proto/claim.h"

namespace allot {

// Neighbours in the job's list of machines that hold the same.
struct SharesAlike {
  int64_t machines = 1;
  Tres resources;
  std::string gpus;  // their ids, as in "0-1,3"
};

// As in "2 cpu=4,mem=1G,gres/gpu=2 0-1;1 cpu=2,mem=1G".
std::string format_machine_shares(const std::vector<ClaimPart>& parts);
// What is malformed is left out.
std::vector<SharesAlike> parse_machine_shares(std::string_view text);

std::vector<std::string> gpu_ids_of(const ClaimPart& part);

}  // namespace allot
