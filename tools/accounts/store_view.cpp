#include "tools/accounts/store_view.h"

#include <algorithm>
#include <set>

#include "config/accounts/qos_flags.h"
#include "config/accounts/words.h"
#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/units.h"

namespace allot::tools {
namespace {

struct FilterRow {
  std::string_view spellings;
  std::vector<std::string> StoreFilter::*list = nullptr;
  bool for_associations = true;  // otherwise for anything
};

constexpr FilterRow kFilterRows[] = {
    {"Name|Names", &StoreFilter::names, false},         {"Cluster|Clusters", &StoreFilter::clusters, false},
    {"Account|Accounts|Acct", &StoreFilter::accounts},  {"User|Users|Actor", &StoreFilter::users},
    {"Partition|Partitions", &StoreFilter::partitions},
};

bool filter_applies(const FilterRow& row, Subject subject) {
  if (subject == Subject::account || subject == Subject::user || subject == Subject::association) return true;
  if (subject == Subject::change && row.list == &StoreFilter::users) return true;
  if (subject == Subject::coordinator && (row.list == &StoreFilter::users || row.list == &StoreFilter::accounts))
    return true;
  return !row.for_associations;
}

// False if the word is not about changes.
Result<bool> take_change_condition(const config::Word& word, StoreFilter& filter) {
  if (config::is_spelling("Action|Actions", word.field)) {
    for (const std::string& action : split_list(word.value, ","))
      filter.actions.push_back(istarts_with(action, "remove") ? "delete" + action.substr(6) : action);
    return true;
  }
  const bool from = config::is_spelling("Start|StartTime", word.field);
  if (!from && !config::is_spelling("End|EndTime", word.field)) return false;
  ALLOT_ASSIGN((from ? filter.from : filter.until), parse_timestamp(word.value, read_clocks().wall, Bias::past));
  return true;
}

std::optional<config::Conditions::On> conditions_on(Subject subject) {
  if (subject == Subject::qos) return config::Conditions::On::qos;
  if (subject != Subject::account && subject != Subject::user && subject != Subject::association) return std::nullopt;
  return config::Conditions::On::association;
}

}  // namespace

Result<StoreFilter> read_store_filter(const Statement& statement) {
  StoreFilter filter{.names = statement.names,
                     .with_sub_accounts = statement.with_sub_accounts,
                     .only_defaults = statement.only_defaults};
  ALLOT_ASSIGN(std::vector<config::Word> words, config::parse_words(statement.where));
  const auto kind = conditions_on(statement.subject);
  for (config::Word& word : words) {
    if (statement.subject == Subject::event && config::is_spelling("Nodes|Node", word.field)) {
      ALLOT_ASSIGN(filter.names, expand_host_list(word.value));
      continue;
    }
    if (statement.subject == Subject::change || statement.subject == Subject::event) {
      ALLOT_ASSIGN(const bool taken, take_change_condition(word, filter));
      if (taken) continue;
    }
    if (statement.dialect == Dialect::slurm) config::spell_out(word);
    if (kind && filter.conditions.take(*kind, word)) continue;
    if (statement.subject == Subject::qos && config::is_spelling("Qos|QosLevel", word.field)) word.field = "Name";
    if (statement.subject == Subject::tres && config::is_spelling("Type", word.field)) word.field = "Name";
    std::vector<std::string> fields = kind ? config::Conditions::fields(*kind) : std::vector<std::string>{};
    std::vector<std::string>* list = nullptr;
    for (const FilterRow& row : kFilterRows) {
      if (!filter_applies(row, statement.subject)) continue;
      fields.push_back(config::first_spelling(row.spellings));
      if (config::is_spelling(row.spellings, word.field)) list = &(filter.*row.list);
    }
    if (list == nullptr)
      return fail("'{}' does not choose what to show; use {} or format", word.field, join(fields, ", "));
    for (std::string& name : split_list(word.value, ",")) list->push_back(std::move(name));
    // An empty value asks for those that have none, as in user="".
    if (word.value.empty()) list->emplace_back();
  }
  const Subject subject = statement.subject;
  if (subject == Subject::event && !filter.from && !statement.all_time) {
    ALLOT_ASSIGN(filter.from, parse_timestamp("today", read_clocks().wall - std::chrono::hours{24}, Bias::past));
  }
  const bool of_users = subject == Subject::user || subject == Subject::coordinator || subject == Subject::change;
  if (of_users || subject == Subject::account || subject == Subject::association) {
    auto& list = of_users ? filter.users : filter.accounts;
    list.insert(list.end(), filter.names.begin(), filter.names.end());
  }
  return filter;
}

bool lets_through(const std::vector<std::string>& wanted, std::string_view name) {
  return wanted.empty() || std::ranges::any_of(wanted, [&](const std::string& one) { return iequals(one, name); });
}

std::vector<const Association*> associations_matching(const Accounts& store, const StoreFilter& filter) {
  std::vector<const Association*> found = config::all_associations(store);
  std::erase_if(found, [&](const Association* at) {
    const auto holds_it = [&](const std::string& name) {
      const Account* above = config::find_named(store.accounts, name);
      return above != nullptr && config::is_within(store, at->account, above->name);
    };
    const bool in_account = lets_through(filter.accounts, at->account) ||
                            (filter.with_sub_accounts && std::ranges::any_of(filter.accounts, holds_it));
    if (filter.only_defaults && (at->user.empty() || store.users.at(at->user).default_account != at->account))
      return true;
    return !in_account || !lets_through(filter.users, at->user) || !lets_through(filter.partitions, at->partition) ||
           !filter.conditions.admit(store, *at);
  });
  return found;
}

ListedCell count_cell(std::string spellings, std::optional<int64_t> count, int width) {
  if (!count) return {std::move(spellings), "", nullptr, width};
  return {std::move(spellings), std::to_string(*count), static_cast<double>(*count), width};
}

ListedCell names_cell(std::string spellings, const std::vector<std::string>& names, int width) {
  return {std::move(spellings), join(names), names, width};
}

ListedCell switch_cell(std::string spellings, bool on) {
  return {std::move(spellings), on ? "true" : "false", on};
}

ListedCell time_cell(std::string spellings, std::optional<Seconds> time, int width) {
  if (!time) return {std::move(spellings), "", nullptr, width};
  return {std::move(spellings), format_duration(*time), static_cast<double>(time->count()), width};
}

ListedCell limit_cell(const config::LimitField& field, const Tres& maxima, Dialect dialect) {
  const bool crane = dialect == Dialect::crane;
  ListedCell cell{std::string(crane && !field.crane.empty() ? field.crane : field.slurm),
                  config::format_maxima(field, maxima, dialect), nullptr};
  if (config::takes_tres(field)) {
    cell.value = maxima;
  } else if (!maxima.empty()) {
    cell.value = maxima.begin()->second.real();
  } else if (crane) {
    cell.text = "unlimited";
  }
  return cell;
}

std::vector<std::string> qos_flag_names(const Qos& qos) {
  std::vector<std::string> names;
  for (const config::QosFlag& flag : config::kQosFlags) {
    if (qos.*flag.member) names.emplace_back(flag.name);
  }
  return names;
}

std::string admin_level_name(AdminLevel level) {
  return level == AdminLevel::administer ? "Admin" : level == AdminLevel::operate ? "Operator" : "None";
}

std::vector<std::string> limit_words(const std::vector<StoredLimit>& limits, config::Home home,
                                     std::string_view partition, Dialect dialect) {
  std::vector<std::string> words;
  for (const config::LimitField& field : config::limit_fields()) {
    if (field.home != home) continue;
    const std::string value = config::format_maxima(field, config::maxima_of(limits, field.name, partition), dialect);
    if (!value.empty()) words.push_back(fmt::format("{}={}", config::spelling(field, dialect), value));
  }
  return words;
}

std::vector<std::string> limited_partitions(const Association& association) {
  std::set<std::string> names;
  for (const StoredLimit& limit : association.limits) names.insert(limit.partition);
  names.erase("");
  return {names.begin(), names.end()};
}

config::Home partition_home(const Association& association) {
  return association.user.empty() ? config::Home::account_partition : config::Home::user_partition;
}

}  // namespace allot::tools
