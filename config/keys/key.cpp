#include "config/keys/key.h"

#include <cmath>

#include "schema/base/clock.h"
#include "schema/base/units.h"
#include "schema/classad/evaluate.h"
#include "schema/classad/old_syntax.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"

namespace allot::config {
namespace {

constexpr int64_t kLargestCount = kLargestAmount.floor();

std::optional<double> arithmetic_value(std::string_view text) {
  if (const auto number = parse_real(text)) return number;
  const Result<classad::Expr> expr = classad::Expr::parse(text);
  // A lone literal that is no plain number, such as `true` or 4K, is a mistake.
  return expr && expr->literal() == nullptr ? classad::evaluate(*expr).as_real() : std::nullopt;
}

bool means_no_cap(std::string_view text) {
  return text == "0" || text == "-1" || iequals(text, "unlimited") || iequals(text, "infinite");
}

Result<int64_t> read_size(std::string_view text, SizeUnit unit) {
  Result<int64_t> size = parse_size(text, unit);
  if (const auto number = size ? std::nullopt : arithmetic_value(text); number && *number >= 0)
    size = static_cast<int64_t>(std::min(*number, 2.0 * kLargestCount));
  if (size && *size > kLargestCount) return fail("the size '{}' is too large", printable(text));
  return size;
}

// A weight of 1G is for each GiB, and memory is counted in MiB.
Result<double> read_weight(std::string_view resource, std::string_view text) {
  const size_t suffix = text.empty() ? std::string_view::npos : std::string_view("KMGTP").find(to_upper(text).back());
  const bool scaled = suffix != std::string_view::npos;
  const std::optional<double> weight = parse_real(scaled ? text.substr(0, text.size() - 1) : text);
  if (!weight || std::abs(*weight) > kLargestCount)
    return fail("the weight '{}' of {} is not a number such as 2 or 0.25G", printable(text), resource);
  const bool in_mebibytes = resource == "mem" || resource.starts_with("bb/");
  return scaled ? *weight / std::pow(1024.0, static_cast<double>(suffix) + (in_mebibytes ? -1 : 1)) : *weight;
}

}  // namespace

const Key* find_key(const Keys& keys, std::string_view name) {
  for (const Key& key : keys) {
    if (iequals(key.name, name)) return &key;
  }
  return nullptr;
}

std::vector<std::string> key_names(const Keys& keys) {
  std::vector<std::string> names;
  names.reserve(keys.size());
  for (const Key& key : keys) names.emplace_back(key.name);
  return names;
}

Result<size_t> read_choice(std::string_view text, const std::vector<std::string>& words) {
  for (size_t i = 0; i < words.size(); ++i) {
    if (iequals(words[i], text)) return i;
  }
  return fail("'{}' is not one of {}", printable(text), join(words, ", "));
}

Result<Amount> read_amount(std::string_view text) {
  const std::optional<double> number = arithmetic_value(text);
  if (!number) return fail("'{}' is not a number", printable(text));
  if (const auto amount = amount_from(*number)) return *amount;
  return fail("'{}' is not between 0 and {}", printable(text), kLargestCount);
}

Result<int64_t> read_count(std::string_view text) {
  ALLOT_ASSIGN(const Amount amount, read_amount(text));
  if (amount.floor() != amount.ceil() && parse_real(text)) return fail("'{}' is not a whole number", text);
  return amount.floor();
}

Result<int64_t> read_positive(std::string_view text) {
  ALLOT_ASSIGN(const int64_t count, read_count(text));
  if (count == 0) return fail("'{}' is too small; the least is 1", printable(text));
  return count;
}

Result<int64_t> read_mebibytes(std::string_view text) {
  return read_size(text, SizeUnit::mib);
}

Result<int64_t> read_kibibytes(std::string_view text) {
  return read_size(text, SizeUnit::kib);
}

Result<std::optional<int64_t>> read_count_cap(std::string_view text) {
  if (means_no_cap(text)) return std::optional<int64_t>();
  ALLOT_ASSIGN(const int64_t count, read_count(text));
  return std::optional(count);
}

Result<std::optional<int64_t>> read_memory_cap(std::string_view text) {
  if (means_no_cap(text)) return std::optional<int64_t>();
  ALLOT_ASSIGN(const int64_t size, read_mebibytes(text));
  return std::optional(size);
}

Result<Seconds> read_seconds(std::string_view text) {
  Result<Seconds> length = parse_duration(text, BareTime::seconds);
  if (const auto number = length ? std::nullopt : arithmetic_value(text); number && *number >= 0)
    return parse_duration(fmt::format("{:.0f}", *number), BareTime::seconds);
  return length;
}

Result<Seconds> read_minutes(std::string_view text) {
  return parse_duration(text, BareTime::minutes);
}

Result<Seconds> read_interval(std::string_view text) {
  ALLOT_ASSIGN(const Seconds length, read_seconds(text));
  if (length < Seconds{1}) return fail("'{}' is too short; the least is 1 second", printable(text));
  return length;
}

Result<std::optional<Seconds>> read_minutes_cap(std::string_view text) {
  return parse_time_limit(text, BareTime::minutes);
}

Result<WallTime> read_date(std::string_view text) {
  // A date such as `tomorrow` would move each time that the configuration is read.
  const Result<WallTime> time = parse_timestamp(text, from_unix_seconds(0));
  const Result<WallTime> again = parse_timestamp(text, from_unix_seconds(1'000'000'000));
  if (time && again && *time == *again) return *time;
  return fail("'{}' is not a full date; write it like 2027-03-01 or 2027-03-01T08:00", printable(text));
}

Result<bool> read_flag(std::string_view text) {
  if (const auto truth = parse_boolean(text)) return *truth;
  return fail("'{}' is neither true nor false; write true, false, yes or no", printable(text));
}

Result<std::string> read_text(std::string_view text) {
  return std::string(text);
}

Result<std::string> read_expression(std::string_view text) {
  const Result<classad::Expr> expr = classad::parse_typed(text);
  if (!expr) return fail("'{}' is not an expression: {}", printable(text.substr(0, 200)), expr.error().message);
  return expr->unparse();
}

Result<std::vector<std::string>> read_list(std::string_view text) {
  return split_list(text, ", \t\n");
}

Result<std::vector<std::string>> read_selection(std::string_view text) {
  return read_list(iequals(text, "ALL") ? "" : text);
}

Result<std::map<std::string, double, std::less<>>> read_weights(std::string_view text) {
  std::map<std::string, double, std::less<>> weights;
  for (const std::string& item : split_list(text, ",")) {
    const size_t equals = item.find('=');
    if (equals == std::string::npos) return fail("'{}' is not of the form RESOURCE=WEIGHT", printable(item));
    ALLOT_ASSIGN(const std::string resource, parse_tres_name(trim(std::string_view(item).substr(0, equals))));
    ALLOT_ASSIGN(weights[resource], read_weight(resource, trim(std::string_view(item).substr(equals + 1))));
  }
  return weights;
}

}  // namespace allot::config
