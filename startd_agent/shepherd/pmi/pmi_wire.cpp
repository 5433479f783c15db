#include "startd_agent/shepherd/pmi/pmi_wire.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/jobs/job_variables.h"

namespace allot::agent {
namespace {

constexpr size_t kLongestPmiMessage = 65536;
constexpr size_t kPmiLengthBytes = 6;
constexpr size_t kLongestMapping = 1000;

void add_pmi_field(PmiMessage& message, std::string_view field) {
  const size_t equals = field.find('=');
  if (equals != std::string_view::npos) message.fields.emplace_back(field.substr(0, equals), field.substr(equals + 1));
}

PmiMessage parse_pmi_line(std::string_view line) {
  PmiMessage message;
  while (!line.empty()) {
    // A value comes last, and may have spaces.
    const size_t end = line.starts_with("value=") ? line.size() : std::min(line.find(' '), line.size());
    add_pmi_field(message, line.substr(0, end));
    line.remove_prefix(std::min(end + 1, line.size()));
  }
  return message;
}

PmiMessage parse_pmi_fields(std::string_view text) {
  PmiMessage message;
  std::string field;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != ';' || text.substr(i).starts_with(";;")) {
      field += text[i];
      i += text[i] == ';' ? 1 : 0;
    } else {
      add_pmi_field(message, std::exchange(field, {}));
    }
  }
  return message;
}

// `ranks` on each of `machines` machines, from `first` on.
struct MappingBlock {
  int first = 0;
  int machines = 0;
  int ranks = 0;
};

std::vector<MappingBlock> mapping_blocks(const std::vector<int>& machine_by_rank) {
  std::vector<MappingBlock> blocks;
  for (size_t at = 0, end = 0; at < machine_by_rank.size(); at = end) {
    while (end < machine_by_rank.size() && machine_by_rank[end] == machine_by_rank[at]) ++end;
    const MappingBlock run{machine_by_rank[at], 1, static_cast<int>(end - at)};
    if (!blocks.empty() && blocks.back().ranks == run.ranks &&
        blocks.back().first + blocks.back().machines == run.first) {
      ++blocks.back().machines;
    } else {
      blocks.push_back(run);
    }
  }
  return blocks;
}

}  // namespace

std::string PmiMessage::get(std::string_view name) const {
  for (const auto& [key, value] : fields) {
    if (key == name) return value;
  }
  return "";
}

Result<std::optional<PmiMessage>> take_pmi_message(std::string& input, PmiVersion version) {
  const std::optional<PmiMessage> incomplete;
  if (version == PmiVersion::one) {
    const size_t end = input.find('\n');
    if (std::min(end, input.size()) > kLongestPmiMessage) return fail("a line is too long");
    if (end == std::string::npos) return incomplete;
    std::optional message = parse_pmi_line(std::string_view(input).substr(0, end));
    input.erase(0, end + 1);
    return message;
  }
  if (input.size() < kPmiLengthBytes) return incomplete;
  const std::string header = input.substr(0, kPmiLengthBytes);
  const auto length = static_cast<size_t>(parse_integer(trim(header)).value_or(-1));
  if (length > kLongestPmiMessage) return fail("'{}' is not the length of a message", printable(header));
  if (input.size() < kPmiLengthBytes + length) return incomplete;
  std::optional message = parse_pmi_fields(std::string_view(input).substr(kPmiLengthBytes, length));
  input.erase(0, kPmiLengthBytes + length);
  return message;
}

std::string format_pmi_message(const PmiMessage& message, PmiVersion version) {
  std::string text;
  for (const auto& [name, value] : message.fields) {
    text += version == PmiVersion::one
                ? fmt::format("{}{}={}", text.empty() ? "" : " ", name, value)
                : fmt::format("{}={};", with_all_replaced(name, ";", ";;"), with_all_replaced(value, ";", ";;"));
  }
  return version == PmiVersion::one ? text + "\n" : fmt::format("{:<{}}{}", text.size(), kPmiLengthBytes, text);
}

std::optional<std::string> process_mapping(const std::vector<int>& machine_by_rank) {
  std::string text = "(vector";
  size_t covered = 0;
  for (const MappingBlock& block : mapping_blocks(machine_by_rank)) {
    text += fmt::format(",({},{},{})", block.first, block.machines, block.ranks);
    if (text.size() > kLongestMapping) return std::nullopt;
    covered += static_cast<size_t>(block.machines) * block.ranks;
    // A reader starts the list again when it runs out.
    if (std::equal(machine_by_rank.begin() + covered, machine_by_rank.end(), machine_by_rank.begin())) break;
  }
  return text + ")";
}

}  // namespace allot::agent
