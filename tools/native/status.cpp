#include <algorithm>

#include "schema/base/host_list.h"
#include "schema/jobs/job_id.h"
#include "schema/json/reports.h"
#include "schema/resources/amount.h"
#include "tools/client/ad_output.h"
#include "tools/client/client.h"
#include "tools/native/commands.h"
#include "tools/native/pool_tables.h"
#include "tools/native/wording.h"

namespace allot::tools::native {
namespace {

std::string slot_text(const classad::Ad& slot, std::string_view attribute) {
  const classad::Value value = slot.get(attribute);
  return value.is_undefined() ? "" : value.display();
}

std::string slot_user(const classad::Ad& slot) {
  const std::string owner = slot_text(slot, "RemoteOwner");
  return owner.substr(0, owner.find('@'));
}

// Whether the word is the slot's name, or that of its machine, its job or its job's user.
bool names_slot(const std::string& word, const classad::Ad& slot) {
  if (word == slot_text(slot, "Name") || word == slot_text(slot, "Machine") || word == slot_user(slot)) return true;
  const std::optional<JobName> wanted = parse_job_name(word);
  const std::optional<JobName> held = parse_job_name(slot_text(slot, "JobId"));
  return wanted && held && wanted->cluster == held->cluster && (!wanted->proc || wanted->proc == held->proc);
}

std::string slot_table(const std::vector<classad::Ad>& slots) {
  Table rows = {{"SLOT", "STATE", "CPUS", "MEMORY", "GPUS", "SHARDS", "GPU_IDS", "JOB", "USER", "LIMITS"}};
  for (const classad::Ad& slot : slots) {
    const auto unless_none = [&](std::string_view attribute) {
      const std::string amount = slot_text(slot, attribute);
      return amount == "0" ? "" : amount;
    };
    rows.push_back({slot_text(slot, "Name"), slot_text(slot, "State"), slot_text(slot, "Cpus"),
                    resource_figure("mem", Amount::whole(slot.get_integer("Memory").value_or(0))), unless_none("GPUs"),
                    unless_none("shard"), slot_text(slot, "AssignedGPUs"), slot_text(slot, "JobId"), slot_user(slot),
                    slot_text(slot, "ConcurrencyLimits")});
  }
  return compact_table(std::move(rows));
}

Result<int> print_machines(Client& client, const Arguments& arguments, const std::vector<std::string>& names) {
  for (const GivenOption& given : arguments.options) {
    if (given.name != "machines" && given.name != "json")
      return fail("-{} applies to slots, not to --machines", given.name);
  }
  ALLOT_ASSIGN(MachineList list, client.call<MachineList>(ListMachines{}));
  std::erase_if(list.machines,
                [&](const auto& status) { return !names.empty() && !contains(names, status.record.machine.name); });
  fmt::print("{}", arguments.has("json") ? to_json(list) + "\n" : machine_table(list));
  return 0;
}

// The machines that take no jobs, and the pool's problems.
Status print_status_notes(Client& client) {
  ALLOT_ASSIGN(MachineList list, client.call<MachineList>(ListMachines{}));
  ALLOT_ASSIGN(const PoolHealth health, client.call<PoolHealth>(GetHealth{}));
  std::vector<std::string> problems = pool_problems(health);
  for (const MachineStatus& status : list.machines) {
    for (const GpuNote& note : status.record.machine.gpu_notes) {
      if (!note.fault.empty())
        problems.push_back(fmt::format("on {}, GPU {} is out: {}", status.record.machine.name, note.id, note.fault));
    }
  }
  std::erase_if(list.machines, [](const auto& status) { return status.responding && !status.record.drain_reason; });
  if (!list.machines.empty()) fmt::print("\nThese machines take no new jobs:\n{}", machine_table(list));
  std::fflush(stdout);
  for (const std::string& problem : problems) warn(printable(problem));
  return {};
}

Result<int> status_main(const Arguments& arguments) {
  ALLOT_ASSIGN(AdOutput output, AdOutput::from(arguments));
  ALLOT_ASSIGN(const classad::Expr constraint, constraint_of(arguments));
  ALLOT_ASSIGN(const std::vector<std::string> words, expand_host_list(join(arguments.operands)));
  ALLOT_ASSIGN(Client client, Client::connect());
  if (arguments.has("machines")) return print_machines(client, arguments, words);

  ALLOT_ASSIGN(const SlotList list, client.call<SlotList>(ListSlots{}));
  std::vector<classad::Ad> slots;
  for (const SlotAd& text : list.slots) {
    ALLOT_ASSIGN(classad::Ad slot, classad::Ad::from_text(text.ad));
    const auto is_named = [&](const std::string& word) { return names_slot(word, slot); };
    if (!meets(slot, constraint) || !(words.empty() || std::any_of(words.begin(), words.end(), is_named))) continue;
    if (output.chosen()) {
      output.print(slot);
    } else {
      slots.push_back(std::move(slot));
    }
  }
  if (output.chosen()) {
    output.finish();
    return 0;
  }
  fmt::print("{}", slots.empty() ? "No slots.\n" : slot_table(slots));
  if (words.empty()) ALLOT_TRY(print_status_notes(client));
  return 0;
}

}  // namespace

Command status_command() {
  return {
      .name = "status",
      .summary = "List the pool's slots or machines",
      .usage = "[options] [MACHINE|SLOT|ID|USER...]",
      .syntax = Syntax::condor,
      .options = with_ad_output_options(
          {{"machines", 'm', Takes::nothing, "", "one row for each machine, with use against capacity"}}),
      .notes = "A slot that is carved up shows what is left of it, and each job on it has a slot of its own.",
      .examples = "allot status --machines\nallot status 'n[1-4]' -af Name Cpus Memory",
      .run = status_main,
      .heading = Heading::pool,
  };
}

}  // namespace allot::tools::native
