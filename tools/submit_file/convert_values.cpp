// The conversions that depend only on the kind of value.
#include <cctype>
#include <ctime>

#include "schema/base/units.h"
#include "schema/classad/evaluate.h"
#include "schema/classad/old_syntax.h"
#include "schema/jobs/job_attributes.h"
#include "schema/resources/amount.h"
#include "schema/resources/gres.h"
#include "tools/submit_file/conversions.h"

namespace allot::tools::convert {
namespace {

classad::Value constant_value(const std::string& value) {
  const Result<classad::Expr> expr = classad::parse_typed(value);
  return expr ? classad::evaluate(*expr, {.now = std::time(nullptr)}) : classad::Value::error();
}

}  // namespace

std::string_view unquoted(std::string_view value) {
  const bool quoted = value.size() >= 2 && value.front() == '"' && value.back() == '"';
  return quoted ? value.substr(1, value.size() - 2) : value;
}

Result<bool> read_boolean(const std::string& value) {
  if (const std::optional<bool> truth = parse_boolean(value)) return *truth;
  if (const std::optional<bool> truth = constant_value(value).as_boolean()) return *truth;
  return fail("'{}' is neither true nor false", printable(value));
}

Result<bool> flag(JobDraft& job, std::string_view command, bool otherwise) {
  ALLOT_ASSIGN(const std::string value, job.value_of(command));
  const Result<bool> truth = value.empty() ? otherwise : read_boolean(value);
  return truth ? truth : located(command, truth.error());
}

Status text(const Keyword& keyword, const std::string& value, JobDraft& job) {
  job.ad.set(keyword.attribute, unquoted(value));
  return {};
}

Status expression(const Keyword& keyword, const std::string& value, JobDraft& job) {
  Result<classad::Expr> expr = classad::parse_typed(value);
  if (!expr) return located(fmt::format("in '{}'", printable(value.substr(0, 200))), expr.error());
  job.ad.set(keyword.attribute, *std::move(expr));
  return {};
}

Status integer(const Keyword& keyword, const std::string& value, JobDraft& job) {
  const classad::Value given = constant_value(value);
  const std::optional<int64_t> number = given.as_integer();
  if (!number) return fail("'{}' is not a whole number", printable(value));
  if (given.as_real().value_or(static_cast<double>(*number)) != static_cast<double>(*number))
    job.warn(fmt::format("= {} is not a whole number, and is read as {}", printable(value), *number));
  job.ad.set(keyword.attribute, *number);
  return {};
}

Status count(const Keyword& keyword, const std::string& value, JobDraft& job) {
  ALLOT_TRY(integer(keyword, value, job));
  if (job.ad.get_integer(keyword.attribute) < 0) return fail("'{}' must not be negative", printable(value));
  return {};
}

Status boolean(const Keyword& keyword, const std::string& value, JobDraft& job) {
  ALLOT_ASSIGN(const bool truth, read_boolean(value));
  job.ad.set(keyword.attribute, truth);
  return {};
}

Status choice(const Keyword& keyword, const std::string& value, JobDraft& job) {
  std::string chosen = to_upper(unquoted(value));
  if (const std::optional<bool> truth = parse_boolean(chosen)) chosen = *truth ? "YES" : "NO";
  if (!contains(split_list(keyword.note), chosen)) return fail("'{}' is not one of {}", printable(value), keyword.note);
  job.ad.set(keyword.attribute, chosen);
  return {};
}

Status duration(const Keyword& keyword, const std::string& value, JobDraft& job) {
  const Result<std::optional<Seconds>> limit = parse_time_limit(value, BareTime::seconds);
  if (!limit) return constant_value(value).as_integer() > 0 ? integer(keyword, value, job) : limit.error();
  if (const std::optional<Seconds> length = *limit) job.ad.set(keyword.attribute, length->count());
  return {};
}

Status signal(const Keyword& keyword, const std::string& value, JobDraft& job) {
  ALLOT_ASSIGN(const int number, parse_signal(value));
  const std::string name = signal_name(number);
  job.ad.set(keyword.attribute, parse_integer(name) ? name : "SIG" + name);
  return {};
}

Status request(const Keyword& keyword, const std::string& value, JobDraft& job) {
  if (iequals(value, "undefined")) return {};
  const Result<Amount> count = parse_gres_count(value);
  ALLOT_TRY(expression(keyword, count && !parse_real(value) ? to_string(*count) : value, job));
  const classad::Value* amount = job.ad.find(keyword.attribute)->literal();
  if (amount && amount->as_real().value_or(-1) < 0)
    return fail("'{}' must be a number, and not negative", printable(value));
  return {};
}

Status size_request(const Keyword& keyword, const std::string& value, JobDraft& job) {
  const Result<int64_t> size =
      parse_size(value, keyword.attribute == attr::kRequestMemory ? SizeUnit::mib : SizeUnit::kib);
  if (size) {
    if (parse_real(value).value_or(static_cast<double>(*size)) != static_cast<double>(*size)) {
      job.warn(fmt::format("= {} is read as {} {}; for another unit, write {}G or the like", value, *size,
                           keyword.attribute == attr::kRequestMemory ? "MiB" : "KiB", value));
    }
    job.ad.set(keyword.attribute, *size);
    return {};
  }
  const Status as_expression = request(keyword, value, job);
  const bool meant_as_size =
      std::isdigit(static_cast<unsigned char>(value[0])) != 0 && value.find_first_of("*+/(") == std::string::npos;
  return !as_expression && meant_as_size ? size.error() : as_expression;
}

Status nothing(const Keyword& /*keyword*/, const std::string& /*value*/, JobDraft& /*job*/) {
  return {};
}

Status ignored(const Keyword& keyword, const std::string& value, JobDraft& job) {
  if (!iequals(value, "false")) job.warn(fmt::format("has no effect: {}", keyword.note));
  return {};
}

Status refused(const Keyword& keyword, const std::string& value, JobDraft& /*job*/) {
  if (iequals(value, "false")) return {};
  return fail("is not offered: {}", keyword.note);
}

}  // namespace allot::tools::convert
