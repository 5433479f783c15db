#include "schema/pool/address.h"

#include <algorithm>
#include <cctype>

#include "schema/base/text.h"

namespace allot {
namespace {

constexpr size_t kTokenPartDigits = 32;

bool is_host_text(std::string_view host) {
  return !host.empty() && host.size() <= 253 && std::all_of(host.begin(), host.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || c == ':' || c == '%';
  });
}

bool is_token_part(std::string_view part) {
  return part.size() == kTokenPartDigits && part.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

Result<std::vector<Address>> parse_addresses(std::string_view text) {
  std::vector<Address> addresses;
  for (const std::string_view piece : split_exact(text, ',')) {
    ALLOT_ASSIGN(addresses.emplace_back(), parse_address(piece));
  }
  return addresses;
}

}  // namespace

std::string Address::text() const {
  if (host.find(':') != std::string::npos) return fmt::format("[{}]:{}", host, port);
  return fmt::format("{}:{}", host, port);
}

bool Address::is_loopback() const {
  const bool numeric = host.find_first_not_of("0123456789.") == std::string::npos;
  return iequals(host, "localhost") || host == "::1" || (numeric && host.starts_with("127."));
}

Result<Address> parse_address(std::string_view text, uint16_t default_port) {
  text = trim(text);
  std::string_view host = text;
  const size_t colon = text.rfind(':');
  const bool has_port =
      colon != std::string_view::npos && colon > 0 && (text[colon - 1] == ']' || text.find(':') == colon);
  if (has_port) host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if (!is_host_text(host) || (host.starts_with(':') && !host.starts_with("::"))) {
    return fail("'{}' is not an address: write HOST or HOST:PORT, such as 10.0.0.1:{}", printable(text),
                kDefaultPoolPort);
  }
  if (!has_port) return Address{std::string(host), default_port};
  const auto port = parse_integer(text.substr(colon + 1));
  if (!port || *port < 1 || *port > 65535) return fail("the port in '{}' must be from 1 to 65535", printable(text));
  return Address{std::string(host), static_cast<uint16_t>(*port)};
}

std::string_view joining_word(Role role) {
  if (role == Role::login) return "login";
  return role == Role::submit ? "submit" : "agent";
}

std::optional<Role> joining_role(std::string_view word) {
  for (const Role role : {Role::agent, Role::login, Role::submit}) {
    if (word == joining_word(role)) return role;
  }
  return std::nullopt;
}

std::string JoinToken::text() const {
  std::string heads = negotiator.text();
  for (const Address& standby : standbys) heads += "," + standby.text();
  return fmt::format("allot1-{}-{}-{}@{}", joining_word(role), authority_digest, secret, heads);
}

Result<JoinToken> parse_join_token(std::string_view text) {
  const auto halves = split_exact(trim(text), '@');
  if (halves.size() == 2) {
    const auto parts = split_exact(halves[0], '-');
    const auto heads = parse_addresses(halves[1]);
    if (heads && parts.size() == 4 && parts[0] == "allot1" && joining_role(parts[1]) && is_token_part(parts[2]) &&
        is_token_part(parts[3])) {
      return JoinToken{*joining_role(parts[1]),
                       std::string(parts[2]),
                       std::string(parts[3]),
                       heads->front(),
                       {heads->begin() + 1, heads->end()}};
    }
  }
  return fail("that is not a whole join token: `allot invite` prints one, which looks like allot1-agent-...@HOST:PORT");
}

}  // namespace allot
