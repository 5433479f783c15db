#include "schema/resources/limit_list.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot {
namespace {

constexpr size_t kLongestTokenName = 200;
constexpr size_t kMostTokenChoices = 64;

// "db : 2" and "a | b" are one item each, although spaces also split items.
std::vector<std::string> limit_items(std::string_view text) {
  std::vector<std::string> items;
  const auto joins = [](char c) { return c == ':' || c == '|'; };
  for (const std::string& part : split_list(to_lower(text), ",")) {
    const size_t first = items.size();
    for (std::string& word : split_list(part, " \t\r\n")) {
      if (items.size() > first && (joins(word.front()) || joins(items.back().back()))) {
        items.back() += word;
      } else {
        items.push_back(std::move(word));
      }
    }
  }
  return items;
}

}  // namespace

bool is_token_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_.-@+").find(static_cast<char>(c)) != std::string_view::npos;
  };
  return !name.empty() && name.size() <= kLongestTokenName && std::all_of(name.begin(), name.end(), allowed);
}

Result<Tres> parse_limit_list(std::string_view text) {
  Tres tokens;
  for (const std::string& item : limit_items(text)) {
    if (item.find('|') != std::string::npos)
      return fail("'{}' has alternatives, which only a job that waits to start may ask for", printable(item));
    const size_t colon = item.find(':');
    const std::string name = item.substr(0, colon);
    if (!is_token_name(name))
      return fail("'{}' is not a limit; write NAME or NAME:AMOUNT, with letters, digits and _ . - @ + in the name",
                  printable(item));
    if (parse_real(name)) return fail("'{}' is a number, not a limit's name; write an amount as NAME:{}", item, name);
    const auto amount = colon == std::string::npos ? Amount::whole(1) : parse_amount(item.substr(colon + 1));
    if (!amount || amount->ticks <= 0)
      return fail("the amount in the limit '{}' must be a positive number, such as {}:2", printable(item), name);
    Amount& total = tokens[std::string(kTokenPrefix) + name];
    total += *amount;
    if (total > kLargestAmount) return fail("the amounts of the limit '{}' add up to too much", name);
  }
  return tokens;
}

Result<std::vector<Tres>> parse_limit_choices(std::string_view text) {
  std::vector<std::string> items = limit_items(text);
  // A stored list is sorted, and must give the same order.
  std::sort(items.begin(), items.end());
  const auto either = std::stable_partition(
      items.begin(), items.end(), [](const std::string& item) { return item.find('|') == std::string::npos; });
  std::vector<std::string> lists{join({items.begin(), either})};
  for (const std::string& item : std::vector(either, items.end())) {
    const std::vector<std::string_view> alternatives = split_exact(item, '|');
    if (std::ranges::any_of(alternatives, &std::string_view::empty))
      return fail("'{}' lacks a name beside a '|'; write alternatives as in vcs|xcelium:2", printable(item));
    if (lists.size() * alternatives.size() > kMostTokenChoices)
      return fail("the alternatives in the list of limits make more than {} combinations", kMostTokenChoices);
    std::vector<std::string> longer;
    for (const std::string& list : lists) {
      for (const std::string_view alternative : alternatives) longer.push_back(fmt::format("{},{}", list, alternative));
    }
    lists = std::move(longer);
  }
  std::vector<Tres> choices;
  for (const std::string& list : lists) {
    ALLOT_ASSIGN(Tres tokens, parse_limit_list(list));
    if (std::ranges::find(choices, tokens) == choices.end()) choices.push_back(std::move(tokens));
  }
  return choices;
}

std::string format_limit_list(const Tres& tokens) {
  std::vector<std::string> items;
  for (const auto& [name, amount] : tokens) {
    if (!name.starts_with(kTokenPrefix)) continue;
    items.push_back(name.substr(kTokenPrefix.size()) + (amount == Amount::whole(1) ? "" : ":" + to_string(amount)));
  }
  return join(items);
}

Result<std::string> normalise_limit_list(std::string_view text) {
  ALLOT_TRY(parse_limit_choices(text));
  std::vector<std::string> items = limit_items(text);
  std::sort(items.begin(), items.end());
  return join(items);
}

std::string drop_token(std::string_view list, std::string_view name) {
  std::vector<std::string> items = limit_items(list);
  std::erase_if(items, [&](const std::string& item) { return iequals(item.substr(0, item.find(':')), name); });
  return join(items);
}

}  // namespace allot
