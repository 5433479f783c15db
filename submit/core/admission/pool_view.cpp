#include "submit/core/admission/pool_view.h"

#include <algorithm>

#include "config/rules/terms.h"
#include "config/settings.h"
#include "schema/resources/amount.h"
#include "schema/resources/features.h"
#include "schema/resources/slot_match.h"
#include "schema/resources/tres_text.h"

namespace allot::submit {
namespace {

void note_job_references(std::string_view expression, MatchNames& read) {
  const auto expr = classad::Expr::parse(expression);
  if (!expr) return;
  read.all = read.all || expr->has_hidden_references();
  for (const classad::Reference& reference : expr->references()) {
    if (reference.scope != classad::Scope::my) read.names.insert(to_lower(reference.name));
  }
}

// What the configuration leaves to the hardware is taken to be ample, until that machine reports it.
Machine machine_from(const NodeSpec& node, const MachineKinds& kinds) {
  for (const Machine& kind : kinds.machines) {
    if (kind.name == node.name) return kind;
  }
  Slot slot{.capacity = config::capacity_of(node)};
  if (!node.memory_mib) slot.capacity["mem"] = kLargestAmount;
  if (!node.disk_mib) slot.capacity["disk"] = kLargestAmount;
  return {.name = node.name, .features = node.features, .slots = {slot}};
}

}  // namespace

void PoolView::set_policy(Policy policy) {
  requirements_ = SubmitRequirements(policy.settings.site_policy);
  rules_ = std::make_unique<const config::Rulebook>(std::move(policy));
  index_machines();
}

void PoolView::set_machines(MachineKinds machines) {
  kinds_ = std::move(machines);
  index_machines();
}

void PoolView::index_machines() {
  // Names are only ever added, so that machines that come and go do not regroup the queue each time.
  const MachineShape& shape = settings().shape;
  if (!shape.start.empty()) note_job_references(shape.start, match_names_);
  for (const auto& entry : shape.attributes) note_job_references(entry.second, match_names_);
  for (const auto& entry : shape.slot_attributes) note_job_references(entry.second, match_names_);
  for (const Machine& machine : kinds_.machines) {
    for (const auto& entry : machine.ad) note_job_references(entry.second, match_names_);
    for (const Slot& slot : machine.slots) {
      for (const auto& entry : slot.ad) note_job_references(entry.second, match_names_);
    }
  }

  configured_.clear();
  joined_.clear();
  for (const NodeSpec& node : settings().nodes) configured_.emplace(node.name, machine_from(node, kinds_));
  for (const std::string& name : kinds_.names) {
    if (!configured_.contains(name)) joined_.insert(name);
  }
  features_.clear();
  for (const NodeSpec& node : settings().nodes) features_.insert(node.features.begin(), node.features.end());
  for (const Machine& kind : kinds_.machines) features_.insert(kind.features.begin(), kind.features.end());
}

bool PoolView::is_admin(const Caller& caller) const {
  return !caller.relayed && (caller.owner || (rules_ && rules_->is_admin(caller)));
}

bool PoolView::oversees(const Caller& caller, std::string_view account) const {
  if (caller.relayed) return false;
  if (caller.owner) return true;
  if (!rules_) return false;
  for (const Account* above = rules_->account(account); above != nullptr; above = rules_->account(above->parent)) {
    if (contains(above->coordinators, caller.user)) return true;
  }
  return rules_->is_operator(caller);
}

// A machine that no NodeName= line names stands in as its kind, which has another's name.
std::optional<std::string> PoolView::why_none_spreads_in(const PartitionSpec* partition, Request request) const {
  const bool has_all = partition == nullptr || partition->all_nodes;
  const auto is_member = [&](const std::string& name) { return has_all || contains(partition->nodes, name); };
  std::vector<const Machine*> machines;
  if (has_all) {
    for (const auto& entry : configured_) machines.push_back(&entry.second);
  } else {
    for (const std::string& name : partition->nodes) {
      if (const auto found = configured_.find(name); found != configured_.end()) machines.push_back(&found->second);
    }
  }
  for (size_t i = 0; i < kinds_.names.size() && !joined_.empty(); ++i) {
    if (!joined_.contains(kinds_.names[i]) || !is_member(kinds_.names[i])) continue;
    const size_t kind = i < kinds_.kind_of.size() ? static_cast<size_t>(kinds_.kind_of[i]) : kinds_.machines.size();
    if (kind >= kinds_.machines.size()) return std::nullopt;
    machines.push_back(&kinds_.machines[kind]);
    request.required_nodes = request.excluded_nodes = request.allowed_nodes = {};
  }
  if (machines.empty()) return std::nullopt;
  // Most jobs fit the first machine, and a large pool need not be counted for them.
  if (!why_never_fits(request, {machines.front()})) return std::nullopt;
  // What its partition does not allow is a reason to wait, and no fault of the machines.
  request.machines = request.spread.value_or(Spread{}).min_machines;
  if (request.spread) request.spread->most_machines = 0;
  return why_never_fits(request, machines);
}

std::optional<std::string> PoolView::why_none_in(const PartitionSpec* partition, const Request& request) const {
  if (request.spread) return why_none_spreads_in(partition, request);
  std::vector<const Machine*> machines;
  int32_t fitting = 0;
  const auto is_enough = [&](const Machine& machine) {
    machines.push_back(&machine);
    return !hardware_mismatch(request, machine) && ++fitting >= request.machines;
  };
  bool admits_joined = partition == nullptr || partition->all_nodes;
  if (admits_joined) {
    for (const auto& entry : configured_) {
      if (is_enough(entry.second)) return std::nullopt;
    }
  } else {
    for (const std::string& name : partition->nodes) {
      const auto found = configured_.find(name);
      admits_joined = admits_joined || found == configured_.end();
      if (found != configured_.end() && is_enough(found->second)) return std::nullopt;
    }
  }
  if (!admits_joined || joined_.empty()) return machines.empty() ? std::nullopt : why_never_fits(request, machines);

  // Only the kinds of these machines are known, not which has which name, nor how many each has.
  Request unnamed = request;
  unnamed.required_nodes = unnamed.excluded_nodes = unnamed.allowed_nodes = {};
  for (const Machine& kind : kinds_.machines) {
    if (hardware_mismatch(unnamed, kind)) {
      machines.push_back(&kind);
    } else if (const int64_t most = fitting + std::ssize(joined_); most < request.machines) {
      return fmt::format("it asks for {} machines, and only {} could hold it", request.machines, most);
    } else {
      return std::nullopt;
    }
  }
  return why_never_fits(unnamed, machines);
}

std::optional<Error> PoolView::why_no_machine(const Request& request) const {
  if (!rules_ || (configured_.empty() && joined_.empty())) return std::nullopt;
  for (const std::string& name : request.required_nodes) {
    if (!configured_.contains(name) && !joined_.contains(name))
      return fail(RefusalCause::unknown_machine, "the pool has no machine named {}", name);
  }
  auto reason = why_none_in(rules_->partition(request.facts.partition), request);
  for (const std::string& other : request.other_partitions) {
    if (reason && !why_none_in(rules_->partition(other), config::terms_in(*rules_, request, other, {})))
      return std::nullopt;
  }
  if (!reason) return std::nullopt;
  return fail(RefusalCause::no_suitable_machine, "{}",
              within_partition(request.facts, settings().partitions.size(), *reason));
}

std::optional<Error> PoolView::unknown_name(const Request& request) const {
  if (configured_.empty() && joined_.empty()) return std::nullopt;
  for (const std::string& name : request.excluded_nodes) {
    if (!configured_.contains(name) && !joined_.contains(name))
      return fail(RefusalCause::unknown_machine, "the pool has no machine named {}", name);
  }
  if (const auto names = feature_names(request.features)) {
    for (const std::string& name : *names) {
      if (!features_.contains(name)) return fail(RefusalCause::unknown_feature, "no machine has the feature {}", name);
    }
  }
  return std::nullopt;
}

std::string PoolView::show_tres(Tres tres) const {
  const AccountingSettings& accounting = settings().accounting;
  std::erase_if(tres, [&](const auto& entry) {
    const bool optional = entry.first.starts_with(kGresPrefix) || entry.first.starts_with(kTokenPrefix);
    return entry.first == "disk" || entry.second == Amount{} ||
           (optional && !accounting.tracks_all && !contains(accounting.tracked_tres, entry.first));
  });
  return format_tres(tres);
}

}  // namespace allot::submit
