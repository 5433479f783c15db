#include "config/accounts/words.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "config/rules/limit_fields.h"
#include "schema/base/text.h"

namespace allot::config {
namespace {

constexpr size_t kLongestStoredName = 128;
constexpr size_t kLongestDescription = 1000;

bool has_only(std::string_view text, std::string_view marks) {
  return std::all_of(text.begin(), text.end(), [&](unsigned char c) {
    return std::isalnum(c) != 0 || c >= 0x80 || marks.find(static_cast<char>(c)) != std::string_view::npos;
  });
}

std::vector<std::string> sacctmgr_fields() {
  std::vector<std::string> fields = split_list(
      "Account AdminLevel Cluster Comment DefaultAccount DefaultQos DefaultWCKey Description Fairshare Flags GraceTime "
      "LimitFactor MinPrioThreshold Name Organization Parent Partition Preempt PreemptExemptTime PreemptMode Priority "
      "Qos RawUsage UsageFactor UsageThreshold User WCKeys");
  for (const LimitField& field : limit_fields()) {
    for (std::string& spelt : split_list(field.slurm, "|")) fields.push_back(std::move(spelt));
  }
  std::sort(fields.begin(), fields.end(), ILess{});
  return fields;
}

}  // namespace

// A start means the field that all others with that start only lengthen.
void spell_out(Word& word) {
  static const std::vector<std::string> kFields = sacctmgr_fields();
  const auto first = std::lower_bound(kFields.begin(), kFields.end(), word.field, ILess{});
  const auto end =
      std::find_if(first, kFields.end(), [&](const std::string& field) { return !istarts_with(field, word.field); });
  if (first != end && istarts_with(*std::prev(end), *first)) word.field = *first;
  const std::string& value = word.value;
  if (value.size() >= 2 && value.front() == value.back() && (value.front() == '\'' || value.front() == '"'))
    word.value = value.substr(1, value.size() - 2);
}

Result<Word> parse_word(std::string_view text) {
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos || equals == 0) return fail("'{}' is not of the form Field=value", text);
  Word word{.field = std::string(trim(text.substr(0, equals))), .value = std::string(trim(text.substr(equals + 1)))};
  if (word.field.ends_with('+') || word.field.ends_with('-')) {
    word.operation = word.field.back() == '+' ? Operation::add : Operation::remove;
    word.field.pop_back();
  }
  return word;
}

Result<std::vector<Word>> parse_words(const std::vector<std::string>& texts) {
  std::vector<Word> words;
  for (const std::string& text : texts) {
    ALLOT_ASSIGN(words.emplace_back(), parse_word(text));
  }
  return words;
}

bool is_spelling(std::string_view spellings, std::string_view field) {
  const std::vector<std::string_view> all = split_exact(spellings, '|');
  return !field.empty() &&
         std::any_of(all.begin(), all.end(), [&](std::string_view one) { return iequals(one, field); });
}

std::string first_spelling(std::string_view spellings) {
  return std::string(spellings.substr(0, spellings.find('|')));
}

bool means_unset(std::string_view value) {
  return value.empty() || is_spelling("-1|unlimited|infinite|none", value);
}

Status check_new_name(std::string_view noun, std::string_view name) {
  if (name.size() > kLongestStoredName)
    return fail("a {} name may have {} characters at most", noun, kLongestStoredName);
  if (name.empty() || name.front() == '-' || name.front() == '+' || !has_only(name, "_.-@+$"))
    return fail("'{}' cannot name a {}: use letters, digits and _ . - @", printable(name), noun);
  if (is_spelling("set|where", name)) return fail("'{}' is a word of the commands, and cannot name a {}", name, noun);
  return {};
}

Result<std::string> parse_description(std::string_view value) {
  if (value.size() > kLongestDescription) return fail("the text may have {} characters at most", kLongestDescription);
  if (printable(value) != value) return fail("the text must be one line with no control characters");
  return std::string(value);
}

Result<int64_t> parse_count(std::string_view value, int64_t most) {
  const auto number = parse_integer(value);
  if (number && *number >= 0 && *number <= most) return *number;
  std::string limit = std::to_string(most);
  for (size_t end = limit.size(); end > 3; end -= 3) limit.insert(end - 3, ",");
  return fail("'{}' is not a whole number from 0 to {}", value, limit);
}

Result<bool> parse_switch(std::string_view value) {
  if (const auto on = parse_boolean(value)) return *on;
  return fail("'{}' is neither true nor false", value);
}

Status change_list(std::vector<std::string>& list, Operation operation, const std::vector<std::string>& names) {
  if (operation == Operation::assign) list.clear();
  for (const std::string& name : names) {
    if (operation != Operation::remove) {
      if (!contains(list, name)) list.push_back(name);
    } else if (std::erase(list, name) == 0) {
      return fail("'{}' is not in the list, which is {}", name, list.empty() ? "empty" : join(list));
    }
  }
  return {};
}

std::string shell_word(std::string_view word) {
  if (!word.empty() && has_only(word, "_.-@+=,:/%")) return std::string(word);
  const size_t equals = word.find('=');
  const size_t plain = equals != std::string_view::npos && has_only(word.substr(0, equals), "+-") ? equals + 1 : 0;
  std::string quoted = fmt::format("{}'", word.substr(0, plain));
  for (const char c : word.substr(plain)) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

std::string command_text(const AccountEdit& edit) {
  constexpr std::array kVerbs{"add", "modify", "delete", "block", "unblock"};
  constexpr std::array kEntities{"qos",      "account",     "user",       "coordinator", "pool",
                                 "template", "reservation", "parameters", "cluster"};
  const auto verb = static_cast<size_t>(edit.verb);
  const auto entity = static_cast<size_t>(edit.entity);
  std::string text =
      fmt::format("{} {} {}", edit.dialect == Dialect::slurm ? "sacctmgr" : "cacctmgr",
                  verb < kVerbs.size() ? kVerbs.at(verb) : "?", entity < kEntities.size() ? kEntities.at(entity) : "?");
  if (edit.entity == Entity::parameters) text = "cluscfg setparams";
  if (edit.entity == Entity::reservation) {
    text = fmt::format("scontrol {} reservation", edit.verb == EditVerb::add      ? "create"
                                                  : edit.verb == EditVerb::modify ? "update"
                                                                                  : "delete");
  }
  if (!edit.names.empty()) text += ' ' + shell_word(join(edit.names));
  if (!edit.where.empty()) text += " where";
  for (const std::string& word : edit.where) text += ' ' + shell_word(word);
  const bool has_set =
      edit.verb == EditVerb::modify && edit.entity != Entity::parameters && edit.entity != Entity::reservation;
  if (has_set) text += " set";
  for (const std::string& word : edit.set) text += ' ' + shell_word(word);
  return text;
}

}  // namespace allot::config
