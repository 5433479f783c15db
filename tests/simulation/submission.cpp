#include "tests/simulation/submission.h"

#include <fmt/format.h>

#include "schema/base/text.h"

namespace allot::faults {

Due due_in(const SitePartition& partition, const Terms& terms) {
  return {partition.exclusive ? kCpusOfAMachine : terms.cpus,
          terms.mib.value_or(partition.mib_per_machine + partition.mib_per_cpu * terms.cpus),
          terms.time_limit ? terms.time_limit : partition.default_time, partition.exclusive};
}

std::vector<Terms> alternatives_of(const Terms& terms) {
  std::vector<Terms> all{terms};
  if (!terms.or_else || terms.tokens.empty()) return all;
  std::map<std::string, int64_t>& tokens = all.emplace_back(terms).tokens;
  tokens.erase(tokens.begin());
  tokens[terms.or_else->first] += terms.or_else->second;
  return all;
}

AdText as_attributes(const Terms& terms) {
  AdText ad;
  const auto set_text = [&](attr::Name name, const std::string& text) {
    ad[std::string(name)] = text.empty() ? "undefined" : '"' + text + '"';
  };
  const auto set_number = [&](attr::Name name, int64_t number) {
    ad[std::string(name)] = number == 0 ? "undefined" : std::to_string(number);
  };
  std::vector<std::string> tokens;
  tokens.reserve(terms.tokens.size());
  for (const auto& [token, amount] : terms.tokens) tokens.push_back(fmt::format("{}:{}", token, amount));
  if (terms.or_else && !tokens.empty())
    tokens.front() += fmt::format("|{}:{}", terms.or_else->first, terms.or_else->second);
  const Gpus& gpus = terms.gpus;
  const auto& dependency = terms.dependency;
  set_text(attr::kPartition, join(terms.partitions));
  set_text(attr::kRequiredNodes, terms.machine);
  set_text(attr::kConcurrencyLimits, join(tokens));
  set_text(attr::kGres, gpus.count == 0 ? ""
                                        : fmt::format("gpu:{}{}{}", gpus.type, gpus.type.empty() ? "" : ":",
                                                      (gpus.of_each() * gpus.count).real()));
  set_text(attr::kReservation, terms.reservation);
  set_text(attr::kDependency, dependency ? fmt::format("{}:{}", dependency->kind, dependency->cluster) : "");
  set_number(attr::kNumNodes, terms.machines);
  set_number(attr::kNumTasks, terms.tasks);
  if (terms.tasks > 0) ad[std::string(attr::kMaxNodes)] = "0";
  set_number(attr::kRequestCpus, terms.cpus);
  set_number(attr::kRequestMemory, terms.mib.value_or(0));
  set_number(attr::kTimeLimit, terms.time_limit.value_or(Seconds{}).count());
  return ad;
}

}  // namespace allot::faults
