#include "schema/jobs/job_attributes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "schema/base/text.h"

namespace allot::attr {
namespace {

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are enumerators
#define ALLOT_ATTRIBUTE_ROW(constant, name, type, setter, editable, traits) \
  {constant, Type::type, Setter::setter, Editable::editable, traits},
// NOLINTEND(bugprone-macro-parentheses)
constexpr Description kDescriptions[] = {ALLOT_JOB_ATTRIBUTES(ALLOT_ATTRIBUTE_ROW)};
#undef ALLOT_ATTRIBUTE_ROW

}  // namespace

std::span<const Description> all() {
  return kDescriptions;
}

const Description& description_of(std::string_view name) {
  static constexpr Description kUsersOwn;
  static const auto by_name = [] {
    std::map<Name, const Description*, ILess> index;
    for (const Description& row : kDescriptions) index.emplace(row.name, &row);
    return index;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? kUsersOwn : *found->second;
}

std::span<const Name> names_with(Trait trait) {
  static const auto by_bit = [] {
    std::array<std::vector<Name>, 32> names;
    for (const Description& row : kDescriptions) {
      for (uint32_t rest = row.traits; rest != 0; rest &= rest - 1)
        names.at(std::countr_zero(rest)).push_back(row.name);
    }
    return names;
  }();
  return by_bit.at(std::countr_zero(static_cast<uint32_t>(trait)));
}

std::vector<std::string> list_of(Trait trait) {
  const std::span<const Name> names = names_with(trait);
  return {names.begin(), names.end()};
}

bool has_trait(std::string_view name, Trait trait) {
  return std::ranges::any_of(names_with(trait), [&](Name listed) { return iequals(name, listed); });
}

std::vector<Name> names_where(bool (*is_wanted)(const Description&)) {
  std::vector<Name> names;
  for (const Description& row : kDescriptions) {
    if (is_wanted(row)) names.push_back(row.name);
  }
  return names;
}

}  // namespace allot::attr
