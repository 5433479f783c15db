// The two forms of message that MPICH and its relatives send to their launcher.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "schema/base/result.h"

namespace allot::agent {

enum class PmiVersion {
  one,  // "cmd=put key=a value=b\n"
  two,  // six characters of length, then "cmd=kvs-put;key=a;value=b;", in which a text's own ';' is doubled
};

struct PmiMessage {
  std::vector<std::pair<std::string, std::string>> fields;

  // Empty if there is none.
  std::string get(std::string_view name) const;
  bool operator==(const PmiMessage&) const = default;
};

// Removes the first message from `input`. Absent if it has not all come.
Result<std::optional<PmiMessage>> take_pmi_message(std::string& input, PmiVersion version);
std::string format_pmi_message(const PmiMessage& message, PmiVersion version);

// PMI_process_mapping, such as "(vector,(0,2,4))" for four ranks on each of two machines. Absent if it is longer than a
// value may be; the ranks then compare their host names.
std::optional<std::string> process_mapping(const std::vector<int>& machine_by_rank);

}  // namespace allot::agent
