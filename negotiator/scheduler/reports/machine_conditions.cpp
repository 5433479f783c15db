#include "negotiator/scheduler/reports/machine_conditions.h"

#include <algorithm>
#include <functional>

#include "negotiator/scheduler/machines/slot_ad.h"
#include "schema/base/host_list.h"
#include "schema/classad/meter.h"
#include "schema/jobs/job_attributes.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/slot_match.h"
#include "schema/resources/spread.h"

namespace allot::negotiator::scheduling {
namespace {

// For all the expressions of one explanation.
constexpr int64_t kConditionsAllowance = 16 * classad::kJobAllowance;

using SlotTest = std::function<bool(const SlotState&)>;
using ClassTest = std::function<bool(const SlotClass&)>;

class ConditionCount {
 public:
  explicit ConditionCount(const Hosts& hosts) : hosts_(hosts) {}

  void add(std::string condition, const SlotTest& ever, const SlotTest& now) {
    MachineCondition& counted = conditions_.emplace_back(MachineCondition{std::move(condition)});
    for (const auto& [name, host] : hosts_.all()) {
      if (std::none_of(host.slots.begin(), host.slots.end(), ever)) {
        ++counted.never;
      } else if (std::none_of(host.slots.begin(), host.slots.end(), now)) {
        ++counted.not_now;
      }
    }
  }

  // The test is made once for each class. One that fails where it `may_change` rules the class out only for now.
  void add_by_class(std::string condition, const ClassTest& holds, const ClassTest& may_change = {}) {
    std::vector<bool> now;
    std::vector<bool> ever;
    for (const auto& kind : hosts_.classes()) {
      now.push_back(holds(*kind));
      ever.push_back(now.back() || (may_change && may_change(*kind)));
    }
    add(
        std::move(condition), [&](const SlotState& slot) { return ever[slot.kind->number]; },
        [&](const SlotState& slot) { return now[slot.kind->number]; });
  }

  void add_by_request(std::string condition, const Request& request) {
    add_by_class(std::move(condition),
                 [&](const SlotClass& kind) { return allows_machine(request, kind.members.front()->host->machine); });
  }

  // Puts these words in place of the last condition.
  void cut_short(std::string words) { conditions_.back() = {std::move(words)}; }
  // Takes the last condition off if every machine meets it.
  void drop_if_met() {
    if (conditions_.back().never + conditions_.back().not_now == 0) conditions_.pop_back();
  }

  std::vector<MachineCondition> take() { return std::move(conditions_); }

 private:
  const Hosts& hosts_;
  std::vector<MachineCondition> conditions_;
};

void add_expressions(const SchedulerState& state, const classad::Ad& job, ConditionCount& count) {
  const classad::Meter meter(kConditionsAllowance);
  const auto is_spent = [&] { return meter.overrun() || meter.work() > kConditionsAllowance; };
  const std::string rest = "(its other expressions cost too much to count here)";
  if (const classad::Expr* requirements = job.find(attr::kRequirements)) {
    const bool reads_time = job.references_of(*requirements).reads_time;
    for (const classad::Expr& clause : requirements->clauses()) {
      count.add_by_class(
          clause.unparse(),
          [&](const SlotClass& kind) { return !is_spent() && satisfies(clause, job, kind, state.context.now); },
          [is_timed = reads_time && may_read_time(clause, job)](const SlotClass&) { return is_timed; });
      if (is_spent()) return count.cut_short(rest);
    }
  }
  if (const classad::Expr* required = job.find(attr::kRequireGpus)) {
    count.add_by_class("a GPU with " + required->unparse(), [&](const SlotClass& kind) {
      return !is_spent() && std::ranges::count(allowed_gpus(kind, job, state.context.now), true) > 0;
    });
  }
  count.add_by_class(
      "the machine's START",
      [&](const SlotClass& kind) { return !is_spent() && start_accepts(kind, job, state.context.now); },
      start_reads_time);
  is_spent() ? count.cut_short(rest) : count.drop_if_met();
}

int64_t amount_on(const SlotState& slot, ResourceId id, bool now) {
  const int32_t column = slot.kind->column(id);
  if (column < 0) return 0;
  if (now && id == ResourceId::gpu && !slot.kind->gpus.empty()) {
    // The GPUs that are wholly free, or else the largest part of one.
    int64_t whole = 0;
    int64_t part = 0;
    for (const GpuColumn& gpu : slot.kind->gpus) {
      whole += slot.free[gpu.column] == kWholeGpu ? Amount::kScale : 0;
      part = std::max(part, slot.free[gpu.column] / (kWholeGpu / Amount::kScale));
    }
    return std::min(slot.free[column], std::max(whole, part));
  }
  if (id == ResourceId::shard && !slot.kind->gpus.empty()) {
    // The most that one GPU has room for.
    const Amounts& room = now ? slot.free : slot.kind->capacity;
    int64_t most = 0;
    for (const GpuColumn& gpu : slot.kind->gpus)
      most = std::max(most, static_cast<int64_t>(Total{room[gpu.column]} * gpu.shards / kWholeGpu));
    return std::min(room[column], Amount::whole(most).ticks);
  }
  if (now) return slot.free[column];
  return id == ResourceId::disk ? slot.disk : slot.kind->capacity[column];
}

}  // namespace

std::vector<MachineCondition> machine_conditions(SchedulerState& state, const Candidate& candidate) {
  const Request& request = candidate.group->shape->request;
  const JobFacts& facts = candidate.terms->facts;
  ConditionCount count(state.hosts);
  if (!facts.partition.empty()) {
    std::vector<std::string> partitions = request.other_partitions;
    partitions.insert(partitions.begin(), request.facts.partition);
    count.add_by_class("partition " + join(partitions, " or "), [&](const SlotClass& kind) {
      return std::ranges::any_of(partitions, [&](const std::string& name) { return in_partition(kind, name); });
    });
  }
  if (!facts.reservation.empty()) {
    count.add_by_class("reservation " + facts.reservation,
                       [&](const SlotClass& kind) { return in_reservation(kind, facts.reservation); });
  }
  if (!request.features.empty()) count.add_by_request("features " + request.features, {.features = request.features});
  if (!request.required_nodes.empty()) {
    count.add_by_request(
        "named " + compress_host_list(request.required_nodes),
        {.machines = static_cast<int32_t>(most_machines_of(request)), .required_nodes = request.required_nodes});
  }
  if (!request.excluded_nodes.empty()) {
    count.add_by_request("not " + compress_host_list(request.excluded_nodes),
                         {.excluded_nodes = request.excluded_nodes});
  }
  if (!request.allowed_nodes.empty())
    count.add_by_request("allowed by its template", {.allowed_nodes = request.allowed_nodes});

  add_expressions(state, parse_ad(request.ad), count);
  for (const Want& want : candidate.wants()) {
    count.add(
        describe_amount(state.hosts.resource_name(want.id), Amount{want.amount}),
        [&](const SlotState& slot) { return want.amount <= amount_on(slot, want.id, false); },
        [&](const SlotState& slot) { return want.amount <= amount_on(slot, want.id, true); });
  }
  const SlotTest any = [](const SlotState&) { return true; };
  if (candidate.terms->exclusive)
    count.add("no other job on the machine", any, [](const SlotState& slot) { return slot.tenants.empty(); });
  const auto& hosts = state.hosts.all();
  if (std::any_of(hosts.begin(), hosts.end(), [](const auto& entry) { return !entry.second.open; })) {
    count.add("up and not drained", any, [](const SlotState& slot) { return slot.indexed; });
  }
  return count.take();
}

}  // namespace allot::negotiator::scheduling
