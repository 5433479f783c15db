#include <algorithm>

#include "config/accounts/tree.h"
#include "config/keys/sections.h"
#include "schema/resources/amount.h"
#include "schema/resources/limit_list.h"

namespace allot::config {
namespace {

constexpr std::string_view kDefaultLimitKey = "CONCURRENCY_LIMIT_DEFAULT";

// The token of NAME_LIMIT or the like, if the key has that ending.
std::optional<std::string> token_before(std::string_view key, std::string_view ending) {
  if (!iends_with(key, ending) || key.size() == ending.size()) return std::nullopt;
  return to_lower(key.substr(0, key.size() - ending.size()));
}

// A setting of another daemon, or one of HTCondor's own whose name happens to end in _LIMIT.
bool is_not_about_tokens(std::string_view key) {
  const std::vector<std::string_view> prefixes = {"SCHEDD.", "STARTD.",    "STARTER.", "SHADOW.",
                                                  "MASTER.", "COLLECTOR.", "TOOL.",    "SUBMIT.",
                                                  "DAGMAN_", "CGROUP_",    "SCHEDD_",  "GRIDMANAGER_"};
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view start) { return istarts_with(key, start); });
}

Result<TokenLimit> read_token_limit(std::string_view text, const Assignment& assignment) {
  if (text.size() > 1 && text.starts_with('"') && text.ends_with('"')) text = text.substr(1, text.size() - 2);
  ALLOT_ASSIGN(const Amount maximum, iequals(text, "unlimited") ? kLargestAmount : read_amount(text));
  return TokenLimit{maximum, assignment.macro->origin, to_upper(assignment.key)};
}

Status add_token_limit(Loading& loading, const std::string& name, TokenLimit limit) {
  if (!is_token_name(name))
    return fail("'{}' is not a limit's name; use letters, digits and _ . - @ +", printable(name));
  auto& limits = loading.settings().tokens.limits;
  if (const auto earlier = limits.find(name); earlier != limits.end() && earlier->second.maximum != limit.maximum) {
    loading.warn(limit.origin, fmt::format("the limit {} is {}, in place of the {} that {} gives at {}", name,
                                           to_string(limit.maximum), to_string(earlier->second.maximum),
                                           earlier->second.field, earlier->second.origin));
  }
  limits[name] = std::move(limit);
  return {};
}

// "vcs:4,matlab". Slurm also writes vcs*4, and adds up a name that is given twice.
Status add_licences(Loading& loading, std::string_view text, const std::string& origin) {
  std::map<std::string, Amount> counts;
  for (const std::string& item : split_list(to_lower(text), ",; \t\"")) {
    const size_t mark = item.find_first_of(":*=");
    const Result<Amount> count = mark == std::string::npos ? Amount::whole(1) : read_amount(item.substr(mark + 1));
    if (!count) return located(printable(item), count.error());
    counts[item.substr(0, mark)] += *count;
  }
  for (const auto& [name, count] : counts) ALLOT_TRY(add_token_limit(loading, name, {count, origin, "Licenses"}));
  return {};
}

void read_limit_key(Loading& loading, const Assignment& assignment) {
  TokenSettings& tokens = loading.settings().tokens;
  const Macro& macro = *assignment.macro;
  const std::string& key = assignment.key;
  const auto limit = [&](std::string_view text) { return read_token_limit(text, assignment); };
  if (iequals(key, "Licenses")) {
    loading.apply(macro, [&](std::string_view text) { return add_licences(loading, text, macro.origin); });
  } else if (iequals(key, kDefaultLimitKey)) {
    loading.apply(macro, into(tokens.fallback, limit));
  } else if (istarts_with(key, std::string(kDefaultLimitKey) + "_")) {
    loading.apply(macro, [&](std::string_view text) {
      return into(tokens.group_defaults[to_lower(key.substr(kDefaultLimitKey.size() + 1))], limit)(text);
    });
  } else if (const auto name = token_before(key, "_LIMIT")) {
    loading.apply(macro, [&](std::string_view text) -> Status {
      Result<TokenLimit> read = limit(text);
      // Such as MEMORY_LIMIT = (Memory * 0.9), which is only a piece of another value.
      if (!read && loading.is_referred_to(macro) && text.find_first_of("(*") != std::string_view::npos) return {};
      return read ? add_token_limit(loading, *name, *std::move(read)) : read.error();
    });
  }
}

