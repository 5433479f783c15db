#include "tools/accounts/statement.h"

#include "config/accounts/words.h"
#include "schema/base/text.h"

namespace allot::tools {
namespace {

struct VerbRow {
  std::string_view spellings;
  std::optional<EditVerb> verb;
};

constexpr VerbRow kVerbRows[] = {
    {"add|create", EditVerb::add}, {"modify|update", EditVerb::modify}, {"delete|remove", EditVerb::remove},
    {"show|list", std::nullopt},   {"block", EditVerb::block},          {"unblock", EditVerb::unblock},
};

struct SubjectRow {
  std::string_view spellings;
  Subject subject = Subject::qos;
  std::string_view noun;
  std::optional<Entity> entity;
};

// In the order of Subject, with those that commands can change first.
constexpr size_t kEditableSubjects = 6;
constexpr SubjectRow kSubjectRows[] = {
    {"qos", Subject::qos, "QoS", Entity::qos},
    {"account|accounts|acct", Subject::account, "account", Entity::account},
    {"user|users", Subject::user, "user", Entity::user},
    {"coordinator|coordinators", Subject::coordinator, "coordinator", Entity::coordinator},
    {"pool|pools", Subject::pool, "resource pool", Entity::pool},
    {"template|templates", Subject::job_template, "template", Entity::job_template},
    {"association|associations", Subject::association, "association"},
    {"tres", Subject::tres, "TRES"},
    {"cluster|clusters", Subject::cluster, "cluster", Entity::cluster},
    {"changes|transactions|txn", Subject::change, "change"},
    {"reservation|reservations", Subject::reservation, "reservation"},
    {"problem|problems", Subject::problem, "problem"},
    {"configuration", Subject::configuration, "configuration"},
    {"runawayjobs|runaway|orphanjobs|lostjobs", Subject::runaway_job, "runaway job"},
    {"wckey|wckeys", Subject::wckey, "WCKey"},
    {"resource|resources", Subject::resource, "resource"},
    {"federation|federations", Subject::federation, "federation"},
    {"instance|instances", Subject::instance, "instance"},
    {"event|events", Subject::event, "event"},
    {"job|jobs", Subject::job, "job"},
    {"stats", Subject::stats, "statistics"},
};

// The first row that has the word as a spelling, else as the start of one.
template <class Row, size_t kCount>
Result<const Row*> row_for_word(const Row (&rows)[kCount], std::string_view word, std::string_view what,
                                size_t offered = kCount) {
  std::vector<std::string> names;
  for (const Row& row : rows) {
    if (config::is_spelling(row.spellings, word)) return &row;
    if (names.size() < offered) names.push_back(config::first_spelling(row.spellings));
  }
  for (const Row& row : rows) {
    for (const std::string_view spelling : split_exact(row.spellings, '|')) {
      if (word.size() >= 2 && istarts_with(spelling, word)) return &row;
    }
  }
  if (word.empty()) return fail("say {}: {}", what, join(names, ", "));
  const std::string hint = suggestion(word, names);
  return fail("'{}' does not say {}{}", word, what, hint.empty() ? ": use " + join(names, ", ") : hint);
}

struct ShowWord {
  std::string_view name;
  size_t shortest = 0;
  bool Statement::*option = nullptr;
};

constexpr ShowWord kShowWords[] = {
    {"WithAssociations", 5, &Statement::with_associations},
    {"WithCoordinators", 5, &Statement::with_coordinators},
    {"WithDeleted", 5, &Statement::with_nothing_more},
    {"WithFed", 5, &Statement::with_nothing_more},
    {"WithClusters", 6, &Statement::with_nothing_more},
    {"All_Clusters", 5, &Statement::with_nothing_more},
    {"All_Time", 5, &Statement::all_time},
    {"WithRawQOSLevel", 5, &Statement::with_raw_qos},
    {"WithSubAccounts", 5, &Statement::with_sub_accounts},
    {"WOLimits", 3, &Statement::without_limits},
    {"WOPLimits", 4, &Statement::without_inherited},
    {"WOPInfo", 4, &Statement::without_inherited},
    {"OnlyDefaults", 5, &Statement::only_defaults},
    {"Tree", 4, &Statement::as_tree},
};

bool take_show_word(Statement& statement, const std::string& word) {
  if (const auto given = config::parse_word(word);
      given && given->field.size() > 1 && istarts_with("format", given->field)) {
    for (std::string& column : split_list(given->value, ",\"'")) statement.format.push_back(std::move(column));
    return true;
  }
  if (statement.dialect != Dialect::slurm) return false;
  for (const ShowWord& known : kShowWords) {
    if (word.size() >= known.shortest && istarts_with(known.name, word)) return statement.*known.option = true;
  }
  return false;
}

}  // namespace

Result<Statement> parse_statement(const std::vector<std::string>& words, Dialect dialect) {
  ALLOT_ASSIGN(const VerbRow* verb, row_for_word(kVerbRows, words.empty() ? "" : words[0], "what to do"));
  ALLOT_ASSIGN(const SubjectRow* subject, row_for_word(kSubjectRows, words.size() < 2 ? "" : words[1],
                                                       "what to " + config::first_spelling(verb->spellings),
                                                       verb->verb ? kEditableSubjects : std::size(kSubjectRows)));
  Statement statement{verb->verb, subject->subject, dialect};
  const bool adds = statement.verb == EditVerb::add;
  bool after_set = false;
  for (size_t i = 2; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (iequals(word, "where") || iequals(word, "set")) {
      after_set = iequals(word, "set");
      if (after_set && !statement.verb) return fail("show changes nothing, so it takes no `set`");
    } else if (!statement.verb && take_show_word(statement, word)) {
      continue;
    } else if (word.find('=') != std::string::npos) {
      (adds || after_set ? statement.set : statement.where).push_back(word);
    } else if (after_set || (!statement.set.empty() && adds && !statement.names.empty())) {
      return fail("'{}' is not of the form Field=value; put a value with spaces in quotes", word);
    } else {
      for (std::string& name : split_list(word, ",")) statement.names.push_back(std::move(name));
    }
  }
  return statement;
}

Result<AccountEdit> edit_of(const Statement& statement) {
  if (!statement.verb) return fail("show changes nothing");
  for (const SubjectRow& row : kSubjectRows) {
    if (row.subject == statement.subject && row.entity)
      return AccountEdit{*statement.verb, *row.entity,     statement.dialect,
                         statement.names, statement.where, statement.set};
  }
  switch (statement.subject) {
    case Subject::association:
      return fail("an association changes with its user or account; name one of those");
    case Subject::tres:
      return fail("the tracked resources are set by AccountingStorageTRES in the configuration");
    case Subject::change:
      return fail("the log of changes cannot be changed");
    case Subject::reservation:
      return fail("reservations are changed with scontrol");
    case Subject::resource:
      return fail("licences are set in the configuration, with Licenses= or LicenseServer=");
    case Subject::job:
      return fail("the record of a job that has ended cannot be changed");
    default:
      return fail("Allot keeps no {} to change", subject_noun(statement.subject));
  }
}

AccountEdit parameters_edit(const std::vector<std::string>& settings) {
  return {.verb = EditVerb::modify, .entity = Entity::parameters, .set = settings};
}

Result<AccountEdit> cmdlet_edit(const std::vector<std::string>& words, std::vector<std::string>& warnings) {
  if (words.empty()) return fail("say what to set, as in -EnablePools true");
  std::vector<std::string> settings;
  for (size_t i = 0; i < words.size(); ++i) {
    if (!words[i].starts_with('-')) return fail("'{}' is not a parameter; write -NAME VALUE", printable(words[i]));
    const size_t colon = words[i].find(':');
    const std::string name = words[i].substr(0, colon).substr(1);
    std::string value = colon == std::string::npos ? "" : words[i].substr(colon + 1);
    if (value.empty() && i + 1 < words.size() && !words[i + 1].starts_with('-')) value = words[++i];
    // To a Unix shell, PowerShell's $true and $false are variables that are not set.
    if (value.empty() && iequals(name, "EnablePools")) {
      value = "true";
      warnings.push_back(fmt::format(
          "-{0} came with no value, so pools are on. A shell drops both $true and $false: to turn them off, write "
          "-{0} false",
          name));
    }
    if (value.empty()) return fail("-{} needs a value", printable(name));
    settings.push_back(name + "=" + value.substr(value.starts_with('$') ? 1 : 0));
  }
  return parameters_edit(settings);
}

std::string_view subject_noun(Subject subject) {
  return kSubjectRows[static_cast<size_t>(subject)].noun;
}

}  // namespace allot::tools
