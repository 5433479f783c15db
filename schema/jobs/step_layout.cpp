#include "schema/jobs/step_layout.h"

#include <algorithm>

#include "schema/base/text.h"

namespace allot {

Result<MpiType> parse_mpi_type(std::string_view text) {
  const std::string name = to_lower(trim(text));
  // Slurm once had a plugin named openmpi, which did nothing.
  if (name.empty() || name == "none" || name == "openmpi") return MpiType::none;
  if (name == "pmi2") return MpiType::pmi2;
  if (name == "pmix" || (name.starts_with("pmix_v") && parse_integer(name.substr(6)))) return MpiType::pmix;
  return fail("'{}' is not none, pmi2 or pmix", printable(text));
}

bool names_a_pmi_server(std::string_view entry) {
  constexpr std::string_view kStarts[] = {
      "PMI_FD=",    "PMI_RANK=",    "PMI_SIZE=",           "PMI_JOBID=",    "PMIX_NAMESPACE=",
      "PMIX_RANK=", "PMIX_SERVER_", "PMIX_SYSTEM_TMPDIR=", "PMIX_HOSTNAME="};
  return std::ranges::any_of(kStarts, [&](std::string_view start) { return entry.starts_with(start); });
}

int count_tasks(const StepPlace& place) {
  int tasks = 0;
  for (const StepShare& share : place.shares) tasks += share.tasks;
  return tasks;
}

int rank_of(const StepShare& share, int local_task) {
  return local_task < std::ssize(share.ranks) ? share.ranks[local_task] : share.first_task + local_task;
}

std::vector<int> ranks_of(const StepShare& share) {
  std::vector<int> ranks(share.tasks);
  for (int task = 0; task < share.tasks; ++task) ranks[task] = rank_of(share, task);
  return ranks;
}

std::vector<int> shares_by_rank(const StepPlace& place) {
  std::vector<int> shares(count_tasks(place));
  for (int share = 0; share < std::ssize(place.shares); ++share) {
    for (const int rank : ranks_of(place.shares[share])) shares.at(rank) = share;
  }
  return shares;
}

}  // namespace allot