void read_probe_key(Loading& loading, const Assignment& assignment) {
  const Macro& macro = *assignment.macro;
  const auto name = token_before(assignment.key, "_LIMIT_PROBE");
  const auto command = name ? loading.value_of(macro) : std::nullopt;
  if (!command) return;
  loading.settings().tokens.probes[*name] = *command;
  if (token_limit(loading.settings(), *name) != nullptr) return;
  // Its report gives the maximum.
  const Status added = add_token_limit(loading, *name, {kLargestAmount, macro.origin, to_upper(assignment.key)});
  if (!added) loading.fault(macro.origin, macro.name + ": " + added.error().message);
}

void read_limit_option(Loading& loading, const Assignment& assignment) {
  TokenSettings& tokens = loading.settings().tokens;
  const Macro& macro = *assignment.macro;
  const auto name = token_before(assignment.key, "_LIMIT_PREEMPTS");
  if (!name) return;
  loading.apply(macro, [&](std::string_view text) -> Status {
    ALLOT_ASSIGN(const bool preempts, read_flag(text));
    if (preempts) tokens.preempting.push_back(*name);
    return {};
  });
  if (!contains(tokens.preempting, *name)) return;
  if (token_limit(loading.settings(), *name) == nullptr) {
    loading.warn(macro.origin, fmt::format("{} has no effect without {}_LIMIT", macro.name, to_upper(*name)));
  } else if (loading.settings().preemption.type == PreemptType::none && !tokens.shares.contains(*name)) {
    loading.warn(macro.origin,
                 macro.name + fmt::format(" has no effect without a PreemptType or {}_LIMIT_SHARES", to_upper(*name)));
  }
}

// "apollo:70, gemini:30".
Result<TokenShares> read_token_shares(std::string_view text, const std::string& origin) {
  TokenShares shares{.origin = origin};
  std::string spaced(without_quotes(text));
  std::ranges::replace_if(
      spaced, [](char c) { return c == ':' || c == '=' || c == '%'; }, ' ');
  const std::vector<std::string> words = split_list(spaced, ", \t");
  for (size_t i = 0; i < words.size(); i += 2) {
    const std::optional<Amount> weight = parse_amount(i + 1 < words.size() ? words[i + 1] : "");
    if (!weight || *weight <= Amount{})
      return fail("'{}' needs a weight above 0; write ACCOUNT:WEIGHT, as in apollo:70, gemini:30", printable(words[i]));
    if (std::ranges::any_of(shares.accounts,
                            [&](const AccountWeight& other) { return iequals(other.account, words[i]); }))
      return fail("the account {} is given two shares", printable(words[i]));
    shares.accounts.push_back({words[i], *weight});
  }
  if (shares.accounts.empty()) return fail("name the accounts and their weights, as in apollo:70, gemini:30");
  return shares;
}

void read_shares_key(Loading& loading, const Assignment& assignment) {
  const auto name = token_before(assignment.key, "_LIMIT_SHARES");
  if (!name) return;
  const Macro& macro = *assignment.macro;
  loading.apply(macro, [&](std::string_view text) -> Status {
    ALLOT_ASSIGN(TokenShares shares, read_token_shares(text, macro.origin));
    TokenSettings& tokens = loading.settings().tokens;
    if (token_limit(loading.settings(), *name) != nullptr) {
      tokens.shares[*name] = std::move(shares);
    } else {
      loading.warn(macro.origin, fmt::format("{} has no effect without {}_LIMIT{}", macro.name, to_upper(*name),
                                             suggestion(*name, names_in(tokens.limits))));
    }
    return {};
  });
}

}  // namespace

void read_token_keys(Loading& loading) {
  loading.apply({{"LIMIT_PROBE_INTERVAL", into(loading.settings().tokens.probe_interval, read_interval)}},
                "NEGOTIATOR");
  std::vector<Assignment> assignments = loading.assignments("NEGOTIATOR");
  std::erase_if(assignments, [](const Assignment& assignment) { return is_not_about_tokens(assignment.key); });
  for (const Assignment& assignment : assignments) read_limit_key(loading, assignment);
  for (const Assignment& assignment : assignments) read_probe_key(loading, assignment);
  read_licence_servers(loading);
  for (const Assignment& assignment : assignments) read_shares_key(loading, assignment);
  for (const Assignment& assignment : assignments) read_limit_option(loading, assignment);
}

}  // namespace allot::config
