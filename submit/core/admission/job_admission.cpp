#include "submit/core/admission/job_admission.h"

#include <algorithm>
#include <array>

#include "config/rules/terms.h"
#include "config/settings.h"
#include "schema/resources/amount.h"
#include "schema/resources/limit_list.h"
#include "schema/resources/request_check.h"
#include "schema/resources/slot_match.h"
#include "submit/core/admission/job_terms.h"
#include "submit/core/launch/job_launch.h"

namespace allot::submit {
namespace {

constexpr size_t kMostMatchBytes = size_t{256} << 10;
constexpr size_t kLongestJobName = 1024;

size_t bytes_in(const AdText& text) {
  size_t bytes = 0;
  for (const auto& [name, expression] : text) bytes += name.size() + expression.size();
  return bytes;
}

Status check_types(const Ad& ad) {
  static const std::vector<attr::Name> integers = attr::names_where(
      [](const attr::Description& row) { return row.has(attr::kTyped) && row.type == attr::Type::integer; });
  static const std::vector<attr::Name> strings = attr::names_where(
      [](const attr::Description& row) { return row.has(attr::kTyped) && row.type == attr::Type::string; });
  for (const attr::Name name : integers) {
    const classad::Expr* expr = given(ad, name);
    if (expr != nullptr && !ad.get_integer(name)) return fail("{} = {} must be a number", name, expr->unparse());
  }
  for (const attr::Name name : strings) {
    const classad::Expr* expr = given(ad, name);
    if (expr != nullptr && !ad.get_string(name)) {
      return fail("{} = {} must be a string, in double quotes", name, expr->unparse());
    }
  }
  return {};
}

Status check_licences(const Settings& settings, const Request& request) {
  // Every name must be known, but one choice that the pool has enough for will do.
  std::optional<Error> too_many;
  bool can_be_met = false;
  for (const Tres* tokens : token_choices(request)) {
    bool is_met = true;
    for (const auto& [resource, amount] : *tokens) {
      const std::string_view name = std::string_view(resource).substr(kTokenPrefix.size());
      const TokenLimit* limit = config::token_limit(settings, name);
      if (limit == nullptr) {
        std::vector<std::string> known;
        known.reserve(settings.tokens.limits.size());
        for (const auto& entry : settings.tokens.limits) known.push_back(entry.first);
        return fail("the pool has no licence named {}{}", name, suggestion(name, known));
      }
      if (amount <= limit->maximum) continue;
      is_met = false;
      if (!too_many)
        too_many = fail("the job needs {} of licence {}, and the pool has {}", to_string(amount), name,
                        to_string(limit->maximum));
    }
    can_be_met = can_be_met || is_met;
  }
  return can_be_met || !too_many ? Status{} : *too_many;
}

Result<config::Application> application_of(const PoolView& pool, const Caller& owner, const Ad& ad, int64_t count) {
  ALLOT_ASSIGN(Request request, request_of(ad, pool.match_names()));
  if (bytes_in(request.ad) > kMostMatchBytes) {
    return fail("Requirements, Rank and what they refer to are longer than {} KiB", kMostMatchBytes >> 10);
  }
  config::forget_default_sizes(request);
  request.facts.accounting_group = text_of(ad, attr::kAcctGroup);
  if (request.facts.accounting_group.empty()) request.facts.accounting_group = text_of(ad, attr::kAccountingGroup);
  return config::Application{std::move(request),
                             owner.groups,
                             pool.is_admin(owner),
                             text_of(ad, attr::kJobTemplate),
                             text_of(ad, attr::kPriorityLevel),
                             count};
}

void fill_in_choices(const config::Admission& admission, const config::Application& application, AdFiller& filler) {
  const Request& request = admission.request;
  const JobFacts& facts = request.facts;
  std::vector<std::string> partitions = request.other_partitions;
  partitions.insert(partitions.begin(), facts.partition);
  filler.choose_text(attr::kPartition, join(partitions));
  filler.choose_text(attr::kAccount, facts.account);
  filler.choose_text(attr::kQos, facts.qos);
  filler.choose_text(attr::kJobTemplate, admission.job_template);
  filler.choose_text(attr::kPriorityLevel, admission.priority_level);
  filler.set_text(attr::kReservation, facts.reservation);
  filler.set_text(attr::kReservationGroups, join(request.reservation_groups));
  filler.set_text(attr::kFairShareGroup, facts.accounting_group);
  filler.set_text(attr::kAllowedNodes, join(request.allowed_nodes));
  if (request.features != application.request.features) filler.set_text(attr::kAllowedFeatures, request.features);
}

void check_against_pool(const PoolView& pool, const Ad& ad, Decision& decision) {
  const bool strict = flag_of(ad, attr::kStrictLimits);
  if (const Status known = strict ? check_licences(pool.settings(), decision.request) : Status(); !known) {
    decision = {Refusal{
        .message = known.error().message, .code = "ERR_INVALID_LICENSE", .cause = RefusalCause::invalid_licence}};
    return;
  }
  std::optional<Error> reason = strict ? pool.unknown_name(decision.request) : std::nullopt;
  if (!reason) reason = pool.why_no_machine(decision.request);
  if (reason && strict) {
    decision = {Refusal{.message = reason->message, .code = "ERR_NO_SUITABLE_NODE", .cause = reason->cause}};
  } else if (reason) {
    decision.warnings.push_back("this job cannot run on the pool's present machines: " + reason->message);
  }
}

}  // namespace

Result<Ad> checked_ad(const AdText& text, AdPtr parent) {
  if (text.size() > kMostAttributes) {
    return fail("a job has {} attributes, and may have {}", text.size(), kMostAttributes);
  }
  if (bytes_in(text) > kMostAdBytes) {
    return fail("a job's attributes, with its script and environment, are longer than {} MiB", kMostAdBytes >> 20);
  }
  for (const auto& entry : text) {
    if (!classad::is_attribute_name(entry.first)) {
      return fail("'{}' cannot be the name of an attribute", printable(entry.first));
    }
  }
  return Ad::from_text(text, std::move(parent));
}

void fix_begin_time(WallTime now, Jobs& jobs) {
  const classad::Expr* expr = given(jobs.ad, attr::kDeferralTime);
  if (expr == nullptr || expr->literal() != nullptr || !jobs.ad.references_of(*expr).reads_time) return;
  if (const auto date = evaluate_at(now, jobs, attr::kDeferralTime).as_integer())
    jobs.ad.set(attr::kDeferralTime, *date);
}

Status check_nice(const PoolView& pool, const Caller& caller, const Ad& ad) {
  for (const attr::Name name : {attr::kFixedPriority, attr::kAdminComment}) {
    if (ad.contains(name) && !pool.oversees(caller, ""))
      return fail(RefusalCause::access_denied, "only an admin or an operator may set a job's {}", name);
  }
  const classad::Expr* nice = given(ad, attr::kNice);
  if (nice == nullptr) return {};
  if (nice->literal() == nullptr) return fail("{} = {} must be a plain number", attr::kNice, nice->unparse());
  if (number_of(ad, attr::kNice) >= 0 || pool.oversees(caller, "")) return {};
  return fail(RefusalCause::negative_nice,
              "only an admin or an operator may give a job a nice value below 0, such as {}", nice->unparse());
}

std::vector<std::string> priority_warnings(const PoolView& pool, const Ad& ad) {
  const config::Rulebook* rules = pool.rules();
  if (rules == nullptr || number_of(ad, attr::kJobPrio) <= 0) return {};
  if (pool.settings().priority.type == PriorityType::fair_share || rules->policy().accounts.parameters.balanced)
    return {};
  return {
      "a priority above 0 has no effect under this pool's PriorityType; to put a job ahead of your others, give those "
      "a priority below 0"};
}

Status check_job(const PoolView& pool, const Jobs& jobs) {
  const Ad& ad = jobs.ad;
  ALLOT_TRY(check_types(ad));
  if (number_of(ad, attr::kMaxRunning) < 0) return fail("{} cannot be negative", attr::kMaxRunning);
  if (text_of(ad, attr::kJobBatchName).size() > kLongestJobName) {
    return fail("the job's name is longer than {} bytes", kLongestJobName);
  }
  if (const std::string user = text_of(ad, attr::kMailUser); user.starts_with('-') || user != printable(user)) {
    return fail("{} = \"{}\" is not an address", attr::kMailUser, printable(user));
  }
  const bool may_be_bare = flag_of(ad, attr::kAttached) || dialect_of(ad) == JobDialect::slurm;
  if (text_of(ad, attr::kCmd).empty() && given(ad, attr::kBatchScript) == nullptr && !may_be_bare) {
    return fail("the job has no command to run");
  }
  ALLOT_TRY(launch_of(jobs, {}, pool.settings()));
  return {};
}

bool indexing_reads(const PoolView& pool, const Ad& ad, std::span<const attr::Name> names) {
  const MatchNames& match = pool.match_names();
  for (const std::string_view name : names) {
    if (match.all || match.names.contains(name)) return true;
  }
  std::vector<const classad::Expr*> read;
  for (const Ad* layer = &ad; layer != nullptr; layer = layer->parent().get()) {
    for (const auto& entry : layer->own()) {
      if (entry.second.literal() != nullptr || attr::has_trait(entry.first, attr::kReadAlone)) continue;
      read.push_back(&entry.second);
    }
  }
  return reads_any(ad, std::move(read), names);
}

Decision admit_jobs(const PoolView& pool, WallTime now, const Caller& owner, const Ad& ad, int64_t count) {
  const config::Rulebook& rules = *pool.rules();
  const Settings& settings = pool.settings();
  AdFiller filler(ad);
  filler.set(attr::kAllowedNodes, {});
  filler.set(attr::kAllowedFeatures, {});
  if (given(ad, attr::kMinCpusPerNode) != nullptr || given(ad, attr::kRequestCpus) == nullptr) {
    const int64_t least = std::max<int64_t>(number_of(ad, attr::kMinCpusPerNode), 1);
    for (const attr::Name name : {attr::kMinCpusPerNode, attr::kRequestCpus}) filler.set(name, least);
  }
  if (const auto* limits = given(ad, attr::kConcurrencyLimits); limits != nullptr && limits->literal() != nullptr) {
    const auto list = normalise_limit_list(text_of(ad, attr::kConcurrencyLimits));
    if (!list) return {Refusal{list.error().message}};
    if (limits->literal()->as_string() != nullptr) filler.set_text(attr::kConcurrencyLimits, *list);
  }

  if (dialect_of(ad) == JobDialect::slurm && !settings.jobs.requeue && given(ad, attr::kRequeue) == nullptr)
    filler.set(attr::kRequeue, false);
  // A template's features are checked here alone, so the job's own must not change afterwards.
  filler.set(attr::kFeatures, ad.get(attr::kFeatures));

  const Result<config::Application> application = application_of(pool, owner, filler.job(), count);
  if (!application) return {Refusal{application.error().message}};
  config::Admission admission = config::admit(rules, *application, now);
  if (admission.refusal) return {std::move(admission.refusal)};
  fill_in_choices(admission, *application, filler);
  filler.set_resource_pool(rules, admission.request.facts.resource_pool);
  filler.set_terms(admission.request);
  filler.set(attr::kReqTres, pool.show_tres(rules.least_charge(admission.request, admission.request.facts.partition)));
  Decision decision{
      {}, filler.take(), std::move(admission.request), admission.needs_pool_counts, std::move(admission.warnings)};
  if (settings.hooks.mail.empty() && !text_of(ad, attr::kMailEvents).empty()) {
    decision.warnings.emplace_back("no mail will be sent: the pool has no MailProg");
  }
  for (std::string& warning : priority_warnings(pool, ad)) decision.warnings.push_back(std::move(warning));
  for (std::string& warning : rounding_warnings(ad)) decision.warnings.push_back(std::move(warning));
  if (const Tres& asked = application->request.per_machine;
      asked.contains("gres/gpu") && asked.contains(kShardResource))
    decision.warnings.emplace_back("a job that asks for GPUs and shards gets whole GPUs, and its shards add nothing");
  check_against_pool(pool, ad, decision);
  return decision;
}

}  // namespace allot::submit
