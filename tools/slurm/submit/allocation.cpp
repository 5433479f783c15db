#include "tools/slurm/submit/allocation.h"

#include "schema/jobs/job_attributes.h"
#include "tools/client/attach.h"
#include "tools/slurm/submit/submission.h"

namespace allot::tools::slurm {

std::vector<std::string> command_words(const Arguments& arguments) {
  return arguments.after_dashes.value_or(arguments.operands);
}

std::string base_name(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

Result<JobPlace> allocate(Client& client, JobRequest request) {
  for (const attr::Name of_the_step : {attr::kIn, attr::kOut, attr::kErr, attr::kAppendOutput})
    request.ad.erase(of_the_step);
  request.ad.set(attr::kRequeue, false);
  if (!request.has("no-shell")) request.ad.set(attr::kAttached, true);
  ALLOT_ASSIGN(const Submitted submitted, submit_request(client, request));
  bool waited = false;
  const auto on_waiting = [&] {
    waited = true;
    if (request.submitter == Submitter::salloc)
      tell(request, fmt::format("Pending job allocation {}", submitted.cluster));
    tell(request, fmt::format("job {} queued and waiting for resources", submitted.cluster));
  };
  Result<JobPlace> place = wait_for_allocation(client, {submitted.cluster, 0}, {request.patience, on_waiting});
  if (!place) return located("Unable to allocate resources", place.error());
  if (waited) tell(request, fmt::format("job {} has been allocated resources", submitted.cluster));
  return place;
}

}  // namespace allot::tools::slurm
