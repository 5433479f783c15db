#include "submit/core/job_admission.h"

#include <algorithm>
#include <array>

#include "config/settings.h"
#include "schema/resources/amount.h"
#include "schema/resources/limit_list.h"
#include "submit/core/job_launch.h"
#include "submit/core/job_terms.h"
#include "submit/core/lifecycle.h"

namespace allot::submit {
namespace {

constexpr size_t kMostMatchBytes = size_t{256} << 10;
constexpr size_t kLongestJobName = 1024;

constexpr std::array kWholeNumbers{attr::kJobPrio,      attr::kNice,          attr::kMaxRunning,
                                   attr::kDeferralTime, attr::kJobMaxRetries, attr::kJobSuccessExitCode};
constexpr std::array kTexts{attr::kCmd,          attr::kIwd,         attr::kIn,         attr::kOut,
                            attr::kErr,          attr::kUserLog,     attr::kPartition,  attr::kQos,
                            attr::kAccount,      attr::kReservation, attr::kDependency, attr::kJobTemplate,
                            attr::kResourcePool, attr::kFeatures,    attr::kGres,       attr::kPriorityLevel};
// Read only at a launch or an exit, when a job is alone in its block.
constexpr std::array kReadAlone{
    attr::kCmd,          attr::kArguments,  attr::kArgs,          attr::kEnvironment,    attr::kIn,
    attr::kOut,          attr::kErr,        attr::kTransferInput, attr::kTransferOutput, attr::kOnExitHold,
    attr::kOnExitRemove, attr::kRetryUntil, attr::kGlobalJobId};

size_t bytes_in(const AdText& text) {
  size_t bytes = 0;
  for (const auto& [name, expression] : text) bytes += name.size() + expression.size();
  return bytes;
}

Status check_licences(const Settings& settings, const Request& request) {
  for (const auto& [resource, amount] : request.tokens) {
    const std::string_view name = std::string_view(resource).substr(kTokenPrefix.size());
    const TokenLimit* limit = config::token_limit(settings, name);
    if (limit == nullptr) {
      std::vector<std::string> known;
      known.reserve(settings.tokens.limits.size());
      for (const auto& entry : settings.tokens.limits) known.push_back(entry.first);
      return fail("the pool has no licence named {}{}", name, suggestion(name, known));
    }
    if (amount > limit->maximum) {
      return fail("the job needs {} of licence {}, and the pool has {}", to_string(amount), name,
                  to_string(limit->maximum));
    }
  }
  return {};
}

Result<config::Application> application_of(const Context& context, const Caller& owner, const Ad& ad, int64_t count) {
  ALLOT_ASSIGN(Request request, request_of(ad, context.pool.match_names()));
  if (bytes_in(request.ad) > kMostMatchBytes) {
    return fail("Requirements, Rank and what they refer to are longer than {} KiB", kMostMatchBytes >> 10);
  }
  if (request.default_memory) request.per_machine.erase("mem");
  request.facts.accounting_group = text_of(ad, attr::kAcctGroup);
  if (request.facts.accounting_group.empty()) request.facts.accounting_group = text_of(ad, attr::kAccountingGroup);
  return config::Application{std::move(request),
                             owner.groups,
                             context.pool.is_admin(owner),
                             text_of(ad, attr::kJobTemplate),
                             text_of(ad, attr::kPriorityLevel),
                             count};
}

void fill_in_choices(const config::Admission& admission, const config::Application& application, Filler& filler) {
  const Request& request = admission.request;
  const JobFacts& facts = request.facts;
  std::vector<std::string> partitions = request.other_partitions;
  partitions.insert(partitions.begin(), facts.partition);
  filler.choose_text(attr::kPartition, join(partitions));
  filler.choose_text(attr::kAccount, facts.account);
  filler.choose_text(attr::kQos, facts.qos);
  filler.choose_text(attr::kResourcePool, facts.resource_pool);
  filler.choose_text(attr::kJobTemplate, admission.job_template);
  filler.choose_text(attr::kPriorityLevel, admission.priority_level);
  filler.set_text(attr::kReservation, facts.reservation);
  filler.set_text(attr::kFairShareGroup, facts.accounting_group);
  filler.set_text(attr::kAllowedNodes, join(request.allowed_nodes));
  if (request.features != application.request.features) filler.set_text(attr::kAllowedFeatures, request.features);
}

void check_against_pool(const Context& context, const Ad& ad, Decision& decision) {
  const bool strict = flag_of(ad, attr::kStrictLimits);
  if (const Status known = strict ? check_licences(context.pool.settings(), decision.request) : Status(); !known) {
    decision = {Refusal{.message = known.error().message, .code = "ERR_INVALID_LICENSE"}};
    return;
  }
  std::optional<std::string> reason = strict ? context.pool.unknown_name(decision.request) : std::nullopt;
  if (!reason) reason = context.pool.why_no_machine(decision.request);
  if (reason && strict) {
    decision = {Refusal{.message = *reason, .code = "ERR_NO_SUITABLE_NODE"}};
  } else if (reason) {
    decision.warnings.push_back("this job cannot run on the pool's present machines: " + *reason);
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

void fix_begin_time(const Context& context, Jobs& jobs) {
  const classad::Expr* expr = given(jobs.ad, attr::kDeferralTime);
  if (expr == nullptr || expr->literal() != nullptr || !jobs.ad.references_of(*expr).reads_time) return;
  if (const auto date = evaluate_now(context, jobs, attr::kDeferralTime).as_integer())
    jobs.ad.set(attr::kDeferralTime, *date);
}

Status check_nice(const Context& context, const Caller& caller, const Ad& ad) {
  const classad::Expr* nice = given(ad, attr::kNice);
  if (nice == nullptr) return {};
  if (nice->literal() == nullptr) return fail("{} = {} must be a plain number", attr::kNice, nice->unparse());
  if (number_of(ad, attr::kNice) >= 0 || context.pool.oversees(caller, "")) return {};
  return fail("only an admin or an operator may give a job a nice value below 0, such as {}", nice->unparse());
}

std::vector<std::string> priority_warnings(const Context& context, const Ad& ad) {
  const config::Rulebook* rules = context.pool.rules();
  if (rules == nullptr || number_of(ad, attr::kJobPrio) <= 0) return {};
  if (context.pool.settings().priority.type == PriorityType::fair_share || rules->policy().accounts.parameters.balanced)
    return {};
  return {
      "a priority above 0 has no effect under this pool's PriorityType; to put a job ahead of your others, give those "
      "a priority below 0"};
}

Status check_job(const Context& context, const Jobs& jobs) {
  const Ad& ad = jobs.ad;
  for (const attr::Name name : kWholeNumbers) {
    const classad::Expr* expr = given(ad, name);
    if (expr != nullptr && !ad.get_integer(name)) return fail("{} = {} must be a number", name, expr->unparse());
  }
  for (const attr::Name name : kTexts) {
    const classad::Expr* expr = given(ad, name);
    if (expr != nullptr && !ad.get_string(name)) {
      return fail("{} = {} must be a string, in double quotes", name, expr->unparse());
    }
  }
  if (number_of(ad, attr::kMaxRunning) < 0) return fail("{} cannot be negative", attr::kMaxRunning);
  if (text_of(ad, attr::kJobBatchName).size() > kLongestJobName) {
    return fail("the job's name is longer than {} bytes", kLongestJobName);
  }
  if (const std::string user = text_of(ad, attr::kMailUser); user.starts_with('-') || user != printable(user)) {
    return fail("{} = \"{}\" is not an address", attr::kMailUser, printable(user));
  }
  const bool may_be_bare = flag_of(ad, attr::kAttached) || text_of(ad, attr::kDialect) == "slurm";
  if (text_of(ad, attr::kCmd).empty() && given(ad, attr::kBatchScript) == nullptr && !may_be_bare) {
    return fail("the job has no command to run");
  }
  ALLOT_TRY(launch_of(jobs, {}, context.pool.settings()));
  return {};
}

bool filing_reads(const Context& context, const Ad& ad, std::initializer_list<std::string_view> names) {
  const MatchNames& match = context.pool.match_names();
  for (const std::string_view name : names) {
    if (match.all || match.names.contains(name)) return true;
  }
  std::vector<const classad::Expr*> read;
  for (const Ad* layer = &ad; layer != nullptr; layer = layer->parent().get()) {
    for (const auto& entry : layer->own()) {
      const auto is_it = [&](attr::Name name) { return iequals(name, entry.first); };
      if (entry.second.literal() != nullptr || std::any_of(kReadAlone.begin(), kReadAlone.end(), is_it)) continue;
      read.push_back(&entry.second);
    }
  }
  return reads_any(ad, std::move(read), names);
}

Decision admit_jobs(const Context& context, const Caller& owner, const Ad& ad, int64_t count) {
  const config::Rulebook& rules = *context.pool.rules();
  const Settings& settings = context.pool.settings();
  Filler filler(ad);
  filler.set(attr::kAllowedNodes, {});
  filler.set(attr::kAllowedFeatures, {});
  if (given(ad, attr::kRequestCpus) == nullptr) filler.set(attr::kRequestCpus, 1);
  if (const auto* limits = given(ad, attr::kConcurrencyLimits); limits != nullptr && limits->literal() != nullptr) {
    const auto list = normalise_limit_list(text_of(ad, attr::kConcurrencyLimits));
    if (!list) return {Refusal{list.error().message}};
    if (limits->literal()->as_string() != nullptr) filler.set_text(attr::kConcurrencyLimits, *list);
  }

  if (dialect_of(ad) == JobDialect::slurm && !settings.jobs.requeue && given(ad, attr::kRequeue) == nullptr)
    filler.set(attr::kRequeue, false);
  // A template's features are checked here alone, so the job's own must not change afterwards.
  filler.set(attr::kFeatures, ad.get(attr::kFeatures));

  const Result<config::Application> application = application_of(context, owner, filler.job(), count);
  if (!application) return {Refusal{application.error().message}};
  config::Admission admission = config::admit(rules, *application, context.now.wall);
  if (admission.refusal) return {std::move(admission.refusal)};
  fill_in_choices(admission, *application, filler);
  filler.set_terms(rules, admission.request);
  filler.set(attr::kReqTres,
             context.pool.show_tres(rules.least_charge(admission.request, admission.request.facts.partition)));
  Decision decision{
      {}, filler.take(), std::move(admission.request), admission.needs_pool_counts, std::move(admission.warnings)};
  if (settings.hooks.mail.empty() && !text_of(ad, attr::kMailEvents).empty()) {
    decision.warnings.emplace_back("no mail will be sent: the pool has no MailProg");
  }
  for (std::string& warning : priority_warnings(context, ad)) decision.warnings.push_back(std::move(warning));
  for (std::string& warning : rounding_warnings(ad)) decision.warnings.push_back(std::move(warning));
  check_against_pool(context, ad, decision);
  return decision;
}

}  // namespace allot::submit
