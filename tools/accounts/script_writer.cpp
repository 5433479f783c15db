#include <algorithm>

#include "config/accounts/qos_flags.h"
#include "config/accounts/words.h"
#include "config/settings.h"
#include "schema/base/host_list.h"
#include "schema/base/units.h"
#include "tools/accounts/script.h"
#include "tools/accounts/store_view.h"

namespace allot::tools {
namespace {

using ScriptWords = std::vector<std::string>;

void put_word(ScriptWords& words, std::string_view field, const std::string& value) {
  if (!value.empty()) words.push_back(fmt::format("{}={}", field, value));
}

ScriptWords joined_words(ScriptWords first, const ScriptWords& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class ScriptWriter {
 public:
  explicit ScriptWriter(const Policy& policy) : settings_(policy.settings), store_(policy.accounts) {}

  std::string write() {
    text_ = fmt::format("{}\n# `allot import FILE` makes the accounts store say exactly this.\n\n", kWholeStoreLine);
    for (const auto& [name, qos] : store_.qos) write_qos(qos);
    for (const auto& [name, qos] : store_.qos) {
      if (!qos.preempts.empty()) modify(Entity::qos, Dialect::slurm, name, {"Preempt=" + join(qos.preempts)});
    }
    for (const Association* association : config::all_associations(store_)) {
      if (association->user.empty()) write_account(store_.accounts.at(association->account));
    }
    for (const auto& [name, user] : store_.users) write_user(user);
    for (const auto& [name, account] : store_.accounts) {
      if (!account.coordinators.empty()) add(Entity::coordinator, join(account.coordinators), {"Account=" + name});
    }
    write_pools();
    return std::move(text_);
  }

 private:
  void line(const AccountEdit& edit) {
    std::string command = config::command_text(edit);
    if (command.starts_with("sacctmgr")) command.insert(command.find(' '), " -i");
    text_ += command + '\n';
  }

  void add(Entity entity, const std::string& name, const ScriptWords& words, Dialect dialect = Dialect::crane) {
    line({EditVerb::add, entity, dialect, {name}, {}, words});
  }

  void modify(Entity entity, Dialect dialect, const std::string& name, const ScriptWords& words,
              const ScriptWords& where = {}) {
    if (!words.empty()) line({EditVerb::modify, entity, dialect, {name}, where, words});
  }

  // A limit goes out in the dialect that set it, which decides what a breach does.
  static ScriptWords qos_limit_words(const Qos& qos, Dialect dialect) {
    std::vector<StoredLimit> own = qos.limits;
    std::erase_if(own, [&](const StoredLimit& limit) { return limit.dialect != dialect; });
    return limit_words(own, config::Home::qos, "", dialect);
  }

  void write_qos(const Qos& qos) {
    ScriptWords crane;
    put_word(crane, "Description", qos.description);
    if (qos.priority != 0) put_word(crane, "Priority", std::to_string(qos.priority));
    if (qos.deny_when_full) put_word(crane, "Flags", "DenyOnLimit");
    ScriptWords slurm = qos_limit_words(qos, Dialect::slurm);
    std::vector<std::string> flags = qos_flag_names(qos);
    if (qos.deny_when_full) std::erase(flags, "DenyOnLimit");
    put_word(slurm, "Flags+", join(flags));
    if (qos.preempt_mode != QosPreemptMode::cluster || qos.preempts_within)
      put_word(slurm, "PreemptMode", config::preempt_mode_text(qos));
    if (qos.preempt_exempt_time) put_word(slurm, "PreemptExemptTime", format_duration(*qos.preempt_exempt_time));
    if (qos.grace_time) put_word(slurm, "GraceTime", std::to_string(qos.grace_time->count()));
    if (qos.usage_factor) put_word(slurm, "UsageFactor", fmt::format("{}", *qos.usage_factor));

    // Slurm's MaxTRESPerUser=cpu clears MaxCpusPerUser, so where both stand the second must be set last.
    ScriptWords last;
    for (std::string& word : qos_limit_words(qos, Dialect::crane)) {
      const bool at_risk =
          word.starts_with("MaxCpusPerUser=") &&
          std::ranges::any_of(slurm, [](const std::string& other) { return other.starts_with("MaxTRESPerUser=cpu"); });
      (at_risk ? last : crane).push_back(std::move(word));
    }
    if (qos.placeholder) {
      modify(Entity::qos, Dialect::crane, qos.name, crane);
    } else {
      add(Entity::qos, qos.name, crane);
    }
    modify(Entity::qos, Dialect::slurm, qos.name, slurm);
    modify(Entity::qos, Dialect::crane, qos.name, last);
  }

  // Those that can take effect: moving an account, or changing the configuration, may leave others in a list.
  std::vector<std::string> live_partitions(const config::Lineage& lineage) const {
    std::vector<std::string> names;
    for (const PartitionSpec& partition : settings_.partitions) names.push_back(partition.name);
    names = config::allowed_partitions(lineage).value_or(names);
    std::erase_if(names, [&](const std::string& name) { return config::find_partition(settings_, name) == nullptr; });
    return names;
  }

  ScriptWords allowance_words(const Association& association) const {
    const config::Lineage lineage = config::lineage_of(store_, association);
    const std::vector<std::string> partitions = live_partitions(lineage);
    ScriptWords words;
    if (association.qos) put_word(words, "QosList", join(association.qos->names));
    if (contains(config::allowed_qos(lineage), association.default_qos))
      put_word(words, "DefaultQos", association.default_qos);
    if (association.partitions) put_word(words, "AllowedPartition", join(partitions));
    if (association.partitions && partitions.empty())
      put_word(words, "AllowedPartition-", join(live_partitions({lineage.begin() + 1, lineage.end()})));
    if (contains(partitions, association.default_partition))
      put_word(words, "DefaultPartition", association.default_partition);
    if (association.shares) put_word(words, "Fairshare", std::to_string(*association.shares));
    if (association.shares_of_parent) put_word(words, "Fairshare", "parent");
    if (association.priority) put_word(words, "Priority", std::to_string(*association.priority));
    put_word(words, "Comment", association.comment);
    if (association.blocked) put_word(words, "Blocked", "yes");
    return words;
  }

  void write_partition_limits(const Association& association) {
    const bool of_user = !association.user.empty();
    for (const std::string& partition : limited_partitions(association)) {
      if (!contains(live_partitions(config::lineage_of(store_, association)), partition)) continue;
      ScriptWords where;
      if (of_user) put_word(where, "Account", association.account);
      put_word(where, "Partition", partition);
      modify(of_user ? Entity::user : Entity::account, Dialect::crane, of_user ? association.user : association.account,
             limit_words(association.limits, partition_home(association), partition, Dialect::crane), where);
    }
  }

  void write_account(const Account& account) {
    ScriptWords words;
    if (account.parent != config::kRootAccount) put_word(words, "Parent", account.parent);
    put_word(words, "Description", account.description);
    put_word(words, "Organization", account.organization);
    words = joined_words(words, allowance_words(account.association));
    if (account.parent.empty()) {
      modify(Entity::account, Dialect::crane, account.name, words);
    } else {
      add(Entity::account, account.name, words);
    }
    modify(Entity::account, Dialect::slurm, account.name,
           limit_words(account.association.limits, config::Home::association, "", Dialect::slurm));
    write_partition_limits(account.association);
  }

  void write_user(const User& user) {
    for (const Association& association : user.associations) {
      if (!association.partition.empty() && config::find_partition(settings_, association.partition) == nullptr)
        continue;
      ScriptWords slurm = limit_words(association.limits, config::Home::association, "", Dialect::slurm);
      put_word(slurm, "Partition", association.partition);
      ScriptWords words =
          joined_words(joined_words({"Account=" + association.account}, slurm), allowance_words(association));
      if (&association == &user.associations.front() && user.level != AdminLevel::none)
        put_word(words, "AdminLevel", admin_level_name(user.level));
      if (association.account == user.default_account && user.associations.front().account != user.default_account)
        put_word(words, "DefaultAccount", user.default_account);
      add(Entity::user, user.name, words, slurm.empty() ? Dialect::crane : Dialect::slurm);
    }
    for (const Association& association : user.associations) write_partition_limits(association);
  }

  void write_pools() {
    std::map<std::string, int64_t> weights;
    for (const auto& [id, pool] : store_.pools) weights[config::pool_name(store_, id)] = pool.weight;
    for (const auto& [name, figure] : weights) {
      const ScriptWords weight{fmt::format("Weight={}", figure)};
      if (name != config::kDefaultPool) add(Entity::pool, name, weight);
      if (name == config::kDefaultPool && figure != 0) modify(Entity::pool, Dialect::crane, name, weight);
    }
    for (const auto& [name, written] : store_.templates) {
      ScriptWords words;
      put_word(words, "Description", written.description);
      put_word(words, "Pool", config::pool_name(store_, written.pool));
      put_word(words, "MinPriority", config::priority_level_name(written.lowest_priority));
      put_word(words, "MaxPriority", config::priority_level_name(written.highest_priority));
      put_word(words, "DefaultPriority", config::priority_level_name(written.default_priority));
      put_word(words, "Users", join(written.users));
      put_word(words, "Groups", join(written.groups));
      put_word(words, "Nodes", compress_host_list(written.nodes));
      put_word(words, "Features", written.features);
      add(Entity::job_template, name, words);
    }
    ScriptWords parameters;
    if (store_.parameters.pools_enabled) put_word(parameters, "EnablePools", "true");
    if (store_.parameters.balanced) put_word(parameters, "SchedulingMode", "Balanced");
    if (store_.parameters.immediate_preemption) put_word(parameters, "PreemptionType", "Immediate");
    if (!parameters.empty()) line(parameters_edit(parameters));
  }

  const Settings& settings_;
  const Accounts& store_;
  std::string text_;
};

}  // namespace

std::string export_script(const Policy& policy) {
  return ScriptWriter(policy).write();
}

}  // namespace allot::tools
