#include "schema/resources/tres_text.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/gres.h"

namespace allot {
namespace {

// The first five are printed first, in this order.
constexpr std::array<std::string_view, 8> kPlainTres{"cpu",     "mem",  "energy", "node",
                                                     "billing", "disk", "vmem",   "pages"};
constexpr std::array<std::string_view, 5> kNamedTresTypes{"gres", "license", "bb", "fs", "ic"};
constexpr size_t kLeadingTres = 5;

bool is_tres_subname(std::string_view name) {
  const auto fits = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_.-@+:").find(c) != std::string_view::npos;
  };
  return !name.empty() && name.front() != ':' && name.back() != ':' && std::all_of(name.begin(), name.end(), fits);
}

std::optional<SizeUnit> tres_size_unit(std::string_view name) {
  if (name == "disk") return SizeUnit::kib;
  if (name == "mem" || name == "vmem" || name.starts_with("bb/") || name.starts_with("fs/")) return SizeUnit::mib;
  return std::nullopt;
}

size_t tres_rank(std::string_view name) {
  return std::min<size_t>(std::find(kPlainTres.begin(), kPlainTres.end(), name) - kPlainTres.begin(), kLeadingTres);
}

}  // namespace

Result<std::string> parse_tres_name(std::string_view text) {
  std::string name = to_lower(trim(text));
  if (name == "memory") return std::string("mem");
  if (name == "cpus" || name == "nodes") name.pop_back();
  if (name.starts_with("gres:")) name[4] = '/';
  if (name.starts_with("licence/")) name[5] = 's';
  if (std::find(kPlainTres.begin(), kPlainTres.end(), name) != kPlainTres.end()) return name;
  const size_t slash = name.find('/');
  const std::string_view type = std::string_view(name).substr(0, slash);
  if (std::find(kNamedTresTypes.begin(), kNamedTresTypes.end(), type) != kNamedTresTypes.end()) {
    if (slash != std::string::npos && is_tres_subname(name.substr(slash + 1))) return name;
    return fail("'{}' needs a name after '{}/', of letters, digits and _ . - @ +", text, type);
  }
  if (name.starts_with("gpu")) return fail("'{}' is not a resource; GPUs are gres/gpu or gres/gpu:TYPE", text);
  return fail("'{}' is not a resource: use cpu, mem, node, billing, energy, gres/NAME or license/NAME", text);
}

Result<Amount> parse_tres_amount(std::string_view name, std::string_view text) {
  if (const auto unit = tres_size_unit(name)) {
    ALLOT_ASSIGN(const int64_t size, parse_size(text, *unit));
    if (size > kLargestAmount.floor()) return fail("'{}' is too large an amount of {}", text, name);
    return Amount::whole(size);
  }
  if (name.starts_with(kGresPrefix)) {
    const Result<Amount> count = parse_gres_count(text, kLargestGresTotal);
    return count ? count : located(name, count.error());
  }
  if (const auto amount = parse_amount(trim(text))) return *amount;
  return fail("'{}' is not an amount of {}: give a number from 0 to {}", text, name, to_string(kLargestAmount));
}

Result<TresChanges> parse_tres_changes(std::string_view text) {
  TresChanges changes;
  for (const std::string& item : split_list(text, ",")) {
    const size_t equals = item.find('=');
    const size_t split = equals != std::string::npos ? equals : item.rfind(':');
    if (split == std::string::npos) return fail("'{}' has no amount: write it as cpu:4 or cpu=4", item);
    ALLOT_ASSIGN(const std::string name, parse_tres_name(item.substr(0, split)));
    if (changes.contains(name)) return fail("'{}' gives {} twice", text, name);
    const std::string_view figure = trim(std::string_view(item).substr(split + 1));
    std::optional<Amount>& amount = changes[name];
    if (figure == "-1" || iequals(figure, "unlimited")) continue;
    ALLOT_ASSIGN(amount, parse_tres_amount(name, figure));
  }
  return changes;
}

Result<Tres> parse_tres(std::string_view text) {
  ALLOT_ASSIGN(const TresChanges changes, parse_tres_changes(text));
  Tres tres;
  for (const auto& [name, amount] : changes) {
    if (!amount) return fail("'{}' needs a number for {}", text, name);
    tres[name] = *amount;
  }
  return tres;
}

std::string format_tres_amount(std::string_view name, Amount amount) {
  const auto unit = tres_size_unit(name);
  return unit ? format_size(amount.ceil(), *unit) : to_string(amount);
}

std::string format_tres(const Tres& tres, TresStyle style) {
  std::string text;
  for (size_t rank = 0; rank <= kLeadingTres; ++rank) {
    for (const auto& [name, amount] : tres) {
      if (tres_rank(name) != rank) continue;
      text += fmt::format("{}{}{}{}", text.empty() ? "" : ",", name, style == TresStyle::colons ? ':' : '=',
                          format_tres_amount(name, amount));
    }
  }
  return text;
}

}  // namespace allot
