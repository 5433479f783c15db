#include "config/rules/job_rules.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "config/accounts/tree.h"
#include "config/calendar.h"
#include "config/rules/resource_kinds.h"
#include "config/settings.h"
#include "schema/resources/amount.h"

namespace allot::config {
namespace {

class RuleWalk {
 public:
  RuleWalk(const Rulebook& book, const Caps& caps, const JobFacts& facts, const Tres& charged, Purpose purpose)
      : book_(book),
        caps_(caps),
        facts_(facts),
        charged_(charged),
        purpose_(purpose),
        lineage_(book.lineage(facts)),
        job_qos_(book.qos(facts.qos)) {
    rules_.reserve(2 * lineage_.size() + 4);
  }

  void add_stored_caps() {
    const PartitionSpec* partition = book_.partition(facts_.partition);
    const Qos* partition_qos = partition == nullptr ? nullptr : book_.qos(partition->qos);
    std::array order{partition_qos == job_qos_ ? nullptr : partition_qos, job_qos_};
    if (job_qos_ != nullptr && job_qos_->over_partition_qos) std::swap(order[0], order[1]);
    for (const Qos* qos : order) denies_ = denies_ || (qos != nullptr && qos->deny_on_limit);
    if (purpose_ == Purpose::gating) add_bars();
    for (const Qos* qos : order) {
      if (qos != nullptr) add_qos(*qos);
    }
    for (const Association* level : lineage_) add_association(*level);
  }

  void add_named_cap(const NamedCap& cap, WallTime now) {
    const NamedLimit& record = *cap.record;
    const auto selects = [](const std::vector<std::string>& names, const std::string& name) {
      return names.empty() || names_one(names, name);
    };
    const bool only_counted = names_one(record.also_counts, facts_.qos) && !names_one(record.qos, facts_.qos);
    const bool for_nobody = purpose_ == Purpose::listing && facts_.user.empty();
    if (!selects(record.partitions, facts_.partition) || !(only_counted || selects(record.qos, facts_.qos))) return;
    if (for_nobody ? record.per == LimitScope::user : !record.users.empty() && !contains(record.users, facts_.user))
      return;
    const auto listed = std::find_if(lineage_.begin(), lineage_.end(), [&](const Association* level) {
      return selects(record.accounts, level->account);
    });
    if (listed == lineage_.end()) return;

    std::string key;
    if (record.per == LimitScope::user) key = "user " + facts_.user;
    if (record.per == LimitScope::account) key = "account " + (*listed)->account;
    const bool gates = !only_counted && in_force(record, now);
    for (const auto& [resource, maximum] : cap.maximum) {
      const Amount wanted = resource == "jobs" ? Amount::whole(1) : amount_of(charged_, resource);
      if (wanted == Amount{} && purpose_ != Purpose::listing) continue;
      rules_.push_back({.counter = fmt::format("LimitName={}|{}|{}", record.name, key, resource),
                        .wanted = purpose_ == Purpose::listing ? Amount{} : wanted,
                        .maximum = gates ? std::optional(maximum) : std::nullopt,
                        .resource = resource,
                        .field = record.from || record.until || record.during ? &kCalendarField : &kNamedField,
                        .limit = record.name,
                        .key = key,
                        .origin = record.origin});
    }
  }

  // The maxima that the configuration sets with one key.
  void add_keyed_caps() {
    const AccountingSettings& accounting = book_.policy().settings.accounting;
    const bool lists = purpose_ == Purpose::listing;
    if (accounting.jobs_per_owner && !facts_.user.empty()) {
      add_keyed_cap(kJobsPerOwnerField, *accounting.jobs_per_owner, "user " + facts_.user, "jobs",
                    Amount::whole(lists ? 0 : 1));
    }
    if (const Amount space = amount_of(charged_, accounting.burst_buffer);
        accounting.burst_buffer_size && (lists || space > Amount{}))
      add_keyed_cap(kBurstBufferField, *accounting.burst_buffer_size, "", accounting.burst_buffer, space);
  }

  std::vector<Rule> take() { return std::move(rules_); }

 private:
  static bool names_one(const std::vector<std::string>& names, std::string_view name) {
    return std::any_of(names.begin(), names.end(), [&](const std::string& listed) { return iequals(listed, name); });
  }

  void add_keyed_cap(const LimitField& field, const TokenLimit& cap, const std::string& key,
                     const std::string& resource, Amount wanted) {
    const bool queued = field.measure == Measure::submitted;
    rules_.push_back({.stage = queued ? Stage::queued : Stage::running,
                      .breach = queued ? Breach::refuse_if_full : Breach::refuse_if_alone,
                      .counter = fmt::format("{}|{}|{}", field.name, key, resource),
                      .wanted = wanted,
                      .maximum = cap.maximum,
                      .resource = resource,
                      .field = &field,
                      .limit = std::string(field.name),
                      .key = key,
                      .origin = cap.origin});
  }

