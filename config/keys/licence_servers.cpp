#include "config/keys/sections.h"
#include "schema/resources/amount.h"
#include "schema/resources/limit_list.h"

namespace allot::config {
namespace {

// One item of Features=: vcs:VCSRuntime_Net, or just vcs where the server has the same name for it.
Status add_served_feature(LicenceServer& server, std::string_view item) {
  const size_t mark = item.find_first_of(":=");
  const std::string token = to_lower(item.substr(0, mark));
  const std::string feature(mark == std::string_view::npos ? item : item.substr(mark + 1));
  if (!is_token_name(token) || feature.empty() || feature.find(':') != std::string::npos)
    return fail("'{}' is not of the form TOKEN:FEATURE, such as vcs:VCSRuntime_Net", printable(item));
  for (const auto& [other, its_feature] : server.features) {
    if (other == token) return fail("the token {} is named twice", token);
    if (its_feature == feature)
      return fail("{} and {} would both hand out the seats of {}", other, token, printable(feature));
  }
  server.features[token] = feature;
  return {};
}

Status add_licence_server(Loading& loading, const Record& record) {
  TokenSettings& tokens = loading.settings().tokens;
  LicenceServer server{.name = record.name, .interval = tokens.probe_interval, .origin = record.origin};
  const auto features = [&](std::string_view text) -> Status {
    for (const std::string& item : split_list(text, ",; \t")) ALLOT_TRY(add_served_feature(server, item));
    return {};
  };
  const Keys keys = {
      {"Command", into(server.command, read_text)},
      {"Interval", into(server.interval, read_interval)},
      {"Features", features},
      {"Format", one_of(server.format, {"flexlm", "rlm"})},
  };
  if (!loading.apply(keys, record)) return {};
  if (!is_token_name(server.name)) return fail("a name has letters, digits and _ . - @ + only");
  if (trim(server.command).empty())
    return fail("it needs a command, such as Command=\"lmutil lmstat -a -c 27000@lic\"");
  if (server.features.empty()) return fail("it needs its features, such as Features=vcs:VCSRuntime_Net");
  for (const LicenceServer& other : tokens.servers) {
    if (iequals(other.name, server.name)) return fail("it is already described at {}", other.origin);
    for (const auto& [token, feature] : server.features) {
      if (!other.features.contains(token)) continue;
      return fail("{} is already served by {} ({}); to add up two servers' seats, have one command ask both", token,
                  other.name, other.origin);
    }
  }
  for (const auto& [token, feature] : server.features) {
    if (!tokens.probes.emplace(token, server.command).second)
      return fail("{} also has {}_LIMIT_PROBE; remove one of the two", token, to_upper(token));
    tokens.limits.try_emplace(token, TokenLimit{kLargestAmount, record.origin, "LicenseServer"});
  }
  tokens.servers.push_back(std::move(server));
  return {};
}

template <class Amounts>
void warn_of_licences_in(Loading& loading, const Amounts& amounts, std::string_view origin, const std::string& owner) {
  for (const auto& [resource, amount] : amounts) {
    if (const auto doubt = unknown_licence(loading.settings(), resource))
      loading.warn(origin, owner + " names " + *doubt);
  }
}

}  // namespace

void read_licence_servers(Loading& loading) {
  for (const Record& record : loading.configuration().records) {
    if (record.kind != "LicenseServer") continue;
    if (const Status added = add_licence_server(loading, record); !added) loading.fault(record, added.error().message);
  }
}

void report_unknown_licences(Loading& loading) {
  const Settings& settings = loading.settings();
  for (const NamedLimit& limit : settings.limits) {
    warn_of_licences_in(loading, limit.maximum, limit.origin, "the limit " + limit.name);
    warn_of_licences_in(loading, limit.percent, limit.origin, "the limit " + limit.name);
  }
  for (const ReserveSpec& reserve : settings.reserves)
    warn_of_licences_in(loading, reserve.maximum, reserve.origin, "the reserve " + reserve.name);
  for (const auto& [name, limit] : settings.tokens.limits) {
    const std::string resource = std::string(kTokenPrefix) + name;
    if (limit.maximum != kLargestAmount || !settings.priority.weight_tres.contains(resource)) continue;
    loading.warn(limit.origin, fmt::format("PriorityWeightTRES has no effect on {} without a number in {}_LIMIT",
                                           resource, to_upper(name)));
  }
}

}  // namespace allot::config
