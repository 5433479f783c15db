// A daemon's key and certificate, kept in its state folder.
#pragma once

#include "schema/net/tls.h"
#include "schema/pool/address.h"
#include "schema/pool/pool_folder.h"

namespace allot {

struct Identity {
  net::Peer self;
  net::Tls tls;
};

std::string authority_file(const PoolFolder& folder);
std::string identity_file(const PoolFolder& folder, std::string_view label);

// At its first start, a daemon in the negotiator's folder signs its own certificate with the pool's key, which the
// negotiator makes. The name in an existing certificate stands.
Result<Identity> open_identity(const PoolFolder& folder, Role role, const std::string& name);

// Trades the token for a certificate, and notes in the folder where the negotiator is. Blocks. If it fails it can be
// run again, even when the negotiator's reply was lost.
Status join_pool(const PoolFolder& folder, const JoinToken& token, const std::string& name);

}  // namespace allot
