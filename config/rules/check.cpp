// The one test of a rule, and the words for a job that fails it.
#include "config/rules/limit_fields.h"
#include "config/rules/resource_kinds.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"

namespace allot::config {
namespace {

// Where "needs W, with U of M in use" would not be true.
std::string special_detail(const Rule& rule, Amount used) {
  if (!rule.field->bar.empty()) return std::string(rule.field->bar);
  if (!rule.wanted) return "it limits time, so give the job a time limit";
  const auto in_words = [&](Amount amount) { return describe_amount(rule.resource, amount); };
  const Amount maximum = rule.maximum.value_or(Amount{});
  if (rule.kind == RuleKind::minimum)
    return fmt::format("asks for {}, and the minimum is {}", in_words(*rule.wanted), in_words(maximum));
  if (rule.field->per == Per::node)
    return fmt::format("needs {} on each machine, and the maximum is {}", in_words(*rule.wanted), in_words(maximum));
  if (rule.field->measure != Measure::tres_minutes) return "";
  if (counting_of(rule.resource) == Counting::spent)
    return fmt::format("{} of {} watt-minutes of energy are spent", used.ceil(), to_string(maximum));
  const std::string needs = fmt::format("needs {} {}-minutes", rule.wanted->ceil(), rule.resource);
  if (*rule.wanted > maximum) return fmt::format("{}, and the maximum is {}", needs, to_string(maximum));
  return fmt::format("{}, with {} of {} {}", needs, used.ceil(), to_string(maximum),
                     rule.kind == RuleKind::budget ? "spent or promised" : "in use");
}

Refusal refusal_for(const Rule& rule, Blocker blocker) {
  const LimitField& field = *rule.field;
  std::string message = describe(blocker);
  if (field.error_number != 0) {
    message = fmt::format("{} ({}): {}", field.error, field.error_number, message);
  } else if (!field.error.empty()) {
    message = fmt::format("{}: {}", field.error, message);
  }
  const bool retry_may_help = !blocker.never;
  if (retry_may_help) message += "; try again when some jobs have ended";
  return {std::move(message), retry_may_help, std::string(field.error), std::move(blocker)};
}

}  // namespace

bool counts_machines_once(const Rule& rule) {
  return rule.resource == "node" && rule.kind == RuleKind::gauge && rule.field->measure == Measure::tres;
}

Blocker as_blocker(const Rule& rule, Amount used) {
  Blocker blocker{.kind = rule.token ? BlockKind::token : BlockKind::rule,
                  .limit = rule.limit,
                  .key = rule.key,
                  .resource = rule.resource,
                  .wanted = rule.wanted.value_or(Amount{}),
                  .used = used,
                  .maximum = rule.maximum,
                  .origin = rule.origin};
  if (rule.field == nullptr) return blocker;
  blocker.reason = crane_reason(*rule.field, rule.resource);
  blocker.slurm_reason = slurm_reason(*rule.field, rule.resource);
  if (blocker.reason.empty()) blocker.reason = blocker.slurm_reason;
  if (blocker.slurm_reason.empty()) blocker.slurm_reason = blocker.reason;
  return blocker;
}

std::optional<Blocker> check(const Rule& rule, Amount used) {
  if (!rule.maximum) return std::nullopt;
  if (rule.counter.empty()) used = {};
  const bool is_minimum = rule.kind == RuleKind::minimum;
  if (rule.wanted && (is_minimum ? *rule.wanted >= *rule.maximum : used <= *rule.maximum - *rule.wanted))
    return std::nullopt;
  Blocker blocker = as_blocker(rule, used);
  if (rule.field != nullptr && !rule.field->bar.empty()) blocker.wanted = {};
  blocker.never = rule.field != &kCalendarField && (is_minimum || !rule.wanted || *rule.wanted > *rule.maximum);
  if (rule.field != nullptr) blocker.detail = special_detail(rule, used);
  return blocker;
}

std::optional<Refusal> check_submission(const Rule& rule, Amount used, int64_t count) {
  if (rule.breach == Breach::wait || !rule.wanted) return std::nullopt;
  Rule whole = rule;
  if (rule.stage == Stage::queued) whole.wanted = *rule.wanted * count;
  auto blocker = check(whole, rule.breach == Breach::refuse_if_full ? used : Amount{});
  if (!blocker) return std::nullopt;
  return refusal_for(rule, *std::move(blocker));
}

}  // namespace allot::config