  void add_bars() {
    // A job that was queued before its user had an account has no association of the user's.
    const auto& users = book_.policy().accounts.users;
    if (const auto user = lineage_.empty() || lineage_.front()->user.empty() ? users.find(facts_.user) : users.end();
        user != users.end() && !user->second.associations.empty() &&
        std::ranges::all_of(user->second.associations, &Association::blocked))
      add_bar(kBlockedField, user->second.associations.front());
    bool qos_settled = job_qos_ == nullptr;
    for (const Association* level : lineage_) {
      if (level->blocked) add_bar(kBlockedField, *level);
      if (level->qos && !std::exchange(qos_settled, true) && !contains(level->qos->names, facts_.qos))
        add_bar(kQosListField, *level);
      if (level->partitions && !facts_.partition.empty() && !contains(level->partitions->names, facts_.partition))
        add_bar(kPartitionListField, *level);
    }
  }

  void add_bar(const LimitField& field, const Association& level) {
    rules_.push_back({.kind = RuleKind::bound,
                      .breach = Breach::refuse_if_alone,
                      .wanted = Amount::whole(1),
                      .maximum = Amount{},
                      .resource = "jobs",
                      .field = &field,
                      .limit = std::string(field.name),
                      .key = describe_association(level)});
  }

  void add_qos(const Qos& qos) {
    for (const Cap& cap : caps_.of(qos)) {
      if (!concerns_job(cap)) continue;
      const bool crane = cap.stored->dialect == Dialect::crane;
      const bool gates = crane || !is_among(cap, set_by_qos_);
      set_by_qos_.push_back(cap.stored);
      Breach breach = crane || denies_ ? Breach::refuse_if_alone : Breach::wait;
      if (qos.deny_when_full && cap.field->kind == RuleKind::gauge) breach = Breach::refuse_if_full;

      if (cap.field->per == Per::user) {
        add(cap, fmt::format("user {} in QoS {}", facts_.user, qos.name), gates, breach);
      } else if (cap.field->per != Per::account) {
        add(cap, "QoS " + qos.name, gates, breach);
        if (cap.field->kind == RuleKind::budget) rules_.back().qos = qos.name;
      } else {
        add(cap, fmt::format("account {} in QoS {}", facts_.account, qos.name), gates, breach);
        for (const Association* level : lineage_) {
          if (crane && level->account != facts_.account && level->account != kRootAccount)
            add(cap, fmt::format("account {} in QoS {}", level->account, qos.name), gates, breach);
        }
      }
    }
  }

  void add_association(const Association& level) {
    // A user's partition limits are kept on their general association, and hold under one for the partition too.
    if (!level.partition.empty()) {
      const User& user = book_.policy().accounts.users.find(level.user)->second;
      if (const Association* general = find_association(user, level.account, "")) add_partition_caps(*general);
    }
    add_partition_caps(level);
    for (const Cap& cap : caps_.of(level)) {
      if (cap.field->home != Home::association || !concerns_job(cap)) continue;
      const bool is_total = cap.field->per == Per::home;
      if (!is_total && is_among(cap, set_by_association_)) continue;
      set_by_association_.push_back(cap.stored);
      add(cap, is_total ? cap.key : own_key(), !is_among(cap, set_by_qos_),
          denies_ ? Breach::refuse_if_alone : Breach::wait);
    }
  }

  void add_partition_caps(const Association& level) {
    const QosCovers mode = book_.policy().settings.accounting.qos_covers;
    for (const Cap& cap : caps_.of(level)) {
      if (cap.field->home == Home::association || cap.stored->partition != facts_.partition || !concerns_job(cap))
        continue;
      add(cap, fmt::format("{} in partition {}", describe_association(level), facts_.partition),
          job_qos_ == nullptr || !covers(*job_qos_, *cap.field, mode),
          cap.field->kind == RuleKind::bound ? Breach::refuse_if_alone : Breach::wait);
    }
  }

  std::string own_key() const {
    if (!lineage_.front()->user.empty()) return describe_association(*lineage_.front());
    return describe_association({.account = facts_.account, .user = facts_.user});
  }

  static bool is_among(const Cap& cap, const std::vector<const StoredLimit*>& earlier) {
    return std::any_of(earlier.begin(), earlier.end(), [&](const StoredLimit* other) {
      return other->name == cap.stored->name && other->resource == cap.stored->resource;
    });
  }

