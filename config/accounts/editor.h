// What the edits of each kind of thing share: the store being changed, the caller's rights, and tables of fields.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/accounts/conditions.h"
#include "config/accounts/edit.h"
#include "config/accounts/tree.h"
#include "config/accounts/words.h"
#include "config/rules/limit_fields.h"

namespace allot::config {

// Works on a copy of the store, so an edit may fail half done.
struct Editor {
  const Policy& before;
  const Caller& caller;
  const InUse& in_use;
  WallTime now;
  AdminLevel level = AdminLevel::none;
  Accounts store;
  Dialect dialect = Dialect::crane;  // of the command at hand
  std::vector<std::string> touched;
  std::vector<std::string> existing;  // what the command at hand would add, had it not been there
  std::vector<std::string> warnings;
  std::set<UsageReset> resets;
  bool in_script = false;  // the command at hand is a line of a file

  void warn_once(std::string warning);
  const Settings& settings() const { return before.settings; }
  Status require_operator(std::string_view action) const;
  // Operators, and the coordinators of this account or of one above it.
  Status require_charge_of(std::string_view account) const;
  // The highest account at or above this one that the caller coordinates. Empty if there is none.
  std::string realm_of(std::string_view account) const;
  // Takes the value of RawUsage.
  Status reset_usage(UsageReset whose, std::string_view value);
  // The name as the configuration spells it.
  Result<std::string> partition_named(std::string_view name) const;
};

// One command, with its words read.
struct Order {
  EditVerb verb = EditVerb::add;
  std::vector<std::string> names;       // also from Name=
  std::vector<std::string> accounts;    // from `where`
  std::vector<std::string> partitions;  // from `where`; "" is a user's general association
  std::vector<Word> words;
  Conditions conditions;
  bool names_cluster = false;  // which is enough to mean everything in it
};

// A field of a T that is not a limit.
template <class T>
struct Attribute {
  std::string_view spellings;
  Status (*set)(Editor&, T&, const Word&) = nullptr;
  bool is_list = false;  // it takes += and -=
};

// Where the limits among a command's words go.
struct LimitTarget {
  std::vector<StoredLimit>* limits = nullptr;  // null if the thing has none
  Home home = Home::elsewhere;
  Home partition_home = Home::elsewhere;
  std::string partition;
  const bool* are_percentages = nullptr;  // a QoS's flag Relative, which the same command may set
};

// Sets or clears a limit. False if the word names none.
Result<bool> set_limit(Editor& editor, const LimitTarget& target, const Word& word);
// Adds the names of the limits to `fields`, and says which of them was probably meant.
Error unknown_field(const Editor& editor, const LimitTarget& target, std::string_view noun, const Word& word,
                    std::vector<std::string> fields);

// `other_fields` are those that the caller has dealt with, for the error that a mistyping gets.
template <class T>
Status apply_words(Editor& editor, std::string_view noun, std::span<const Attribute<T>> attributes, T& thing,
                   const LimitTarget& target, const std::vector<Word>& words,
                   const std::vector<std::string>& other_fields = {}) {
  for (const Word& word : words) {
    const Attribute<T>* found = nullptr;
    for (const Attribute<T>& attribute : attributes) {
      if (found == nullptr && is_spelling(attribute.spellings, word.field)) found = &attribute;
    }
    if (found != nullptr) {
      if (!found->is_list && word.operation != Operation::assign)
        return fail("{} is not a list, so it takes = and not += or -=", word.field);
      if (const Status set = found->set(editor, thing, word); !set) return located(word.field, set.error());
      continue;
    }
    ALLOT_ASSIGN(const bool was_limit, set_limit(editor, target, word));
    if (was_limit) continue;
    std::vector<std::string> fields = other_fields;
    for (const Attribute<T>& attribute : attributes) fields.push_back(first_spelling(attribute.spellings));
    return unknown_field(editor, target, noun, word, std::move(fields));
  }
  return {};
}

// Puts a parsed value in its place.
template <class Target, class Value>
Status store_value(Target& target, Result<Value> value) {
  if (!value) return value.error();
  target = *std::move(value);
  return {};
}

// Takes the words with these spellings out of `words`, and gives the last one's value. They must use =.
Result<std::optional<std::string>> take_value(std::vector<Word>& words, std::string_view spellings);
// Applies a word to a list of QoS, whose names must exist.
Status change_qos_list(const Editor& editor, std::vector<std::string>& list, const Word& word);
// "a, b, c and 7 more".
std::string some_of(const std::vector<std::string>& names);

// With a `partition`, the words are CraneSched's limits for it.
Status apply_association_words(Editor& editor, Association& association, const std::string& partition,
                               const std::vector<Word>& words);

Status edit_qos(Editor& editor, const Order& order);
Status edit_accounts(Editor& editor, const Order& order);
Status edit_cluster(Editor& editor, const Order& order);
Status edit_users(Editor& editor, const Order& order);
Status edit_coordinators(Editor& editor, const Order& order);
Status edit_pools(Editor& editor, const Order& order);
Status edit_templates(Editor& editor, const Order& order);
Status edit_parameters(Editor& editor, const Order& order);
Status edit_reservations(Editor& editor, const Order& order);

// Refuses the loss of anything that a job or the configuration uses.
Status check_nothing_needed_is_gone(const Editor& editor);
// One sentence for each partition limit of these associations that a QoS takes the place of.
std::vector<std::string> covered_limits(const Accounts& store, const std::vector<const Association*>& associations,
                                        QosCovers mode);

}  // namespace allot::config
