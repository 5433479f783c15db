#include "schema/resources/gres.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/limit_list.h"

namespace allot {
namespace {

// 1080ti and 1g.5gb are types of GPU, and so is 80gb.
bool is_gres_count(std::string_view text, bool of_gpus) {
  const size_t digits = text.find_first_not_of("0123456789.");
  if (digits == 0 || !parse_real(text.substr(0, digits))) return false;
  if (digits == std::string_view::npos) return true;
  const std::string_view rest = text.substr(digits + 1);
  return std::string_view("kmgtp").find(text[digits]) != std::string_view::npos &&
         (rest.empty() || (!of_gpus && (rest == "b" || rest == "ib")));
}

}  // namespace

Result<Amount> parse_gres_count(std::string_view text, Amount most) {
  if (const std::optional<Amount> plain = parse_amount(trim(text))) return *plain;
  const Result<int64_t> count = parse_size(text, SizeUnit::bytes);
  if (count && *count <= most.floor()) return Amount::whole(*count);
  return fail("'{}' is not a count from 0 to {}", printable(text), format_size(most.floor(), SizeUnit::bytes));
}

Result<GresItem> parse_gres_item(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  std::vector<std::string_view> parts = split_exact(lower, ':');
  GresItem item{std::string(parts.front())};
  if (parts.size() > 1 && is_gres_count(parts.back(), item.name == "gpu")) {
    ALLOT_ASSIGN(item.count, parse_gres_count(parts.back()));
    parts.pop_back();
  }
  if (parts.size() > 2 || !std::all_of(parts.begin(), parts.end(), is_token_name) || parts.back().starts_with('-'))
    return fail("'{}' is not of the form NAME[:TYPE][:COUNT], such as gpu:a100:4", printable(text));
  if (parts.size() == 2) item.type = parts.back();
  return item;
}

Amount amount_on_machines(std::string_view resource, Amount each, int64_t machines) {
  const Amount most = resource.starts_with(kGresPrefix) ? kLargestGresTotal + Amount::whole(1) : kLargestAmount * 2;
  return each.ticks > most.ticks / std::max<int64_t>(machines, 1) ? most : each * machines;
}

}  // namespace allot
