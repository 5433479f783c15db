#include "schema/resources/request_check.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/resources/amount.h"
#include "schema/resources/gres.h"
#include "schema/resources/spread.h"

namespace allot {
namespace {

constexpr Amount kLargestCharge = kLargestAmount * 1000;
// Each claim and each record of usage repeats these names.
constexpr size_t kMostNameBytes = size_t{64} << 10;
constexpr size_t kMostRequestBytes = size_t{16} << 20;

size_t bytes_of_names(const Request& request) {
  const JobFacts& facts = request.facts;
  size_t bytes = facts.user.size() + facts.account.size() + facts.qos.size() + facts.partition.size() +
                 facts.resource_pool.size() + facts.reservation.size() + facts.accounting_group.size();
  for (const auto& entry : request.per_machine) bytes += entry.first.size();
  for (const Tres* amounts : token_choices(request)) {
    for (const auto& entry : *amounts) bytes += entry.first.size();
  }
  return bytes;
}

size_t bytes_for_matching(const Request& request) {
  size_t bytes = request.features.size();
  for (const auto* names :
       {&request.other_partitions, &request.required_nodes, &request.excluded_nodes, &request.allowed_nodes}) {
    for (const std::string& name : *names) bytes += name.size() + 2;
  }
  for (const auto& [name, expression] : request.ad) bytes += name.size() + expression.size();
  return bytes;
}

Status check_amounts(const Tres& amounts, Amount most) {
  for (const auto& [name, amount] : amounts) {
    if (amount < Amount{} || amount > most) {
      return fail("the job asks for more {} than can be counted; the most is {}", printable(name), most.floor());
    }
  }
  return {};
}

Status check_spread(const Request& request, const Spread& spread) {
  const auto is_within = [](int64_t figure, int64_t least, int64_t most) { return figure >= least && figure <= most; };
  if (!is_within(spread.min_machines, 1, request.machines) || request.machines > kMostMachines ||
      !is_within(spread.max_machines, 0, kMostMachines) || !is_within(spread.most_machines, 0, kMostMachines) ||
      (spread.max_machines > 0 && spread.max_machines < request.machines))
    return fail("the job's range of machines must lie within 1 to {}, with the smaller number first", kMostMachines);
  if (!is_within(spread.tasks_in_unit, 0, INT32_MAX) ||
      !is_within(spread.units, 0, INT32_MAX / std::max(spread.tasks_in_unit, 1)) || spread.units_per_machine < 0 ||
      spread.most_units < 0)
    return fail("the job has more tasks than can be counted");
  if (spread.units == 0 ? spread.max_machines == 0 : spread.units < request.machines)
    return fail("the job has too few tasks for {} machines", request.machines);
  const auto is_asked = [&](const auto& entry) { return request.per_machine.contains(entry.first); };
  if (!std::ranges::all_of(spread.per_unit, is_asked)) return fail("the job's tasks need what it does not ask for");
  return check_amounts(spread.per_unit, {kLargestCharge.ticks / std::max<int64_t>(spread.units, 1)});
}

}  // namespace

bool is_countable(Amount amount) {
  // A job that takes whole machines is charged all that they have, which may be far more than it can ask for.
  return amount >= Amount{} && amount <= kLargestGresTotal + Amount::whole(1);
}

Status check_request(const Request& request) {
  if (request.machines < 1) return fail("the job asks for no machine");
  if (bytes_of_names(request) > kMostNameBytes) {
    return fail("the names of the job's account, group, resources and limits are longer than {} KiB in all",
                kMostNameBytes >> 10);
  }
  if (bytes_for_matching(request) > kMostRequestBytes) {
    return fail("the job's requirements and lists of machines are longer than {} MiB in all", kMostRequestBytes >> 20);
  }
  if (request.spread) ALLOT_TRY(check_spread(request, *request.spread));
  ALLOT_TRY(check_amounts(request.per_machine, {kLargestCharge.ticks / request.machines}));
  for (const Amount amount :
       {request.least_cpus.value_or(Amount{}), request.memory_per_cpu.value_or(Amount{}), request.burst_buffer}) {
    if (amount < Amount{} || amount > kLargestAmount) return fail("the job asks for more than can be counted");
  }
  for (const Tres* tokens : token_choices(request)) ALLOT_TRY(check_amounts(*tokens, kLargestAmount));
  return {};
}

std::vector<const Tres*> token_choices(const Request& request) {
  std::vector<const Tres*> choices{&request.tokens};
  for (const TokenChoice& other : request.other_tokens) choices.push_back(&other.tokens);
  return choices;
}

Blocker request_blocker(const Error& failure) {
  return {.kind = BlockKind::queue,
          .never = true,
          .reason = "BadConstraints",
          .slurm_reason = "BadConstraints",
          .detail = failure.message};
}

}  // namespace allot
