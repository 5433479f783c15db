#include "schema/jobs/machine_shares.h"

#include <algorithm>

#include <fmt/format.h>

#include "schema/base/text.h"
#include "schema/resources/tres_text.h"

namespace allot {
namespace {

std::string ids_in_ranges(const std::vector<std::string>& ids) {
  std::vector<std::string> ranges;
  for (size_t first = 0, last = 0; first < ids.size(); first = ++last) {
    while (last + 1 < ids.size() && parse_integer(ids[last]) && parse_integer(ids[last + 1]) > 0 &&
           parse_integer(ids[last]) == parse_integer(ids[last + 1]).value_or(0) - 1)
      ++last;
    ranges.push_back(first == last ? ids[first] : ids[first] + "-" + ids[last]);
  }
  return join(ranges);
}

}  // namespace

std::vector<std::string> gpu_ids_of(const ClaimPart& part) {
  std::vector<std::string> ids;
  for (const Device& device : part.devices) {
    if (device.resource == "gres/gpu") ids.push_back(device.id);
  }
  return ids;
}

std::string format_machine_shares(const std::vector<ClaimPart>& parts) {
  std::vector<std::string> runs;
  for (auto first = parts.begin(); first != parts.end();) {
    const auto end = std::find_if(first, parts.end(), [&](const ClaimPart& part) {
      return part.resources != first->resources || part.devices != first->devices;
    });
    Tres held = first->resources;
    held.erase("disk");
    runs.emplace_back(trim(fmt::format("{} {} {}", end - first, format_tres(held), ids_in_ranges(gpu_ids_of(*first)))));
    first = end;
  }
  return join(runs, ";");
}

std::vector<SharesAlike> parse_machine_shares(std::string_view text) {
  std::vector<SharesAlike> shares;
  for (const std::string& run : split_list(text, ";")) {
    const std::vector<std::string> words = split_list(run, " ");
    if (words.size() < 2) continue;
    const int64_t machines = parse_integer(words[0]).value_or(0);
    const Result<Tres> resources = parse_tres(words[1]);
    if (machines > 0 && resources) shares.push_back({machines, *resources, words.size() > 2 ? words[2] : ""});
  }
  return shares;
}

}  // namespace allot
