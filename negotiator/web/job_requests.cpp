#include "negotiator/web/job_requests.h"

#include <algorithm>
#include <array>

#include "negotiator/web/json.h"
#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/classad/ad.h"
#include "schema/jobs/argument_list.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_ranking.h"
#include "schema/jobs/job_state.h"
#include "schema/resources/amount.h"
#include "schema/resources/gres.h"
#include "schema/resources/limit_list.h"

namespace allot::web {
namespace {

using Expression = Result<std::string>;

Expression quoted_text(const std::string& text, WallTime) {
  return classad::quote(text);
}

Expression whole_number(const std::string& text, WallTime) {
  const int64_t count = parse_integer(text).value_or(0);
  if (count < 1) return fail("'{}' is not a whole number from 1", printable(text));
  return std::to_string(count);
}

Expression positive_amount(const std::string& text, WallTime) {
  const std::optional<Amount> amount = parse_amount(text);
  if (!amount || *amount <= Amount{}) return fail("'{}' is not a positive number", printable(text));
  return to_string(*amount);
}

Expression mebibytes(const std::string& text, WallTime) {
  ALLOT_ASSIGN(const int64_t size, parse_size(text, SizeUnit::mib));
  if (size == 0) return fail("a job needs some memory; write it like 512M or 16G");
  return std::to_string(size);
}

Expression time_limit_seconds(const std::string& text, WallTime) {
  ALLOT_ASSIGN(const std::optional<Seconds> limit, parse_time_limit(text, BareTime::seconds));
  if (limit == Seconds{0}) return fail("a time limit is at least one second, or `unlimited`");
  return limit ? std::to_string(limit->count()) : "undefined";
}

Expression token_list(const std::string& text, WallTime) {
  ALLOT_ASSIGN(const std::string list, normalise_limit_list(text));
  return classad::quote(list);
}

Expression begin_date(const std::string& text, WallTime now) {
  ALLOT_ASSIGN(const WallTime time, parse_timestamp(text, now));
  return std::to_string(unix_seconds(time));
}

Expression absolute_folder(const std::string& text, WallTime) {
  if (!text.starts_with('/')) return fail("'{}' does not begin with /", printable(text));
  return classad::quote(text);
}

struct SubmissionField {
  const char* name;
  attr::Name attribute;
  Expression (*read)(const std::string& text, WallTime now);
};

constexpr auto kSubmissionFields = std::to_array<SubmissionField>({
    {"folder", attr::kIwd, absolute_folder},
    {"name", attr::kJobBatchName, quoted_text},
    {"output", attr::kOut, quoted_text},
    {"error", attr::kErr, quoted_text},
    {"script", attr::kBatchScript, quoted_text},
    {"cpus", attr::kRequestCpus, positive_amount},
    {"mem", attr::kRequestMemory, mebibytes},
    {"nodes", attr::kNumNodes, whole_number},
    {"time", attr::kTimeLimit, time_limit_seconds},
    {"limits", attr::kConcurrencyLimits, token_list},
    {"at_most", attr::kMaxRunning, whole_number},
    {"begin", attr::kDeferralTime, begin_date},
    {"partition", attr::kPartition, quoted_text},
    {"qos", attr::kQos, quoted_text},
    {"account", attr::kAccount, quoted_text},
    {"template", attr::kJobTemplate, quoted_text},
    {"reservation", attr::kReservation, quoted_text},
    {"dependency", attr::kDependency, quoted_text},
    {"features", attr::kFeatures, quoted_text},
});

std::vector<std::string> submission_field_names() {
  std::vector<std::string> names = {"command", "environment", "gpus", "count",
                                    "hold",    "attributes",  "key",  "submitter"};
  for (const SubmissionField& field : kSubmissionFields) names.emplace_back(field.name);
  return names;
}

// A field that is an object of strings.
Result<AdText> pairs_field(const Json& body, const std::string& name) {
  AdText pairs;
  const auto field = body.find(name);
  if (field == body.end()) return pairs;
  if (!field->is_object()) return fail("{}: give an object of names and their values", name);
  for (const auto& pair : field->items()) {
    const Result<std::string> value = text_field(*field, pair.key());
    if (!value) return located(name, value.error());
    if (pair.key().empty() || pair.key().find_first_of(std::string_view("=\0", 2)) != std::string::npos)
      return fail("{}: '{}' is not a name", name, printable(pair.key()));
    pairs[pair.key()] = *value;
  }
  return pairs;
}

Status add_program(const Json& body, classad::Ad& ad) {
  ALLOT_ASSIGN(const std::vector<std::string> command, list_field(body, "command"));
  const std::optional<std::string> script = ad.get_string(attr::kBatchScript);
  if (script.has_value() == !command.empty()) return fail("give either `command`, as a list of words, or `script`");
  if (script && !script->starts_with("#!")) return fail("script: its first line must begin with #!");
  if (script && script->find('\r') < script->find('\n'))
    return fail("script: its lines end in CRLF or CR, and it would not run; send them with LF");
  if (script && script->find("\n#SBATCH") != std::string::npos)
    return fail("script: #SBATCH lines are not read here; give what they say as fields");
  ad.set(attr::kCmd, script ? "script" : command.front());
  if (!script) ad.set(attr::kArguments, join_arguments({command.begin() + 1, command.end()}));

  ALLOT_ASSIGN(AdText variables, pairs_field(body, "environment"));
  variables.try_emplace("PATH", "/usr/local/bin:/usr/bin:/bin");
  std::vector<std::string> entries;
  for (const auto& [name, value] : variables) entries.push_back(name + "=" + value);
  ad.set(attr::kEnvironment, join_arguments(entries));
  return {};
}

Status add_gpus(const Json& body, classad::Ad& ad) {
  ALLOT_ASSIGN(const std::string gpus, text_field(body, "gpus"));
  if (gpus.empty()) return {};
  const Result<GresItem> item = parse_gres_item("gpu:" + gpus);
  if (!item || item->type.empty() != (gpus.find(':') == std::string::npos))
    return fail("gpus: '{}' is not a number, or the like of a100:2", printable(gpus));
  if (!item->type.empty()) ad.set(attr::kGres, fmt::format("gpu:{}:{}", item->type, to_string(item->count)));
  return ad.set_text(attr::kRequestGpus, to_string(item->count));
}

Result<classad::Ad> submitted_ad(const Json& body, WallTime now) {
  classad::Ad ad;
  ad.set(attr::kDialect, "native");
  ad.set(attr::kOut, "allot-%i.out");
  ad.set(attr::kFilePatterns, true);
  for (const SubmissionField& field : kSubmissionFields) {
    ALLOT_ASSIGN(const std::string text, text_field(body, field.name));
    if (text.empty()) continue;
    const Expression expression = field.read(text, now);
    if (!expression) return located(field.name, expression.error());
    if (*expression != "undefined") ALLOT_TRY(ad.set_text(field.attribute, *expression));
  }
  if (!ad.contains(attr::kIwd)) return fail("folder: give the folder in which the job is to run");
  ALLOT_TRY(add_program(body, ad));
  ALLOT_TRY(add_gpus(body, ad));
  if (const auto hold = body.find("hold"); hold != body.end()) {
    if (!hold->is_boolean()) return fail("hold: give true or false");
    if (hold->get<bool>()) ad.set(attr::kJobStatus, static_cast<int64_t>(JobStatus::held));
  }
  ALLOT_ASSIGN(const AdText attributes, pairs_field(body, "attributes"));
  for (const auto& [name, text] : attributes) {
    const Status set =
        classad::is_attribute_name(name) ? ad.set_text(name, text) : fail("'{}' is not a name", printable(name));
    if (!set) return located("attributes", set.error());
  }
  return ad;
}

}  // namespace

Result<ForSubmitter<Submit>> parse_submission(std::string_view body, WallTime now) {
  ALLOT_ASSIGN(const Json fields, parse_body(body, submission_field_names()));
  ALLOT_ASSIGN(const classad::Ad ad, submitted_ad(fields, now));
  ALLOT_ASSIGN(const std::string count_text, text_field(fields, "count"));
  const int64_t count = count_text.empty() ? 1 : parse_integer(count_text).value_or(0);
  if (count < 1 || count > kProcLimit)
    return fail("count: '{}' is not a number from 1 to {}", printable(count_text), kProcLimit);
  ForSubmitter<Submit> submission;
  submission.request.jobs.ad = ad.to_text();
  submission.request.jobs.blocks.push_back({.procs = {0, count, 1}});
  ALLOT_ASSIGN(submission.request.idempotency_key, text_field(fields, "key"));
  ALLOT_ASSIGN(submission.submitter, text_field(fields, "submitter"));
  return submission;
}

Result<ForSubmitter<ActOnJobs>> parse_action(std::string_view body, JobAction action) {
  constexpr size_t kMostRanges = 1000;
  ALLOT_ASSIGN(const Json fields, parse_body(body, {"jobs", "reason", "submitter"}));
  ALLOT_ASSIGN(const std::vector<std::string> jobs, list_field(fields, "jobs"));
  // With no ids, a filter would choose every job.
  if (jobs.empty() || jobs.size() > kMostRanges)
    return fail("jobs: give from 1 to {} ids or ranges of them", kMostRanges);
  ForSubmitter<ActOnJobs> parsed{.request = {.action = action}};
  for (const std::string& text : jobs) {
    const std::optional<JobSelector> selector = parse_job_range(text);
    if (!selector) return fail("jobs: '{}' is not the like of 12, 12.3 or 12.0-99", printable(text));
    parsed.request.filter.ids.push_back(*selector);
  }
  ALLOT_ASSIGN(parsed.request.reason, text_field(fields, "reason"));
  ALLOT_ASSIGN(parsed.submitter, text_field(fields, "submitter"));
  return parsed;
}

}  // namespace allot::web
