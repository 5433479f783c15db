// What srun, the shepherd and the PMI servers must read alike in a step's description.
#pragma once

#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/step.h"

namespace allot {

// The program that serves PMIx. It stands beside the others only in a build that had the OpenPMIx library.
inline constexpr std::string_view kPmixProgram = "allot-pmix";

// Slurm's names: none, pmi2, and pmix with or without a version, as in pmix_v4.
Result<MpiType> parse_mpi_type(std::string_view text);

// Whether a NAME=value entry leads a task to its own step's PMI server, and so must not be passed to another step or
// job.
bool names_a_pmi_server(std::string_view entry);

int count_tasks(const StepPlace& place);
// The number within its step of a task that is counted on its machine.
int rank_of(const StepShare& share, int local_task);
std::vector<int> ranks_of(const StepShare& share);
// For each rank, the index of its share.
std::vector<int> shares_by_rank(const StepPlace& place);

}  // namespace allot
