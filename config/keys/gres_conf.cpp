#include <algorithm>
#include <map>

#include "config/keys/sections.h"
#include "config/language/gres_file.h"
#include "config/language/source.h"
#include "schema/base/host_list.h"
#include "schema/posix/files.h"

namespace allot::config {
namespace {

using GresLines = std::vector<const GresLine*>;

// What CUDA_VISIBLE_DEVICES calls each of the line's devices. Empty unless all are NVIDIA's.
std::vector<std::string> gpu_numbers(const GresLine& line) {
  constexpr std::string_view kPrefix = "/dev/nvidia";
  std::vector<std::string> numbers;
  for (const std::string& file : line.files) {
    if (!file.starts_with(kPrefix) || !parse_integer(file.substr(kPrefix.size()))) return {};
    numbers.push_back(file.substr(kPrefix.size()));
  }
  return numbers;
}

// An entry of Gres= with no type becomes one entry for each type that the lines give it. Absent if they describe
// fewer units than it has.
std::optional<std::vector<GresSpec>> described_by(const GresSpec& spec, const GresLines& lines) {
  std::vector<GresSpec> parts;
  int64_t left = spec.count;
  bool has_lines = false;
  bool all_numbered = spec.name == "gpu";
  for (const GresLine* line : lines) {
    if (line->name != spec.name || (!spec.type.empty() && line->type != spec.type) || left == 0) continue;
    has_lines = true;
    const int64_t count = std::min(left, line->count);
    left -= count;
    auto part = std::ranges::find(parts, line->type, &GresSpec::type);
    if (part == parts.end()) {
      part = parts.insert(parts.end(), spec);
      part->type = line->type;
      part->count = 0;
    }
    part->count += count;
    const std::vector<std::string> numbers = gpu_numbers(*line);
    all_numbered = all_numbered && std::ssize(numbers) >= count;
    if (all_numbered) part->ids.insert(part->ids.end(), numbers.begin(), numbers.begin() + count);
  }
  if (!has_lines) return std::vector{spec};
  if (left > 0) return std::nullopt;
  for (GresSpec& part : parts) part.ids.resize(all_numbered ? part.ids.size() : 0);
  return parts;
}

// Returns the entries of its Gres= that the lines fall short of.
std::vector<std::string> describe_gres(NodeSpec& node, const GresLines& lines) {
  std::vector<std::string> short_of;
  std::vector<GresSpec> all;
  for (const GresSpec& spec : node.gres) {
    const auto same_name = [&](const GresSpec& other) { return other.name == spec.name; };
    const bool is_ambiguous = spec.type.empty() && std::ranges::count_if(node.gres, same_name) > 1;
    const auto parts = is_ambiguous || spec.name == "shard" ? std::vector{spec} : described_by(spec, lines);
    if (!parts) short_of.push_back(fmt::format("{} of {}", spec.count, spec.name));
    for (GresSpec& part : parts.value_or(std::vector{spec})) all.push_back(std::move(part));
  }
  node.gres = std::move(all);
  return short_of;
}

}  // namespace

void read_gres_conf(Loading& loading) {
  const std::string path = loading.path_in_folder("gres.conf");
  if (path.empty() || !posix::exists(path)) return;
  const Result<std::string> text = read_source_file(path);
  const Result<std::vector<GresLine>> lines = text ? parse_gres_file(path, *text) : text.error();
  if (!lines) return loading.fault(lines.error());
  GresLines for_all;
  std::map<std::string_view, GresLines> by_node;
  for (const GresLine& line : *lines) {
    for (const std::string& field : line.ignored) loading.note_unused(line.origin, field + " (in gres.conf)");
    if (line.name.empty()) loading.warn(line.origin, "the line has no Name=, so it describes nothing");
    if (line.nodes.empty()) for_all.push_back(&line);
    for (const std::string& node : line.nodes) by_node[node].push_back(&line);
  }
  std::map<std::string, std::vector<std::string>> nodes_short_of;
  for (NodeSpec& node : loading.settings().nodes) {
    GresLines own = by_node[node.name];
    own.insert(own.end(), for_all.begin(), for_all.end());
    std::ranges::sort(own);
    for (const std::string& entry : describe_gres(node, own)) nodes_short_of[entry].push_back(node.name);
  }
  for (const auto& [entry, nodes] : nodes_short_of) {
    loading.warn(path, fmt::format("it describes less than the {} that Gres= gives {}, so Gres= alone is believed",
                                   entry, compress_host_list(nodes)));
  }
}

}  // namespace allot::config
