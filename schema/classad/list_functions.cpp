// Lists, and strings that hold lists.
#include <algorithm>
#include <set>

#include "schema/base/text.h"
#include "schema/classad/ad.h"
#include "schema/classad/functions.h"
#include "schema/classad/operators.h"

namespace allot::classad {
namespace {

enum class Summary { sum, average, least, greatest };

// Undefined items are passed over. One real makes the result real.
Value summarise(Summary summary, const std::vector<Value>& items) {
  const bool adds = summary == Summary::sum || summary == Summary::average;
  Value result = adds ? Value(0) : Value();
  int64_t count = 0;
  bool any_real = false;
  for (const Value& item : items) {
    if (item.is_undefined()) continue;
    if (!item.as_real()) return Value::error();
    any_real |= item.kind() == Value::Kind::real;
    if (adds) {
      result = apply_binary(Operator::add, result, item);
    } else if (count == 0 ||
               apply_binary(summary == Summary::least ? Operator::less : Operator::greater, item, result).is_true()) {
      result = item;
    }
    ++count;
  }
  if (summary == Summary::average && count > 0) return result.as_real().value_or(0) / static_cast<double>(count);
  return any_real ? Value(result.as_real().value_or(0)) : result;
}

template <Summary summary>
Value of_list(const Invocation& call) {
  return call[0].as_list() ? summarise(summary, *call[0].as_list()) : Value::error();
}

template <Summary summary>
Value of_string_list(const Invocation& call) {
  std::vector<Value> numbers;
  for (const std::string& item : items_of(call, call.text(0), 1)) numbers.push_back(number_of(item));
  if (numbers.empty() && (summary == Summary::sum || summary == Summary::average)) return 0.0;
  return summarise(summary, numbers);
}

Value size_of(const Invocation& call) {
  if (call[0].as_string()) return call[0].as_string()->size();
  if (call[0].as_list()) return call[0].as_list()->size();
  return call[0].as_ad() ? Value(call[0].as_ad()->flattened().size()) : Value::error();
}

template <Operator op>
Value is_member(const Invocation& call) {
  if (call[1].is_undefined()) return {};
  if (!call[1].as_list() || call[0].as_list() || call[0].as_ad()) return Value::error();
  if (op == Operator::equal && (call[0].is_undefined() || call[0].is_error())) return call[0];
  return std::ranges::any_of(*call[1].as_list(),
                             [&](const Value& item) { return apply_binary(op, item, call[0]).is_true(); });
}

template <bool all>
Value compare_each(const Invocation& call) {
  if (call[0].is_undefined() || call[1].is_undefined()) return {};
  const std::optional<Operator> op = call[0].as_string() ? operator_spelt(call.text(0)) : std::nullopt;
  if (!op || !is_comparison(*op) || !call[1].as_list()) return Value::error();
  for (const Value& item : *call[1].as_list()) {
    const Value outcome = apply_binary(*op, item, call[2]);
    if (outcome.is_error()) return Value::error();
    if (outcome.is_true() != all) return !all;
  }
  return all;
}

bool all_strings_or_undefined(const Invocation& call) {
  return std::ranges::all_of(call.values, [](const Value& value) { return value.as_string() || value.is_undefined(); });
}

// An undefined list is an empty one.
std::set<std::string> set_of(const Invocation& call, size_t index, bool fold_case) {
  std::set<std::string> items;
  if (call[index].is_undefined()) return items;
  for (const std::string& item : items_of(call, call.text(index), 2)) items.insert(fold_case ? to_lower(item) : item);
  return items;
}

template <bool fold_case>
Value is_string_list_member(const Invocation& call) {
  if (!all_strings_or_undefined(call)) return Value::error();
  if (call[0].is_undefined()) return call[1].is_undefined() ? Value() : Value(false);
  return set_of(call, 1, fold_case).contains(fold_case ? to_lower(call.text(0)) : std::string(call.text(0)));
}

template <bool fold_case>
Value is_string_list_subset(const Invocation& call) {
  if (!all_strings_or_undefined(call)) return Value::error();
  if (call[0].is_undefined() && call[1].is_undefined()) return {};
  return std::ranges::includes(set_of(call, 1, fold_case), set_of(call, 0, fold_case));
}

Value string_lists_intersect(const Invocation& call) {
  const std::set<std::string> second = set_of(call, 1, false);
  return std::ranges::any_of(set_of(call, 0, false), [&](const std::string& item) { return second.contains(item); });
}

constexpr Function kListFunctions[] = {
    {"size", 1, 1, Needs::defined, size_of},
    {"sum", 1, 1, Needs::defined, of_list<Summary::sum>},
    {"avg", 1, 1, Needs::defined, of_list<Summary::average>},
    {"min", 1, 1, Needs::defined, of_list<Summary::least>},
    {"max", 1, 1, Needs::defined, of_list<Summary::greatest>},
    {"member", 2, 2, Needs::anything, is_member<Operator::equal>},
    {"identicalMember", 2, 2, Needs::anything, is_member<Operator::identical>},
    {"anyCompare", 3, 3, Needs::anything, compare_each<false>},
    {"allCompare", 3, 3, Needs::anything, compare_each<true>},
    {"stringListSize", 1, 2, Needs::only_strings,
     [](const Invocation& call) { return Value(items_of(call, call.text(0), 1).size()); }},
    {"stringListSum", 1, 2, Needs::only_strings, of_string_list<Summary::sum>},
    {"stringListAvg", 1, 2, Needs::only_strings, of_string_list<Summary::average>},
    {"stringListMin", 1, 2, Needs::only_strings, of_string_list<Summary::least>},
    {"stringListMax", 1, 2, Needs::only_strings, of_string_list<Summary::greatest>},
    {"stringListMember", 2, 3, Needs::anything, is_string_list_member<false>},
    {"stringListIMember", 2, 3, Needs::anything, is_string_list_member<true>},
    {"stringListSubsetMatch", 2, 3, Needs::anything, is_string_list_subset<false>},
    {"stringListISubsetMatch", 2, 3, Needs::anything, is_string_list_subset<true>},
    {"stringListsIntersect", 2, 3, Needs::strings, string_lists_intersect},
};

}  // namespace

std::vector<std::string> items_of(const Invocation& call, std::string_view list, size_t delimiters_index) {
  const bool given = delimiters_index < call.size() && call[delimiters_index].as_string();
  const std::string_view delimiters = given ? call.text(delimiters_index) : ", ";
  if (!call.budget.spend(list.size() * (delimiters.size() + Budget::kStep / 4))) return {};
  return split_list(list, delimiters);
}

std::span<const Function> list_functions() {
  return kListFunctions;
}

}  // namespace allot::classad
