#include "tests/unit/policy/site.h"

#include "config/rules/terms.h"
#include "config/settings.h"
#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"
#include "tools/accounts/script.h"

namespace allot::testing {
namespace {

template <class T>
T required(Result<T> result) {
  const std::string error = result ? "" : result.error().message;
  REQUIRE_EQ(error, "");
  return *std::move(result);
}

}  // namespace

Tres tres_of(std::string_view text) {
  return required(parse_tres(text));
}

config::Application application_of(const Job& job) {
  Request request{.facts = {job.user, job.account, job.qos, job.partition, "", job.reservation, "", job.time_limit},
                  .machines = job.machines};
  for (const auto& [name, amount] : tres_of(job.resources))
    if (amount > Amount{}) (name.starts_with(kTokenPrefix) ? request.tokens : request.per_machine)[name] = amount;
  if (job.default_cpus && request.per_machine.contains("gres/gpu")) request.least_cpus = request.per_machine["cpu"];
  request.default_memory = job.default_memory && !job.memory_per_cpu;
  if (job.memory_per_cpu) {
    request.memory_per_cpu = Amount::whole(*job.memory_per_cpu);
    request.per_machine["mem"] = request.per_machine["cpu"] * *job.memory_per_cpu;
  }
  request.burst_buffer = Amount::whole(job.burst_buffer);
  config::forget_default_sizes(request);
  return {request, job.groups, job.user == "root", job.job_template, job.priority, job.count};
}

Site::Site(std::string_view configuration, std::string_view script) {
  configure(configuration);
  REQUIRE_EQ(run(script), "");
}

Site Site::example(const std::string& name) {
  const std::string stem = ALLOT_EXAMPLES "/" + name;
  const config::LoadedSettings loaded = required(config::load_settings(stem + ".conf"));
  CHECK_EQ(join(loaded.warnings) + join(loaded.unused), "");
  Site site(required(posix::read_file(stem + ".conf")));
  if (posix::exists(stem + ".accounts")) REQUIRE_EQ(site.apply(required(tools::read_script(stem + ".accounts"))), "");
  CHECK_EQ(join(site.warnings) + join(required(config::check_settings(loaded.settings, site.store()))), "");
  return site;
}

void Site::configure(std::string_view configuration) {
  Policy next = rules ? policy() : Policy{.accounts = config::initial_accounts()};
  next.settings = required(config::parse_settings(configuration)).settings;
  rules = std::make_shared<config::Rulebook>(std::move(next));
}

std::string Site::run(std::string_view script, const std::string& user) {
  const Result<EditAccounts> request = tools::parse_script(script, "script");
  return request ? apply(*request, user) : request.error().message;
}

std::string Site::apply(const EditAccounts& request, const std::string& user) {
  Result<config::Edited> edited =
      config::apply_edits(policy(), {.user = user, .owner = user == "root"}, request, now, in_use);
  if (!edited) return edited.error().message;
  warnings = edited->warnings;
  changes = edited->changes;
  resets = edited->resets;
  rules = std::make_shared<config::Rulebook>(Policy{policy().version + 1, policy().settings, edited->accounts});
  return "";
}

std::string Site::reserve(std::string_view words, EditVerb verb) {
  return apply(
      {{{.verb = verb, .entity = Entity::reservation, .dialect = Dialect::slurm, .set = split_list(words, " ")}}});
}

std::string Site::refusal(const Job& job) const {
  return admit(job).refusal.value_or(Refusal{}).message;
}

std::optional<Blocker> Site::blocker(const Job& job, const std::vector<Job>& running) const {
  const auto rules_of = [&](const Job& one) {
    REQUIRE_EQ(refusal(one), "");
    const Request request = admit(one).request;
    return rules->rules_for(request.facts, rules->least_charge(request, request.facts.partition), now);
  };
  std::map<std::string, Amount> totals;
  for (const Job& other : running) {
    for (const config::Rule& rule : rules_of(other))
      totals[rule.counter] += rule.wanted.value_or(Amount{}) * other.count;
  }
  for (const config::Rule& rule : rules_of(job)) {
    if (rule.stage != config::Stage::running) continue;
    if (auto found = config::check(rule, totals[rule.counter])) return found;
  }
  return std::nullopt;
}

std::string Site::reason(const Job& job, const std::vector<Job>& running) const {
  return blocker(job, running).value_or(Blocker{}).reason;
}

std::string Site::slurm_reason(const Job& job, const std::vector<Job>& running) const {
  return blocker(job, running).value_or(Blocker{}).slurm_reason;
}

}  // namespace allot::testing
