#include "submit/core/job/match_macros.h"

#include <algorithm>

#include "schema/classad/evaluate.h"
#include "schema/classad/meter.h"
#include "schema/jobs/argument_list.h"
#include "schema/jobs/job_variables.h"

namespace allot::submit {
namespace {

constexpr std::string_view kMacroStart = "$$(";
// A value may be copied many times over, into an ad that was checked for size before.
constexpr size_t kLongestMatchValue = 4096;
constexpr size_t kMostMatchMacros = 256;

struct MatchMacro {
  size_t start = 0;
  size_t end = 0;
  std::string body;
};

std::string_view written_text(const Ad& job, attr::Name name) {
  const classad::Expr* expr = job.find(name);
  const classad::Value* literal = expr == nullptr ? nullptr : expr->literal();
  const std::string* text = literal == nullptr ? nullptr : literal->as_string();
  return text == nullptr ? std::string_view() : *text;
}

// Up to one more than may be filled in.
std::vector<MatchMacro> match_macros_in(std::string_view text) {
  std::vector<MatchMacro> macros;
  for (size_t start = text.find(kMacroStart); start != std::string_view::npos && macros.size() <= kMostMatchMacros;) {
    const size_t body = start + kMacroStart.size();
    const bool is_expression = text.substr(body).starts_with('[');
    const size_t close = text.find(is_expression ? "])" : ")", body);
    if (close == std::string_view::npos) break;
    const size_t end = close + (is_expression ? 2 : 1);
    macros.push_back({start, end, std::string(text.substr(body, end - 1 - body))});
    start = text.find(kMacroStart, end);
  }
  return macros;
}

Result<std::string> match_value(std::string_view body, const Ad& job, const Ad& slot) {
  if (iequals(body, "DOLLARDOLLAR")) return std::string("$$");
  const classad::Meter meter(classad::kJobAllowance);
  classad::Value value;
  if (body.starts_with('[')) {
    ALLOT_ASSIGN(const classad::Expr expr, classad::Expr::parse(body.substr(1, body.size() - 2)));
    value = classad::evaluate(expr, {.my = &job, .target = &slot});
  } else {
    const size_t colon = body.find(':');
    value = classad::evaluate_attribute(body.substr(0, colon), {.my = &slot, .target = &job});
    if (value.is_undefined() && colon != std::string_view::npos) return std::string(body.substr(colon + 1));
  }
  if (meter.overrun()) return Error{meter.complaint()};
  if (value.is_undefined() || value.is_error()) return fail("it is {} on {}", value.unparse(), text_of(slot, "Name"));
  return value.display();
}

}  // namespace

bool has_match_macros(const Ad& job) {
  const auto has_one = [&](attr::Name name) { return !match_macros_in(written_text(job, name)).empty(); };
  return dialect_of(job) == JobDialect::condor && std::ranges::any_of(attr::names_with(attr::kMacros), has_one);
}

Status note_match(Ad& job, const AdText& slot) {
  if (!has_match_macros(job)) return {};
  const Ad slot_ad = stored_ad(slot);
  std::vector<std::string> pairs;
  for (const attr::Name name : attr::names_with(attr::kMacros)) {
    for (MatchMacro& macro : match_macros_in(written_text(job, name))) {
      if (pairs.size() == 2 * kMostMatchMacros) return fail("a job may have {} $$() macros at most", kMostMatchMacros);
      Result<std::string> value = match_value(macro.body, job, slot_ad);
      if (value && value->size() > kLongestMatchValue) value = fail("its value is over {} bytes", kLongestMatchValue);
      const bool shepherd_fills_in = name == attr::kArguments || name == attr::kArgs || name == attr::kEnvironment;
      if (value && !shepherd_fills_in && value->find(kScratchFolderMark) != std::string::npos)
        value = fail("the scratch folder may be named only in a job's arguments and environment");
      if (!value) return fail("cannot fill in $$({}) in {}: {}", printable(macro.body), name, value.error().message);
      pairs.push_back(std::move(macro.body));
      pairs.push_back(*std::move(value));
    }
  }
  job.set(attr::kMatchValues, join_arguments(pairs));
  return {};
}

Ad with_match_filled_in(Ad job) {
  const auto pairs = split_arguments(text_of(job, attr::kMatchValues));
  std::map<std::string, std::string> values;
  for (size_t i = 0; pairs && i + 1 < pairs->size(); i += 2) values[(*pairs)[i]] = (*pairs)[i + 1];
  for (const attr::Name name : attr::names_with(attr::kMacros)) {
    std::string text(written_text(job, name));
    const std::vector<MatchMacro> macros = match_macros_in(text);
    for (auto macro = macros.rbegin(); macro != macros.rend(); ++macro) {
      const auto value = values.find(macro->body);
      if (value != values.end()) text.replace(macro->start, macro->end - macro->start, value->second);
    }
    if (!macros.empty()) job.set(name, std::move(text));
  }
  return job;
}

}  // namespace allot::submit
