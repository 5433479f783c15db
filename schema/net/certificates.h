// Keys and certificates, as PEM text. A certificate's subject holds a role (OU) and a name (CN), and O=joined
// if it was given for a token.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schema/net/connection.h"

namespace allot::net {

// Ed25519.
Result<std::string> make_private_key();
Result<std::string> public_key_of(std::string_view private_key);

// A new pool's private key and self-signed certificate.
Result<std::string> make_authority();

struct Certified {
  std::string certificates;  // the new one, then the authority's
  std::string serial;
};
Result<Certified> certify(std::string_view authority, std::string_view public_key, Role role, std::string_view name,
                          std::optional<WallTime> expires = std::nullopt, bool joined = false);

// What the first certificate in the text says, unchecked.
Result<Peer> holder_of(std::string_view certificates);
// Of the last certificate in the text, which is the authority's.
Result<std::string> authority_digest(std::string_view certificates);

// Each is 128 bits, as 32 hexadecimal digits.
std::string digest_of(std::string_view bytes);
std::string random_secret();

}  // namespace allot::net
