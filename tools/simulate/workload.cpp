#include "tools/simulate/workload.h"

#include <algorithm>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/jobs/job_attributes.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"

namespace allot::tools {

void set_amounts(Request& request, const Tres& amounts) {
  for (const auto& [name, amount] : amounts) {
    if (name == "node") {
      request.machines = static_cast<int32_t>(std::min<int64_t>(amount.ceil(), INT32_MAX));
    } else if (name.starts_with(kTokenPrefix)) {
      request.tokens[name] = amount;
    } else if (name.starts_with(kBurstBufferPrefix)) {
      request.burst_buffer = amount;
    } else if (name == "cpu" || name == "mem" || name.starts_with(kGresPrefix)) {
      request.per_machine[name] = amount;
    }
  }
}

ListJobs history_query() {
  return {.ended = true, .attributes = attr::list_of(attr::kReplayed)};
}

Workload read_history(const std::vector<ListedJobs>& listing) {
  Workload workload;
  for (const ListedJobs& like : listing) {
    const classad::Ad& ad = *like.ad;
    const auto text = [&](attr::Name name) { return ad.get_string(name).value_or(""); };
    const auto started = ad.get_integer(attr::kJobCurrentStartDate);
    const auto ended = ad.get_integer(attr::kCompletionDate);
    const Result<Tres> amounts = parse_tres(text(attr::kAllocTres));
    if (!started || !ended || !amounts || amounts->empty()) {
      workload.dropped["never ran"] += like.procs.count;
      continue;
    }
    const int64_t arrived =
        std::max(ad.get_integer(attr::kQDate).value_or(*started), ad.get_integer(attr::kEligibleDate).value_or(0));
    // The history keeps whole seconds, so a very short job would otherwise hold nothing.
    PastJob job{from_unix_seconds(arrived), Seconds{std::max<int64_t>(1, *ended - *started)}};
    job.priority = ad.get_integer(attr::kJobPrio).value_or(0);
    job.request.facts = {text(attr::kOwner), text(attr::kAccount), text(attr::kQos), text(attr::kPartition)};
    job.request.facts.accounting_group = text(attr::kAcctGroup);
    if (const auto limit = ad.get_integer(attr::kTimeLimit)) job.request.facts.time_limit = Seconds{*limit};
    job.request.features = text(attr::kFeatures);
    job.request.required_nodes = split_list(text(attr::kRequiredNodes));
    set_amounts(job.request, *amounts);
    workload.jobs.insert(workload.jobs.end(), like.procs.count, job);
  }
  std::reverse(workload.jobs.begin(), workload.jobs.end());
  return workload;
}

}  // namespace allot::tools
