#include "tools/slurm/control/held_shares.h"

#include <algorithm>

#include "schema/base/host_list.h"
#include "schema/jobs/machine_shares.h"
#include "schema/resources/amount.h"
#include "schema/resources/gres.h"

namespace allot::tools::slurm {
namespace {

// "gpu:a100:2(IDX:0-1),scratch:100". A resource that is all of one type is given by that.
std::string held_gres(const Tres& held, const std::string& gpus) {
  std::vector<std::string> items;
  for (const auto& [resource, amount] : held) {
    if (!resource.starts_with(kGresPrefix) || resource.find(':') != std::string::npos) continue;
    const auto typed = held.upper_bound(resource + ":");
    const bool has_one_type =
        typed != held.end() && typed->first.starts_with(resource + ":") && typed->second == amount;
    items.push_back(
        fmt::format("{}:{}", (has_one_type ? typed->first : resource).substr(kGresPrefix.size()), to_string(amount)));
    if (!gpus.empty() && resource == (held.contains("gres/gpu") ? "gres/gpu" : "gres/shard"))
      items.back() += fmt::format("(IDX:{})", gpus);
  }
  return join(items);
}

}  // namespace

void add_held_shares(Record& record, const JobRow& job) {
  const std::vector<std::string> machines = job.nodes();
  if (machines.empty()) return;
  std::vector<SharesAlike> shares = parse_machine_shares(job.text(attr::kAllocShares));
  if (shares.empty() && machines.size() == 1) shares.push_back({.resources = job.allocated()});
  if (shares.empty()) return;
  Tres in_all;
  Record lines;
  auto first = machines.begin();
  for (const SharesAlike& alike : shares) {
    const auto end = first + std::min(alike.machines, machines.end() - first);
    for (const auto& [resource, amount] : alike.resources)
      in_all[resource] += amount_on_machines(resource, amount, end - first);
    lines.push_back(fmt::format("  Nodes={} CPUs={} Mem={} GRES={}", compress_host_list({first, end}),
                                to_string(amount_of(alike.resources, "cpu")), amount_of(alike.resources, "mem").ceil(),
                                held_gres(alike.resources, alike.gpus)));
    first = end;
  }
  const std::string all_gres = held_gres(in_all, "");
  record.push_back("JOB_GRES=" + (all_gres.empty() ? "(null)" : all_gres));
  record.insert(record.end(), lines.begin(), lines.end());
}

}  // namespace allot::tools::slurm
