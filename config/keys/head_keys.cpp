#include <algorithm>

#include "config/keys/sections.h"
#include "schema/pool/address.h"

namespace allot::config {
namespace {

constexpr uint16_t kEtcdPort = 2379;
constexpr Seconds kShortestHeadTimeout{2};
constexpr Seconds kShortestSilence{2};

Result<Address> etcd_address_in(std::string_view url) {
  std::string_view rest = url.substr(url.find("://") + 3);
  while (rest.ends_with('/')) rest.remove_suffix(1);
  return parse_address(rest, kEtcdPort);
}

Status read_etcd_members(std::string_view text, HeadSettings& head) {
  head.alone = iequals(text, "none");
  if (head.alone) return {};
  for (const std::string& word : split_list(text)) {
    const std::string url = to_lower(without_quotes(word));
    if (!url.starts_with("http://") && !url.starts_with("https://"))
      return fail("'{}' must begin with https:// or http://, as in https://10.0.0.1:2379", printable(word));
    ALLOT_ASSIGN(const Address address, etcd_address_in(url));
    head.etcd.push_back(url.substr(0, url.find("://") + 3) + address.text());
  }
  return {};
}

Result<std::string> read_etcd_prefix(std::string_view text) {
  while (text.ends_with('/')) text.remove_suffix(1);
  if (text.empty()) return fail("give the pool a name of its own, such as /allot");
  return std::string(text);
}

Result<std::string> read_whole_path(std::string_view text) {
  if (!text.starts_with('/')) return fail("'{}' must be a whole path, from /", printable(text));
  return std::string(text);
}

Setter seconds_from(Seconds& target, Seconds least) {
  return [&target, least](std::string_view text) -> Status {
    ALLOT_ASSIGN(target, read_seconds(text));
    if (target < least) return fail("'{}' is too short: give {} seconds or more", printable(text), least.count());
    return {};
  };
}

void check_etcd_security(Loading& loading, const HeadSettings& head) {
  const std::string origin = loading.origin_of("HEAD_ETCD");
  if (head.cert_file.empty() != head.key_file.empty()) {
    loading.fault(loading.origin_of(head.key_file.empty() ? "HEAD_ETCD_CERT" : "HEAD_ETCD_KEY"),
                  "HEAD_ETCD_CERT and HEAD_ETCD_KEY go together");
  }
  const bool is_open = std::ranges::any_of(head.etcd, [](const std::string& url) { return url.starts_with("http:"); });
  if (!head.etcd.empty() && (is_open || head.cert_file.empty())) {
    loading.warn(origin,
                 "whoever can reach this etcd can read the pool's key and run jobs as any user: use https://, with "
                 "HEAD_ETCD_CERT and HEAD_ETCD_KEY");
  }
}

}  // namespace

void read_head_keys(Loading& loading) {
  HeadSettings& head = loading.settings().head;
  PowerOffSettings& power_off = loading.settings().power_off;
  loading.apply(
      {
          {"HEAD_ETCD", [&head](std::string_view text) { return read_etcd_members(text, head); }},
          {"HEAD_ETCD_PREFIX", into(head.prefix, read_etcd_prefix)},
          {"HEAD_ETCD_CA", into(head.ca_file, read_whole_path)},
          {"HEAD_ETCD_CERT", into(head.cert_file, read_whole_path)},
          {"HEAD_ETCD_KEY", into(head.key_file, read_whole_path)},
          {"HEAD_TIMEOUT", seconds_from(head.timeout, kShortestHeadTimeout)},
          {"POWER_OFF_COMMAND", into(power_off.command, read_text)},
          {"POWER_OFF_AFTER", seconds_from(power_off.after, kShortestSilence)},
      },
      "NEGOTIATOR");
  check_etcd_security(loading, head);
}

void report_lease_for_standby(Loading& loading) {
  const Settings& settings = loading.settings();
  if (settings.head.etcd.empty()) return;
  if (loading.origin_of("CLAIM_LEASE").empty()) {
    loading.warn(
        loading.origin_of("HEAD_ETCD"),
        "a dead machine's jobs wait 40 minutes to be requeued; with a standby head, CLAIM_LEASE = 5m is enough");
  } else if (settings.claim_lease && *settings.claim_lease < 4 * settings.head.timeout) {
    loading.warn(loading.origin_of("CLAIM_LEASE"),
                 fmt::format("a change of head may outlast a lease, and kill every job: make CLAIM_LEASE at least {} "
                             "seconds, which is four times HEAD_TIMEOUT",
                             4 * settings.head.timeout.count()));
  }
}

}  // namespace allot::config
