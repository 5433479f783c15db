#include <doctest/doctest.h>

#include "config/settings.h"
#include "schema/base/text.h"

namespace allot::config {
namespace {

std::string said_of_head_keys(std::string_view text) {
  const Result<LoadedSettings> loaded = parse_settings(text);
  return loaded ? join(loaded->warnings, "\n") : loaded.error().message;
}

TEST_CASE("etcd's members may be written as its own tools print them") {
  const auto loaded = parse_settings(
      "head_etcd = HTTPS://One:2379/,https://two  https://[fd00::3]:99 # three\r\nHEAD_ETCD_PREFIX = /lab/\n"
      "HEAD_ETCD_CERT = /c\nHEAD_ETCD_KEY = /k\nCLAIM_LEASE = 5m\n");
  REQUIRE(loaded.has_value());
  CHECK(join(loaded->settings.head.etcd) == "https://one:2379,https://two:2379,https://[fd00::3]:99");
  CHECK(loaded->settings.head.prefix == "/lab");
  CHECK(loaded->warnings.empty());
  CHECK(parse_settings("HEAD_ETCD = None").value().settings.head.alone);
}

TEST_CASE("a setting for the heads that is wrong or unwise is named with its line") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"HEAD_ETCD = one:2379", "must begin with https://"},
      {"HEAD_ETCD = https://one:0", "the port"},
      {"HEAD_ETCD = https://one/v3", "is not an address"},
      {"HEAD_ETCD_CA = ca.pem", "whole path"},
      {"HEAD_ETCD_CERT = /c", "go together"},
      {"HEAD_ETCD_PREFIX = /", "a name of its own"},
      {"HEAD_TIMEOUT = 1", "too short"},
      {"POWER_OFF_AFTER = 0", "too short"},
      {"HEAD_ETCD = http://one", "can read the pool's key"},
      {"HEAD_ETCD = https://one", "CLAIM_LEASE = 5m"},
      {"CLAIM_LEASE = 10\nHEAD_ETCD = https://one", "at least 20 seconds"},
  };
  for (const auto& entry : cases) {
    const std::string said = said_of_head_keys(entry.first);
    INFO(said);
    CHECK(said.find(entry.second) != std::string::npos);
    CHECK(said.find("config:1") != std::string::npos);
  }
}

}  // namespace
}  // namespace allot::config
