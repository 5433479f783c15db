#include "negotiator/scheduler/waiting/slot_options.h"

#include "config/rules/terms.h"
#include "schema/resources/amount.h"
#include "schema/resources/billing.h"
#include "schema/resources/gres.h"

namespace allot::negotiator::scheduling {
namespace {

// Ways to split a request among types grow quickly with the number of types. The least mixed are kept.
constexpr size_t kMostOptions = 64;

bool asked_amounts(const Candidate& candidate, const SlotClass& kind, Amounts& row) {
  row.assign(kind.capacity.size(), 0);
  for (const Want& want : candidate.wants()) {
    const int32_t column = kind.column(want.id);
    if (column < 0 || want.amount > kind.capacity[column]) return false;
    row[column] = want.amount;
  }
  return true;
}

int64_t of_any_type(const Amounts& row, const TypedResource& resource) {
  int64_t amount = row[resource.total];
  for (const size_t type : resource.types) amount -= row[type];
  return amount;
}

bool splits_a_core(const Candidate& candidate, const SlotClass& kind, const Amounts& asked) {
  return candidate.terms->whole_cores && asked[kCpuColumn] % Amount::whole(kind.cpus_in_a_core).ticks != 0;
}

// A job that is given all of a slot's GPUs is never pinned, so this is all that its requirement on them comes to.
bool has_allowed_gpus(const Fit& fit, const Amounts& asked) {
  const int32_t column = fit.kind->column(ResourceId::gpu);
  return fit.gpus.empty() || column < 0 || std::ranges::count(fit.gpus, true) >= Amount{asked[column]}.ceil();
}

// Deals `left` among the types from `first` on, in whole units.
void split_among(const SlotClass& kind, std::span<const size_t> types, int64_t left, Amounts& row,
                 std::vector<Amounts>& rows) {
  if (left <= 0) return rows.push_back(row);
  if (types.empty()) return;
  const size_t column = types.front();
  const int64_t asked = row[column];
  for (int64_t taken = std::min(left, kind.capacity[column] - asked); rows.size() < kMostOptions * kMostOptions;
       taken = std::max<int64_t>(taken - Amount::kScale, 0)) {
    row[column] = asked + taken;
    const size_t found = rows.size();
    split_among(kind, types.subspan(1), left - taken, row, rows);
    // If the other types cannot make up the rest, they cannot make up more.
    if (taken <= 0 || rows.size() == found) break;
  }
  row[column] = asked;
}

// Those of the smallest machine that could hold the job, or 0.
int64_t fewest_cpus_if_exclusive(const Candidate& candidate) {
  if (!candidate.terms->exclusive) return 0;
  int64_t fewest = 0;
  Amounts asked;
  for (const Fit& fit : candidate.terms->match->fits) {
    const int64_t cpus =
        std::min(fit.kind->capacity[kCpuColumn], candidate.terms->most_cpus.value_or(kLargestAmount.ticks));
    if ((fewest == 0 || cpus < fewest) && asked_amounts(candidate, *fit.kind, asked)) fewest = cpus;
  }
  return fewest;
}

}  // namespace

bool SlotOptions::is_plain(const Candidate& candidate, const Fit& fit, const Amounts& asked) const {
  const SlotClass& kind = *fit.kind;
  if (!kind.partitionable || candidate.terms->exclusive || candidate.group->shape->request.all_memory ||
      fit.tokens != nullptr || splits_a_core(candidate, kind, asked) ||
      std::ranges::any_of(candidate.wants(), [&](const Want& want) { return hosts_.is_ever_unconsumed(want.id); }))
    return false;
  return std::none_of(kind.typed.begin(), kind.typed.end(),
                      [&](const TypedResource& resource) { return of_any_type(asked, resource) > 0; });
}

std::vector<Amounts> SlotOptions::given_amounts(const Candidate& candidate, const Fit& fit, Amounts asked) const {
  const SlotClass& kind = *fit.kind;
  if (!has_allowed_gpus(fit, asked)) return {};
  const bool all_memory = candidate.group->shape->request.all_memory;
  if (splits_a_core(candidate, kind, asked)) {
    const config::JobSize size = config::in_whole_cores(*context_.rules, candidate.terms->facts.partition,
                                                        {.cpus = {asked[kCpuColumn]}, .memory = {asked[kMemoryColumn]}},
                                                        candidate.terms->memory_per_cpu, kind.cpus_in_a_core);
    asked[kCpuColumn] = std::min(size.cpus.ticks, kind.capacity[kCpuColumn]);
    asked[kMemoryColumn] = std::min(size.memory.ticks, kind.capacity[kMemoryColumn]);
  }
  for (size_t i = 0; i + 1 < asked.size(); ++i) {
    const bool whole = i == kMemoryColumn ? all_memory : candidate.terms->exclusive;
    if (whole || !kind.partitionable) asked[i] = kind.capacity[i];
  }
  if (kind.partitionable && candidate.terms->exclusive)
    asked[kCpuColumn] = std::min(asked[kCpuColumn], candidate.terms->most_cpus.value_or(asked[kCpuColumn]));
  if (all_memory && kind.partitionable) {
    const auto most = config::most_memory(*context_.rules, candidate.terms->facts.partition, Amount{asked[kCpuColumn]});
    if (most) asked[kMemoryColumn] = std::min(asked[kMemoryColumn], most->ticks);
  }
  for (const size_t column : kind.unconsumed) asked[column] = 0;
  std::vector<Amounts> rows{asked};
  for (const TypedResource& resource : kind.typed) {
    std::vector<Amounts> split;
    for (Amounts& row : rows) split_among(kind, resource.types, of_any_type(row, resource), row, split);
    const auto mixed = [](const Amounts& row) {
      return std::count_if(row.begin(), row.end(), [](int64_t n) { return n > 0; });
    };
    std::stable_sort(split.begin(), split.end(),
                     [&](const Amounts& a, const Amounts& b) { return mixed(a) < mixed(b); });
    split.resize(std::min(split.size(), kMostOptions));
    rows = std::move(split);
  }
  if (!kind.gpus.empty()) std::erase_if(rows, [&](const Amounts& row) { return !could_pin(kind, fit.gpus, row); });
  return rows;
}

Tres SlotOptions::with_tokens_and_billing(const Candidate& candidate, Tres charged, const Fit* first,
                                          int64_t machines) const {
  const Shape& shape = *candidate.group->shape;
  add_to(charged, first != nullptr && first->tokens != nullptr ? first->tokens->tokens : *candidate.terms->tokens);
  context_.rules->add_burst_buffer(shape.request, charged);
  charged["node"] = Amount::whole(machines);
  const double billing = counted_billing(context_.rules->billing(candidate.terms->facts.partition, charged), charged);
  charged["billing"] = amount_from(billing).value_or(kLargestAmount);
  return charged;
}

std::span<const SlotOption> SlotOptions::on(Candidate& candidate, const Fit& fit, SlotOption& scratch) const {
  if (!asked_amounts(candidate, *fit.kind, scratch.want)) return {};
  if (is_plain(candidate, fit, scratch.want))
    return {&scratch, fit.kind->gpus.empty() || could_pin(*fit.kind, fit.gpus, scratch.want) ? 1U : 0U};
  const auto [at, is_new] = candidate.options().try_emplace(fit.kind);
  if (!is_new) return at->second;
  for (Amounts& row : given_amounts(candidate, fit, scratch.want)) {
    ChargesPtr charges;
    if (candidate.takes_one_slot()) {
      charges = ledger_.charges_for(candidate.terms->facts,
                                    with_tokens_and_billing(candidate, fit.kind->tres_of(row), &fit, 1), context_.now);
    }
    at->second.push_back({std::move(row), std::move(charges)});
  }
  return at->second;
}

std::vector<Amounts> SlotOptions::with_units(const Candidate& candidate, const Fit& fit, int64_t units) const {
  const SlotClass& kind = *fit.kind;
  Amounts asked;
  if (!asked_amounts(candidate, kind, asked)) return {};
  for (const Want& each : candidate.terms->spread->per_unit) {
    const int32_t column = kind.column(each.id);
    if (column < 0 || Total{each.amount} * units > kind.capacity[column]) return {};
    asked[column] = std::max(asked[column], each.amount * units);
  }
  return given_amounts(candidate, fit, std::move(asked));
}

Tres SlotOptions::charged_on(const Candidate& candidate, const Allocations& allocations) const {
  Tres charged;
  if (allocations.empty()) {
    const int64_t machines = candidate.terms->machines;
    const SpreadTerms* spread = candidate.terms->spread.get();
    for (const Want& want : spread != nullptr ? spread->in_all : candidate.wants()) {
      if (hosts_.is_ever_unconsumed(want.id)) continue;
      const std::string name(hosts_.resource_name(want.id));
      charged[name] = amount_on_machines(name, Amount{want.amount}, spread != nullptr ? 1 : machines);
    }
    if (const int64_t cpus = fewest_cpus_if_exclusive(candidate); cpus > 0)
      charged["cpu"] =
          std::max(amount_on_machines("cpu", Amount{cpus}, machines), spread != nullptr ? charged["cpu"] : Amount{});
    return with_tokens_and_billing(candidate, std::move(charged), nullptr, machines);
  }
  charged = allocations.front().slot->kind->tres_of(allocations.front().want);
  for (size_t i = 1; i < allocations.size(); ++i)
    add_to(charged, allocations[i].slot->kind->tres_of(allocations[i].want));
  return with_tokens_and_billing(candidate, std::move(charged),
                                 candidate.terms->match->fit_of(*allocations.front().slot->kind),
                                 std::ssize(allocations));
}

ChargesPtr SlotOptions::charges_on(const Candidate& candidate, const Allocations& allocations) const {
  return ledger_.charges_for(candidate.terms->facts, charged_on(candidate, allocations), context_.now);
}

Allocations take_machines(const Candidate& candidate, const std::vector<Allocation>& ordered) {
  const Shape& shape = *candidate.group->shape;
  const auto count = static_cast<size_t>(candidate.terms->machines);
  const std::set<std::string_view> required(shape.request.required_nodes.begin(), shape.request.required_nodes.end());
  std::unordered_set<const Host*> used;
  Allocations allocations;
  for (const Allocation& allocation : ordered) {
    const Host* host = allocation.slot->host;
    if (allocations.size() < count && required.contains(host->machine.name) && used.insert(host).second)
      allocations.push_back(allocation);
  }
  if (allocations.size() < std::min(count, required.size())) return {};
  for (const Allocation& allocation : ordered) {
    if (allocations.size() < count && used.insert(allocation.slot->host).second) allocations.push_back(allocation);
  }
  return allocations.size() == count ? allocations : Allocations{};
}

}  // namespace allot::negotiator::scheduling
