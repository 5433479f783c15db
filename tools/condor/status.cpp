// condor_status.
#include <algorithm>
#include <map>

#include "schema/proto/report.h"
#include "tools/cli/table.h"
#include "tools/client/ad_output.h"
#include "tools/client/client.h"
#include "tools/condor/commands.h"
#include "tools/condor/job_cells.h"

namespace allot::tools::condor {
namespace {

bool is_slot_chosen(const classad::Ad& slot, const Arguments& arguments) {
  const std::string state = text_cell(slot, "State");
  if ((arguments.has("available") && state != "Unclaimed") || (arguments.has("claimed") && state != "Claimed"))
    return false;
  const auto names_it = [&](const std::string& name) {
    return iequals(name, text_cell(slot, "Name")) || iequals(name, text_cell(slot, "Machine"));
  };
  return arguments.operands.empty() || std::ranges::any_of(arguments.operands, names_it);
}

void print_slots(const std::vector<classad::Ad>& slots, bool with_jobs) {
  Table table = {{"Name", "OpSys", "Arch", "State", "Activity", "Cpus", "Mem"}};
  if (with_jobs) table[0].insert(table[0].end(), {"RemoteUser", "JobId"});
  for (const classad::Ad& slot : slots) {
    std::vector<std::string>& row = table.emplace_back();
    for (const std::string& heading : table[0]) {
      const classad::Value value = slot.get(heading == "Mem" ? "Memory" : heading);
      row.push_back(value.is_undefined() ? "-" : value.display());
    }
  }
  fmt::print("{}\n", plain_table(table));
}

void print_slot_totals(const std::vector<classad::Ad>& slots) {
  const std::vector<std::string> states = {"Owner", "Claimed", "Unclaimed", "Drained"};
  std::map<std::string, std::map<std::string, int64_t>> platforms;
  std::map<std::string, int64_t> whole_pool;
  for (const classad::Ad& slot : slots) {
    for (auto* counts : {&platforms[text_cell(slot, "Arch") + "/" + text_cell(slot, "OpSys")], &whole_pool}) {
      ++(*counts)[""];
      ++(*counts)[text_cell(slot, "State")];
    }
  }
  const auto print_row = [&](const std::string& label, std::map<std::string, int64_t>& counts) {
    fmt::print("{:>14} {:5}", label, counts[""]);
    for (const std::string& state : states) fmt::print(" {:{}}", counts[state], state.size());
    fmt::print("\n");
  };
  fmt::print("{:14} Total {}\n\n", "", join(states, " "));
  for (auto& [platform, counts] : platforms) print_row(platform, counts);
  fmt::print("\n");
  print_row("Total", whole_pool);
}

Result<int> run_status(const Arguments& arguments) {
  ALLOT_ASSIGN(AdOutput output, AdOutput::from(arguments));
  ALLOT_ASSIGN(const classad::Expr constraint, constraint_of(arguments));
  ALLOT_ASSIGN(const std::optional<int64_t> limit, count_option(arguments, "limit"));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const SlotList list, client.call<SlotList>(ListSlots{}));
  std::vector<classad::Ad> slots;
  for (const SlotAd& listed : list.slots) {
    if (limit == std::ssize(slots)) break;
    ALLOT_ASSIGN(classad::Ad slot, classad::Ad::from_text(listed.ad));
    if (is_slot_chosen(slot, arguments) && meets(slot, constraint)) slots.push_back(std::move(slot));
  }
  if (output.chosen()) {
    for (const classad::Ad& slot : slots) output.print(slot);
    output.finish();
  } else if (!slots.empty()) {
    if (!arguments.has("total")) print_slots(slots, arguments.has("claimed"));
    print_slot_totals(slots);
  }
  return 0;
}

}  // namespace

Command status_command() {
  std::vector<Option> options = with_ad_output_options({});
  options.insert(options.end(), {
                                    {"available", 0, Takes::nothing, "", "only slots that no job has"},
                                    {"claimed|run", 0, Takes::nothing, "", "only slots that run a job, and whose"},
                                    {"total", 0, Takes::nothing, "", "only the counts"},
                                    {"limit", 0, Takes::value, "N", "at most N slots"},
                                    {"startd|slots", 0, Takes::nothing, "", ""},  // the only kind of ad there is
                                    {"wide", 0, Takes::nothing, "", ""},
                                });
  return {
      .name = "condor_status",
      .borrowed = true,
      .summary = "List the pool's slots",
      .usage = "[options] [MACHINE | SLOT]...",
      .syntax = Syntax::condor,
      .options = std::move(options),
      .examples =
          "condor_status\ncondor_status -constraint 'State == \"Claimed\"' -af Name GlobalJobId ConcurrencyLimits",
      .run = run_status,
  };
}

}  // namespace allot::tools::condor
