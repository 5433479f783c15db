// Lists of trackable resources as people write them.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "schema/base/values.h"

namespace allot {

enum class TresStyle {
  colons,  // cpu:4,mem:8G,gres/gpu:a100:2
  equals,  // cpu=4,mem=8G,gres/gpu:a100=2
};

// The lower-case name: "Memory" is mem, "GRES/GPU" is gres/gpu. Fails if it is of no known type.
Result<std::string> parse_tres_name(std::string_view text);

// One resource's amount. Sizes take K, M, G, T or P, and are MiB without.
Result<Amount> parse_tres_amount(std::string_view name, std::string_view text);

// An absent amount was written as -1 or `unlimited`.
using TresChanges = std::map<std::string, std::optional<Amount>, std::less<>>;

// These read either style.
Result<TresChanges> parse_tres_changes(std::string_view text);
Result<Tres> parse_tres(std::string_view text);

// "8G" for 8192 of mem, "1500M" for 1500, and a plain number for what is not a size.
std::string format_tres_amount(std::string_view name, Amount amount);
// In the order cpu, mem, energy, node, billing, and then by name.
std::string format_tres(const Tres& tres, TresStyle style = TresStyle::equals);

}  // namespace allot