  // A job that wants none of a resource is neither counted nor stopped by a cap on it, even one that is overrun.
  bool concerns_job(const Cap& cap) const {
    const LimitField& field = *cap.field;
    if ((field.measure == Measure::accruing) != (purpose_ == Purpose::accruing)) return false;
    if (purpose_ == Purpose::listing) return field.per != Per::user || !facts_.user.empty();
    const bool on_resource = takes_tres(field) || field.measure == Measure::cpus;
    if (!on_resource) return true;
    if (const Counting counting = counting_of(cap.stored->resource); counting != Counting::held)
      return counting == Counting::spent && field.kind == RuleKind::budget;
    return field.kind == RuleKind::minimum || amount_of(charged_, cap.stored->resource) > Amount{};
  }

  std::optional<Amount> wanted_under(const Cap& cap) const {
    if (purpose_ == Purpose::listing) return Amount{};
    const LimitField& field = *cap.field;
    // Nobody knows what the job will spend, so it starts unless the budget is overspent, or has nothing in it.
    if (counting_of(cap.stored->resource) == Counting::spent) return Amount{cap.stored->maximum == Amount{} ? 1 : 0};
    const Amount amount = amount_of(charged_, cap.stored->resource);
    if (field.measure == Measure::tres || field.measure == Measure::cpus) {
      const int64_t nodes = field.per == Per::node ? std::max<int64_t>(1, amount_of(charged_, "node").floor()) : 1;
      return Amount{(amount.ticks + nodes - 1) / nodes};
    }
    if (field.measure != Measure::seconds && field.measure != Measure::tres_minutes) return Amount::whole(1);
    if (!facts_.time_limit) return std::nullopt;
    const double factor = scales_with_usage_factor(field) ? usage_factor_of(job_qos_) : 1;
    const double seconds = static_cast<double>(facts_.time_limit->count()) * factor;
    return saturated_amount(field.measure == Measure::seconds ? seconds : amount.real() * seconds / 60);
  }

  void add(const Cap& cap, std::string key, bool gates, Breach breach) {
    const LimitField& field = *cap.field;
    const bool alone = field.kind == RuleKind::bound || field.kind == RuleKind::minimum;
    if (alone && !gates) return;
    if (field.measure == Measure::submitted) breach = Breach::refuse_if_full;
    if (field.measure == Measure::accruing) breach = Breach::wait;
    std::string counter = alone ? "" : cap.counter.empty() ? counter_name(cap, key) : cap.counter;
    rules_.push_back({.kind = field.kind,
                      .stage = field.measure == Measure::submitted ? Stage::queued : Stage::running,
                      .breach = breach,
                      .counter = std::move(counter),
                      .wanted = wanted_under(cap),
                      .maximum = gates ? std::optional(cap.stored->maximum) : std::nullopt,
                      .resource = cap.stored->resource,
                      .field = &field,
                      .limit = std::string(spelling(field, cap.stored->dialect)),
                      .key = std::move(key),
                      .origin = cap.origin});
  }

  const Rulebook& book_;
  const Caps& caps_;
  const JobFacts& facts_;
  const Tres& charged_;
  const Purpose purpose_;
  const Lineage lineage_;
  const Qos* const job_qos_;
  bool denies_ = false;
  std::vector<const StoredLimit*> set_by_qos_;
  std::vector<const StoredLimit*> set_by_association_;
  std::vector<Rule> rules_;
};

}  // namespace

std::vector<Rule> collect_rules(const Rulebook& book, const Caps& caps, const JobFacts& facts, const Tres& charged,
                                WallTime now, Purpose purpose) {
  RuleWalk walk(book, caps, facts, charged, purpose);
  walk.add_stored_caps();
  if (purpose != Purpose::accruing) {
    for (const NamedCap& cap : caps.named()) walk.add_named_cap(cap, now);
    walk.add_keyed_caps();
  }
  return walk.take();
}

Rule token_rule(const Settings& settings, const std::string& resource, Amount wanted) {
  Rule rule{.counter = resource,
            .wanted = wanted,
            .resource = resource,
            .field = &kTokenField,
            .limit = resource.substr(kTokenPrefix.size()),
            .token = true};
  if (const TokenLimit* limit = token_limit(settings, rule.limit)) {
    rule.maximum = limit->maximum;
    rule.origin = limit->origin;
  }
  return rule;
}

double usage_factor_of(const Qos* qos) {
  return qos == nullptr ? 1 : qos->usage_factor.value_or(1);
}

Amount saturated_amount(double number) {
  return Amount{std::llround(std::min(number, 2 * kLargestAmount.real()) * Amount::kScale)};
}

}  // namespace allot::config
