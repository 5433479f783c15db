#include "tools/slurm/control/pool_changes.h"

#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/proto/pool_calls.h"
#include "tools/slurm/machine_view.h"

namespace allot::tools::slurm {
namespace {

constexpr std::pair<std::string_view, MachineAction> kNodeStates[] = {{"DRAIN", MachineAction::drain},
                                                                      {"DOWN", MachineAction::down},
                                                                      {"RESUME", MachineAction::resume},
                                                                      {"UNDRAIN", MachineAction::resume},
                                                                      {"IDLE", MachineAction::resume},
                                                                      {"FAIL", MachineAction::drain},
                                                                      {"CANCEL_REBOOT", MachineAction::cancel_reboot}};

Result<MachineAction> parse_node_state(const std::string& text) {
  for (const auto& [name, action] : kNodeStates) {
    if (abbreviates(text, name, 3)) return action;
  }
  return fail("State={} is not DRAIN, DOWN, FAIL, RESUME, UNDRAIN, IDLE or CANCEL_REBOOT", text);
}

Result<PartitionState> parse_partition_state(const std::string& text) {
  for (const auto state : {PartitionState::up, PartitionState::down, PartitionState::drain, PartitionState::inactive}) {
    if (abbreviates(text, partition_state_name(state), 2)) return state;
  }
  return fail("State={} is not UP, DOWN, DRAIN or INACTIVE", text);
}

Error set_in_configuration(const Assignment& word) {
  return fail("{} cannot be updated here: change the configuration, and run `scontrol reconfigure`", word.key);
}

// A reason alone changes that of a drain.
Status check_all_drained(Client& client, const std::vector<std::string>& names) {
  ALLOT_ASSIGN(const MachineView view, MachineView::fetch(client));
  for (const std::string& name : names) {
    if (const Node* node = view.node(name); node == nullptr || !node->state().drain)
      return fail("{} is not a drained node, so its update needs State=", name);
  }
  return {};
}

Status act_on_nodes(Client& client, ActOnMachines request) {
  if (request.names.size() == 1 && request.names[0] == "ALL") {
    ALLOT_ASSIGN(const MachineList list, client.call<MachineList>(ListMachines{}));
    request.names.clear();
    for (const MachineStatus& machine : list.machines) request.names.push_back(machine.record.machine.name);
  }
  ALLOT_TRY(client.call<Done>(request));
  return {};
}

}  // namespace

Status update_nodes(Client& client, const std::vector<Assignment>& words) {
  ActOnMachines request;
  bool has_state = false;
  for (const Assignment& word : words) {
    if (abbreviates(word.key, "NodeName", 4)) {
      ALLOT_ASSIGN(request.names, expand_host_list(word.value));
    } else if (abbreviates(word.key, "State", 1)) {
      ALLOT_ASSIGN(request.action, parse_node_state(word.value));
      has_state = true;
    } else if (abbreviates(word.key, "Reason", 1)) {
      request.reason = word.value;
    } else {
      return set_in_configuration(word);
    }
  }
  if (!has_state && !request.reason.empty()) {
    ALLOT_TRY(check_all_drained(client, request.names));
    has_state = true;
  }
  if (request.names.empty() || !has_state) return fail("a node's update needs NodeName= and State=");
  if (request.action != MachineAction::resume && request.action != MachineAction::cancel_reboot &&
      request.reason.empty())
    return fail("You must specify a reason when DOWNING or DRAINING a node");
  return act_on_nodes(client, std::move(request));
}

Status reboot_nodes(Client& client, MachineAction action, const std::vector<std::string>& words) {
  ActOnMachines request{.action = action};
  for (const std::string& word : words) {
    const std::string value = word.substr(word.find('=') + 1);
    if (istarts_with(word, "reason=")) {
      request.reason = value;
    } else if (istarts_with(word, "nextstate=") && (iequals(value, "DOWN") || iequals(value, "RESUME"))) {
      request.drained_after_reboot = iequals(value, "DOWN");
    } else if (value != word || (!request.names.empty() && !iequals(word, "ASAP"))) {
      return fail("'{}' has no place here: the form is `reboot [ASAP] [nextstate=RESUME|DOWN] [reason=TEXT] NODES|ALL`",
                  word);
    } else if (!iequals(word, "ASAP")) {
      ALLOT_ASSIGN(request.names, expand_host_list(word));
    }
  }
  if (request.names.empty()) return fail("name the nodes, or ALL");
  return act_on_nodes(client, std::move(request));
}

Status update_partition(Client& client, const std::vector<Assignment>& words) {
  EditPartition request;
  for (const Assignment& word : words) {
    if (abbreviates(word.key, "PartitionName", 4)) {
      request.name = word.value;
    } else if (abbreviates(word.key, "State", 1)) {
      ALLOT_ASSIGN(request.state, parse_partition_state(word.value));
    } else if (abbreviates(word.key, "MaxTime", 4) || abbreviates(word.key, "DefaultTime", 8)) {
      ALLOT_ASSIGN(const std::optional<Seconds> time, parse_time_limit(word.value, BareTime::minutes));
      (istarts_with(word.key, "Max") ? request.max_time : request.default_time) = time.value_or(Seconds{0});
    } else {
      request.fields.push_back(word.key + "=" + word.value);
    }
  }
  if (words.size() < 2) return fail("No changes specified");
  ALLOT_TRY(client.call<Done>(request));
  return {};
}

Status edit_reservation(Client& client, EditVerb verb, const std::vector<std::string>& words) {
  AccountEdit edit{.verb = verb, .entity = Entity::reservation, .dialect = Dialect::slurm};
  for (const std::string& word : words) {
    ALLOT_ASSIGN(const Assignment given, parse_assignment(word));
    if (abbreviates(given.key, "ReservationName", 3) || iequals(given.key, "Name")) {
      edit.names = {given.value};
    } else {
      edit.set.push_back(word);
    }
  }
  ALLOT_ASSIGN(const AccountsEdited edited, client.call<AccountsEdited>(EditAccounts{.edits = {edit}}));
  if (verb == EditVerb::add) fmt::print("Reservation created: {}\n", join(edited.names));
  if (verb == EditVerb::modify) fmt::print("Reservation updated.\n");
  return {};
}

}  // namespace allot::tools::slurm
