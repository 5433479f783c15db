#include <algorithm>
#include <map>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/posix/process.h"
#include "tools/slurm/cluster/node_fields.h"
#include "tools/slurm/cluster/pool_json.h"
#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/spelling.h"

namespace allot::tools::slurm {
namespace {

struct NodeTest {
  std::string_view names;
  bool (*holds)(const Node&);
};

// In the order that a partition's lines are listed.
constexpr NodeTest kNodeTests[] = {
    {"DOWN", [](const Node& n) { return n.state().name == "down"; }},
    {"DRAINING DRNG", [](const Node& n) { return n.state().name == "draining"; }},
    {"DRAINED", [](const Node& n) { return n.state().name == "drained"; }},
    {"MIXED MIX", [](const Node& n) { return n.state().base == "MIXED"; }},
    {"ALLOCATED ALLOC", [](const Node& n) { return n.status.jobs > 0; }},
    {"IDLE", [](const Node& n) { return n.state().base == "IDLE"; }},
    {"DRAIN", [](const Node& n) { return n.state().drain; }},
    {"NO_RESPOND", [](const Node& n) { return !n.status.responding; }},
    {"REBOOT REBOOT_REQUESTED", [](const Node& n) { return contains(n.state_words(), "REBOOT_REQUESTED"); }},
    {"REBOOT_ISSUED", [](const Node& n) { return contains(n.state_words(), "REBOOT_ISSUED"); }},
    {"ALL", [](const Node&) { return true; }},
    {"BLOCKED CLOUD COMP COMPLETING FAIL FAILING FUTR FUTURE INVAL MAINT NPC PERFCTRS PLANNED POWER_DOWN POWERED_DOWN "
     "POWERING_DOWN POWERING_UP RESERVED RESV UNK UNKNOWN",
     [](const Node&) { return false; }},
};

const NodeTest* first_test_that_holds(const Node& node) {
  return std::find_if(std::begin(kNodeTests), std::end(kNodeTests),
                      [&](const NodeTest& test) { return test.holds(node); });
}

Result<std::vector<const NodeTest*>> parse_node_states(const std::vector<std::string>& words) {
  std::vector<const NodeTest*> tests;
  for (const std::string& word : words) {
    const auto* found = std::find_if(std::begin(kNodeTests), std::end(kNodeTests), [&](const NodeTest& test) {
      return contains(split_list(test.names), to_upper(word));
    });
    if (found == std::end(kNodeTests))
      return fail("'{}' is not a node state: write idle, mixed, allocated, drain, draining, drained or down", word);
    tests.push_back(found);
  }
  return tests;
}

Result<Layout> node_layout(const Arguments& arguments, const MachineView& view) {
  const std::vector<FieldLabel> labels = labels_of(node_fields());
  if (arguments.has("json"))
    return named_layout("Partition,StateComplete,Features,Gres,GresUsed,Reason,Reservation", labels);
  if (const auto format = arguments.value("format")) return percent_layout(*format, labels);
  if (const auto format = arguments.value("Format")) return named_layout(*format, labels);
  size_t partition = 9;
  size_t node = 8;
  for (const PartitionSpec& spec : view.partitions)
    partition = std::max(partition, spec.name.size() + (spec.is_default ? 1 : 0));
  for (const Node& machine : view.nodes) node = std::max(node, machine.name().size());
  const bool is_long = arguments.has("long");
  std::string format =
      posix::environment_value("SINFO_FORMAT").value_or(fmt::format("%{}P %.5a %.10l %.6D %.6t %N", partition));
  if (is_long) format = fmt::format("%{}P %.5a %.10l %.10s %.4r %.8h %.10g %.6D %.11T %N", partition);
  if (arguments.has("list-reasons")) format = is_long ? "%20E %12U %19H %6t %N" : "%20E %9u %19H %N";
  if (arguments.has("Node"))
    format = fmt::format("%{}N  %.6D %.{}P {}", node, partition,
                         is_long ? "%.11T %4c %.8z %.6m %.8d %.6w %.8f %20E" : "%6t");
  if (arguments.has("summarize")) format = fmt::format("%{}P %.5a %.10l %.16F %N", partition);
  return percent_layout(format, labels);
}

// One group for each chosen machine of each chosen partition, and an empty one for a partition that has none.
Result<std::vector<NodeGroup>> chosen_machines(const Arguments& arguments, const MachineView& view) {
  const std::string typed_states = join(arguments.values("states"));
  const bool needs_all = typed_states.find('&') != std::string::npos;
  ALLOT_ASSIGN(const std::vector<const NodeTest*> states, parse_node_states(split_list(typed_states, ",&")));
  ALLOT_ASSIGN(std::vector<std::string> names, expand_host_list(join(arguments.values("nodes"))));
  std::sort(names.begin(), names.end());
  const auto chosen = [&](const Node* node) {
    const auto holds = [&](const NodeTest* test) { return test->holds(*node); };
    return (states.empty() || needs_all ? std::ranges::all_of(states, holds) : std::ranges::any_of(states, holds)) &&
           (names.empty() || std::binary_search(names.begin(), names.end(), node->name())) &&
           !arguments.has(node->status.responding ? "dead" : "responding") &&
           (!arguments.has("list-reasons") || !states.empty() || !node->reason().empty());
  };
  const std::vector<std::string> partitions =
      split_list(option_or_variable(arguments, "partition", "SINFO_PARTITION").value_or(""));
  std::vector<NodeGroup> groups;
  for (const PartitionSpec& partition : view.partitions) {
    if (!passes(partitions, partition.name) || (partition.hidden && partitions.empty() && !arguments.has("all")))
      continue;
    std::vector<const Node*> nodes = view.nodes_of(partition);
    std::erase_if(nodes, [&](const Node* node) { return !chosen(node); });
    std::stable_sort(nodes.begin(), nodes.end(), [](const Node* a, const Node* b) {
      return first_test_that_holds(*a) < first_test_that_holds(*b);
    });
    for (const Node* node : nodes) groups.push_back({&view, &partition, {node}});
    if (nodes.empty()) groups.push_back({&view, &partition});
  }
  return groups;
}

std::vector<NodeGroup> merged_where_alike(std::vector<NodeGroup> groups, const Layout& layout, bool exact) {
  std::map<std::string, size_t> by_text;
  std::vector<NodeGroup> merged;
  for (NodeGroup& group : groups) {
    std::string text;
    for (const Column& column : layout.columns) {
      const Field<NodeGroup>& field = node_fields()[column.field];
      if (parts_machines(field.label, exact)) text += field.text(group) + '\0';
    }
    const auto [place, is_new] = by_text.emplace(std::move(text), merged.size());
    if (is_new) merged.push_back({group.view, group.partition});
    std::vector<const Node*>& nodes = merged[place->second].nodes;
    nodes.insert(nodes.end(), group.nodes.begin(), group.nodes.end());
  }
  for (NodeGroup& group : merged) {
    std::sort(group.nodes.begin(), group.nodes.end());
    group.nodes.erase(std::unique(group.nodes.begin(), group.nodes.end()), group.nodes.end());
  }
  return merged;
}

void list_reservations(const Accounts& accounts, const Arguments& arguments) {
  const WallTime now = read_clocks().wall;
  size_t width = 9;
  for (const auto& [name, reservation] : accounts.reservations) width = std::max(width, name.size());
  const auto print = [&](const std::vector<std::string>& c) {
    fmt::print("{:{}}  {:>8}  {:>19}  {:>19}  {:>11}  {}\n", c[0], width, c[1], c[2], c[3], c[4], c[5]);
  };
  if (!arguments.has("noheader")) print({"RESV_NAME", "STATE", "START_TIME", "END_TIME", "DURATION", "NODELIST"});
  for (const auto& [name, reservation] : accounts.reservations) {
    const int64_t start = unix_seconds(reservation_start(reservation, now));
    const std::optional<Seconds> length = reservation.duration;
    print({printable(name), std::string(reservation_state(reservation, now)), date_text(start, ""),
           length ? date_text(start + length->count(), "") : "Unknown",
           length ? long_duration(length->count()) : "UNLIMITED", compress_host_list(reservation.nodes)});
  }
}

Status list_machines(Client& client, const Arguments& arguments) {
  ALLOT_ASSIGN(const MachineView view, MachineView::fetch(client));
  if (arguments.has("reservation")) {
    if (arguments.has("json")) return fail("--json does not list reservations");
    list_reservations(view.policy.accounts, arguments);
    return {};
  }
  const bool each_machine = arguments.has("Node") && !arguments.has("summarize");
  ALLOT_ASSIGN(const Layout layout, node_layout(arguments, view));
  ALLOT_ASSIGN(const std::vector<SortKey> keys,
               parse_sort_keys(option_or_variable(arguments, "sort", "SINFO_SORT").value_or(each_machine ? "N" : ""),
                               labels_of(node_fields())));
  ALLOT_ASSIGN(std::vector<NodeGroup> groups, chosen_machines(arguments, view));
  const bool names_partitions = std::any_of(layout.columns.begin(), layout.columns.end(),
                                            [](const Column& column) { return column.heading == "PARTITION"; });
  if (each_machine || !names_partitions)
    std::erase_if(groups, [](const NodeGroup& group) { return group.nodes.empty(); });
  if (!each_machine) groups = merged_where_alike(std::move(groups), layout, arguments.has("exact"));
  sort_rows(groups, node_fields(), keys);
  if (arguments.has("json")) return print_groups_json(groups);
  print_rows(layout, node_fields(), groups, arguments);
  return {};
}

Result<int> run_sinfo(const Arguments& typed) {
  const Arguments arguments = with_variables(typed, {{"all", "SINFO_ALL"}});
  if (!arguments.operands.empty()) return fail("Unrecognized option: {}", arguments.operands[0]);
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_TRY(print_repeatedly(arguments, [&] { return list_machines(client, arguments); }));
  return 0;
}

}  // namespace

Command sinfo_command() {
  return {.name = "sinfo",
          .summary = "List partitions and machines, as Slurm's sinfo does",
          .usage = "[options]",
          .options = with_json_options(
              {{"all", 'a', Takes::nothing, "", "also hidden partitions"},
               {"dead", 'd', Takes::nothing, "", "only machines that do not respond"},
               {"exact", 'e', Takes::nothing, "", "a line for each size of machine"},
               {"format", 'o', Takes::value, "FORMAT", "columns by letter, as in '%9P %.6D %G'; or %all"},
               {"Format", 'O', Takes::value, "LIST", "columns by name, as in NodeHost,Gres:30,GresUsed"},
               {"hide"},
               {"iterate", 'i', Takes::value, "SECONDS", "list again and again"},
               {"list-reasons", 'R', Takes::nothing, "", "why machines are down or drained"},
               {"local"},
               {"long", 'l', Takes::nothing, "", "more columns"},
               {"noconvert"},
               {"Node", 'N', Takes::nothing, "", "a line for each machine in each partition"},
               {"nodes", 'n', Takes::value, "NODES", "only these machines"},
               {"noheader", 'h', Takes::nothing, "", "print no heading"},
               {"partition", 'p', Takes::value, "LIST", "only these partitions"},
               {"reservation", 'T', Takes::nothing, "", "list reservations"},
               {"responding", 'r', Takes::nothing, "", "only machines that respond"},
               {"sort", 'S', Takes::value, "KEYS", "letters of --format, each perhaps after a -"},
               {"states", 't', Takes::value, "LIST", "only machines in these states"},
               {"summarize", 's', Takes::nothing, "", "one line for each partition"},
               {"federation"},
               {"future", 'F'},
               {"verbose", 'v'}}),
          .examples = "sinfo -Nl\nsinfo -o '%P %a %D %C %G'",
          .run = as_slurm<run_sinfo>};
}

}  // namespace allot::tools::slurm
