#include <algorithm>

#include "config/keys/sections.h"
#include "schema/base/host_list.h"
#include "schema/pool/pool_folder.h"
#include "schema/resources/gres.h"

namespace allot::config {
namespace {

constexpr int64_t kMostNodeCpus = 1'000'000;
constexpr int64_t kMostNodeGpus = 100'000;

// A NodeName= line, or what NodeName=DEFAULT lines have said so far.
struct NodeLine {
  NodeSpec node = {.weight = 1};
  std::optional<int64_t> cpus;
  std::optional<int64_t> sockets;
  int64_t boards = 1;
  int64_t sockets_per_board = 1;
  int64_t cores = 1;
  int64_t threads = 1;
  std::vector<std::string> addresses;
  bool drained = false;
  std::string reason;
};

// NAME[:TYPE][:no_consume][:COUNT]
Result<GresSpec> read_gres_item(const std::string& text) {
  std::vector<std::string_view> parts = split_exact(text, ':');
  const bool no_consume = std::erase_if(parts, [](std::string_view part) { return iequals(part, "no_consume"); }) > 0;
  ALLOT_ASSIGN(const GresItem item, parse_gres_item(join({parts.begin(), parts.end()}, ":")));
  if (parse_real(item.name) || item.count.floor() != item.count.ceil())
    return fail("'{}' is not of the form NAME[:TYPE][:COUNT], such as gpu:a100:4", printable(text));
  if (item.name == "gpu" && item.count.floor() > kMostNodeGpus)
    return fail("'{}' is too many; a machine has at most {} GPUs", printable(text), kMostNodeGpus);
  return GresSpec{.name = item.name,
                  .type = item.type,
                  .count = item.count.floor(),
                  .spelling = std::string(parts.front()),
                  .no_consume = no_consume};
}

Result<std::vector<GresSpec>> read_gres(std::string_view text) {
  std::string plain;  // without the sockets that `slurmd -C` prints: gpu:2(S:0,1)
  bool inside = false;
  for (const char c : text) {
    inside = inside || c == '(';
    if (!inside) plain += c;
    inside = inside && c != ')';
  }
  std::vector<GresSpec> all;
  std::map<std::string, int64_t> totals;
  for (const std::string& item : split_list(plain)) {
    ALLOT_ASSIGN(GresSpec gres, read_gres_item(item));
    totals[gres.name] += gres.count;
    if (totals[gres.name] > kLargestGres.floor()) return fail("a machine has at most 64T of {}", gres.name);
    const auto same = [&](const GresSpec& other) { return other.name == gres.name && other.type == gres.type; };
    if (const auto earlier = std::find_if(all.begin(), all.end(), same); earlier != all.end()) {
      earlier->count += gres.count;
    } else if (gres.count > 0) {
      all.push_back(std::move(gres));
    }
  }
  return all;
}

Result<bool> read_is_drained(std::string_view text) {
  const std::vector<std::string> states = {"UNKNOWN", "IDLE", "UP",      "CLOUD", "DOWN",
                                           "DRAIN",   "FAIL", "FAILING", "FUTURE"};
  ALLOT_ASSIGN(const size_t place, read_choice(text, states));
  return place >= 4;
}

Keys node_keys(NodeLine& line) {
  NodeSpec& node = line.node;
  return {
      {"CPUs", into(line.cpus, read_positive)},
      {"Procs", into(line.cpus, read_positive)},
      {"Boards", into(line.boards, read_positive)},
      {"Sockets", into(line.sockets, read_positive)},
      {"SocketsPerBoard", into(line.sockets_per_board, read_positive)},
      {"CoresPerSocket", into(line.cores, read_positive)},
      {"ThreadsPerCore", into(line.threads, read_positive)},
      {"RealMemory", into(node.memory_mib, read_mebibytes)},
      {"TmpDisk", into(node.disk_mib, read_memory_cap)},
      {"Gres", into(node.gres, read_gres)},
      {"Features", into(node.features, read_list)},
      {"Feature", into(node.features, read_list)},
      {"Weight", into(node.weight, read_count)},
      {"NodeAddr", into(line.addresses, expand_host_list)},
      {"State", into(line.drained, read_is_drained)},
      {"Reason", into(line.reason, read_text)},
      {"NodeHostname"},
      {"BcastAddr"},
      {"Port"},
      {"CoreSpecCount"},
      {"CpuSpecList"},
      {"MemSpecLimit"},
      {"CpuBind"},
      {"RestrictedCoresPerGPU"},
      {"Parameters"},
      {"TRESWeights"},
      {"Topology"},
  };
}

std::string drain_reason_of(const NodeLine& line) {
  return line.reason.empty() ? "set in the configuration" : line.reason;
}

Result<NodeSpec> node_of(const NodeLine& line) {
  int64_t product = 1;
  const int64_t sockets = line.sockets.value_or(std::min(line.boards, kMostNodeCpus) * line.sockets_per_board);
  for (const int64_t factor : {sockets, line.cores, line.threads})
    product = std::min(product * std::min(factor, kMostNodeCpus + 1), kMostNodeCpus + 1);
  NodeSpec node = line.node;
  node.cpus = line.cpus.value_or(product);
  if (std::max(node.cpus, product) > kMostNodeCpus) return fail("a machine has at most {} CPUs", kMostNodeCpus);
  // As in Slurm, CPUs alone stands for that many sockets.
  node.sockets = static_cast<int32_t>(product == 1 && !line.sockets ? node.cpus : sockets);
  node.cores_per_socket = static_cast<int32_t>(line.cores);
  node.threads_per_core = static_cast<int32_t>(line.threads);
  if (line.drained) node.drain_reason = drain_reason_of(line);
  return node;
}

using NodePlaces = std::map<std::string, size_t, std::less<>>;

Status add_nodes(const Record& record, const NodeLine& line, std::vector<NodeSpec>& nodes, NodePlaces& places) {
  ALLOT_ASSIGN(const std::vector<std::string> names, expand_host_list(record.name));
  ALLOT_ASSIGN(NodeSpec node, node_of(line));
  if (nodes.size() + names.size() > kLongestHostList) return fail("a pool has at most {} machines", kLongestHostList);
  if (line.addresses.size() > 1 && line.addresses.size() < names.size())
    return fail("NodeAddr gives {} addresses for {} machines", line.addresses.size(), names.size());
  node.origin = record.origin;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!is_daemon_name(names[i]))
      return fail("'{}' is not a machine's name; use up to 64 letters, digits, '.', '-' and '_'", printable(names[i]));
    if (const auto [earlier, added] = places.emplace(names[i], nodes.size()); !added)
      return fail("{} is already described at {}", names[i], nodes[earlier->second].origin);
    node.name = names[i];
    if (!line.addresses.empty()) node.address = line.addresses[std::min(i, line.addresses.size() - 1)];
    nodes.push_back(node);
  }
  return {};
}

