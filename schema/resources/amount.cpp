#include "schema/resources/amount.h"

#include <cmath>
#include <cstdlib>

#include <fmt/format.h>

#include "schema/base/text.h"
#include "schema/resources/gres.h"

namespace allot {

std::optional<Amount> amount_from(double number) {
  if (!(number >= 0 && number <= kLargestAmount.real())) return std::nullopt;
  return Amount{std::llround(number * Amount::kScale)};
}

std::optional<Amount> parse_amount(std::string_view text) {
  const auto number = parse_real(text);
  return number ? amount_from(*number) : std::nullopt;
}

std::string to_string(Amount amount) {
  const auto [units, ticks] = std::div(amount.ticks, Amount::kScale);
  std::string text = fmt::format("{}{}.{:04}", amount.ticks < 0 ? "-" : "", std::abs(units), std::abs(ticks));
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

Amount amount_of(const Tres& tres, std::string_view name) {
  const auto found = tres.find(name);
  return found == tres.end() ? Amount{} : found->second;
}

void add_to(Tres& total, const Tres& more) {
  // A sum stops just past the largest cap.
  constexpr Amount kMost = kLargestGresTotal + Amount::whole(1);
  for (const auto& [name, amount] : more) {
    Amount& sum = total[name];
    sum = amount > Amount{} && sum > kMost - amount ? kMost : sum + amount;
  }
}

}  // namespace allot
