#include "negotiator/forecast/limit_raises.h"

#include <algorithm>

#include "config/accounts/tree.h"
#include "config/rules/limit_fields.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"

namespace allot::negotiator::forecast {
namespace {

using config::Home;

template <class Records>
auto& record_named(Records& records, const std::string& name) {
  return *std::ranges::find(records, name, &Records::value_type::name);
}

std::optional<LimitRaise> partition_raise(const JobFacts& facts, const Blocker& blocker) {
  const std::string name = facts.partition;
  const std::string update = fmt::format("scontrol update PartitionName={} ", name);
  if (blocker.limit == "State") {
    return LimitRaise{
        blocker,
        [name](Policy& policy, Amount) { record_named(policy.settings.partitions, name).state = PartitionState::up; },
        [update](Amount) { return update + "State=UP"; }};
  }
  if (blocker.limit != "MaxTime") return std::nullopt;
  return LimitRaise{blocker,
                    [=](Policy& policy, Amount most) {
                      record_named(policy.settings.partitions, name).max_time = Seconds{most.ceil()};
                    },
                    [=](Amount most) { return update + "MaxTime=" + format_duration(Seconds{most.ceil()}); },
                    Seconds{std::chrono::minutes{1}}.count()};
}

std::optional<LimitRaise> configured_raise(const Settings& settings, const Blocker& blocker) {
  if (blocker.key.empty() && blocker.resource == std::string(kTokenPrefix) + blocker.limit) {
    return LimitRaise{blocker, [name = blocker.limit](Policy& policy, Amount most) {
                        policy.settings.tokens.limits[name].maximum = most;
                      }};
  }
  if (std::ranges::count(settings.limits, blocker.limit, &NamedLimit::name) > 0) {
    return LimitRaise{blocker, [name = blocker.limit, resource = blocker.resource](Policy& policy, Amount most) {
                        NamedLimit& limit = record_named(policy.settings.limits, name);
                        limit.maximum[resource] = most;
                        limit.percent.erase(resource);
                      }};
  }
  for (const GroupQuota& group : settings.group_quotas) {
    if (blocker.limit != "GROUP_QUOTA" || blocker.key != "group " + group.name || group.fraction) continue;
    return LimitRaise{blocker, [name = group.name](Policy& policy, Amount most) {
                        record_named(policy.settings.group_quotas, name).quota = most;
                      }};
  }
  return std::nullopt;
}

// A QoS or an association, with the words that choose it in each dialect.
struct LimitHome {
  std::function<std::vector<StoredLimit>&(Policy&)> in;
  const std::vector<StoredLimit>* limits = nullptr;
  Home home = Home::qos;
  Home partition_home = Home::elsewhere;
  std::string chosen;  // "user where Name=alice Account=lab"
  std::string key;     // that of its own totals
};

LimitHome home_of(const Association& level) {
  const bool is_user = !level.user.empty();
  const auto in = [account = level.account, user = level.user,
                   partition = level.partition](Policy& policy) -> std::vector<StoredLimit>& {
    if (user.empty()) return policy.accounts.accounts.at(account).association.limits;
    return std::ranges::find_if(
               policy.accounts.users.at(user).associations,
               [&](const Association& own) { return own.account == account && own.partition == partition; })
        ->limits;
  };
  return {in,
          &level.limits,
          Home::association,
          is_user ? Home::user_partition : Home::account_partition,
          is_user ? fmt::format("user where Name={} Account={}{}", level.user, level.account,
                                level.partition.empty() ? "" : " Partition=" + level.partition)
                  : "account where Name=" + level.account,
          config::describe_association(level)};
}

std::vector<LimitHome> homes_of(const config::Rulebook& rules, const JobFacts& facts, const Blocker& blocker) {
  std::vector<LimitHome> homes;
  for (const auto& [name, qos] : rules.policy().accounts.qos) {
    if (!blocker.key.ends_with("QoS " + name)) continue;
    const auto in = [own = name](Policy& policy) -> std::vector<StoredLimit>& {
      return policy.accounts.qos.at(own).limits;
    };
    return {{in, &qos.limits, Home::qos, Home::elsewhere, "qos where Name=" + name, blocker.key}};
  }
  for (const Association* level : rules.lineage(facts)) homes.push_back(home_of(*level));
  return homes;
}

// CraneSched's commands replace a whole list of resources, so each command gives them all.
std::string raise_command(const LimitHome& home, const config::LimitField& field, const StoredLimit& stored,
                          Tres maxima, Amount most) {
  maxima[stored.resource] = most;
  return fmt::format("{} modify {}{} set {}={}", stored.dialect == Dialect::slurm ? "sacctmgr -i" : "allot",
                     home.chosen, stored.partition.empty() ? "" : " Partition=" + stored.partition,
                     config::spelling(field, stored.dialect), config::format_maxima(field, maxima, stored.dialect));
}

std::optional<LimitRaise> stored_raise(const config::Rulebook& rules, const JobFacts& facts, const Blocker& blocker) {
  for (const LimitHome& home : homes_of(rules, facts, blocker)) {
    for (size_t i = 0; i < home.limits->size(); ++i) {
      const StoredLimit& stored = (*home.limits)[i];
      const config::LimitField* field =
          config::find_limit_field(stored.partition.empty() ? home.home : home.partition_home, stored.name);
      if (field == nullptr || field->kind == config::RuleKind::minimum || stored.resource != blocker.resource ||
          stored.maximum != blocker.maximum || config::spelling(*field, stored.dialect) != blocker.limit)
        continue;
      if (stored.partition.empty() ? field->per == config::Per::home && blocker.key != home.key
                                   : blocker.key != fmt::format("{} in partition {}", home.key, stored.partition))
        continue;
      const Tres maxima = config::maxima_of(*home.limits, stored.name, stored.partition);
      return LimitRaise{blocker, [home, i](Policy& policy, Amount most) { home.in(policy)[i].maximum = most; },
                        [=](Amount most) { return raise_command(home, *field, stored, maxima, most); }};
    }
  }
  return std::nullopt;
}

}  // namespace

std::string LimitRaise::words(Amount maximum) const {
  if (!blocker.maximum) return "open " + blocker.key;
  const bool in_own_units =
      blocker.resource.starts_with(kTokenPrefix) ||
      (blocker.kind == BlockKind::rule && !blocker.detail.empty() && blocker.resource != "seconds");
  return fmt::format("raise limit {}{} to {}{}", blocker.limit, blocker.key.empty() ? "" : " for " + blocker.key,
                     in_own_units ? to_string(maximum) : describe_amount(blocker.resource, maximum),
                     command || blocker.origin.empty() ? "" : fmt::format(" ({})", blocker.origin));
}

std::optional<LimitRaise> raise_for(const config::Rulebook& rules, const JobFacts& facts, const Blocker& blocker) {
  if (blocker.kind == BlockKind::partition)
    return blocker.key == "partition " + facts.partition ? partition_raise(facts, blocker) : std::nullopt;
  if (!blocker.maximum || blocker.kind == BlockKind::reserved || blocker.kind == BlockKind::queue) return std::nullopt;
  if (auto configured = configured_raise(rules.policy().settings, blocker)) return configured;
  return stored_raise(rules, facts, blocker);
}

}  // namespace allot::negotiator::forecast