void check_gres_totals(Loading& loading) {
  std::map<std::string_view, int64_t> totals;
  for (const NodeSpec& node : loading.settings().nodes) {
    for (const GresSpec& gres : node.gres) {
      totals[gres.name] += gres.count;
      if (totals[gres.name] <= kLargestGresTotal.floor()) continue;
      loading.fault(node.origin, fmt::format("Gres: a pool has at most 700T of {0}; count it in larger units, as in "
                                             "{0}:800 for 800G",
                                             gres.name));
      return;
    }
  }
}

Status mark_nodes_down(const Record& record, const NodeLine& line, std::vector<NodeSpec>& nodes,
                       const NodePlaces& places) {
  ALLOT_ASSIGN(const std::vector<std::string> names, expand_host_list(record.name));
  for (const std::string& name : names) {
    const auto place = places.find(name);
    if (place == places.end()) return fail("no NodeName= line names {}", printable(name));
    if (line.drained) nodes[place->second].drain_reason = drain_reason_of(line);
  }
  return {};
}

}  // namespace

void read_node_records(Loading& loading) {
  std::vector<NodeSpec>& nodes = loading.settings().nodes;
  NodePlaces places;
  NodeLine defaults;
  for (const Record& record : loading.configuration().records) {
    if (record.kind != "NodeName") continue;
    NodeLine line = defaults;
    // A line with a bad field still names its machines, or each partition of them would be a fault too.
    loading.apply(node_keys(line), record);
    if (iequals(record.name, "DEFAULT")) {
      defaults = line;
    } else if (const Status added = add_nodes(record, line, nodes, places); !added) {
      loading.fault(record, added.error().message);
    }
  }
  check_gres_totals(loading);
  for (const Record& record : loading.configuration().records) {
    if (record.kind == "FrontendName") loading.note_unused(record.origin, record.kind);
    if (record.kind != "DownNodes") continue;
    NodeLine line = {.drained = true};
    loading.apply({{"State", into(line.drained, read_is_drained)}, {"Reason", into(line.reason, read_text)}}, record);
    if (const Status marked = mark_nodes_down(record, line, nodes, places); !marked)
      loading.fault(record, marked.error().message);
  }
}

}  // namespace allot::config
