// Where a pool folder's daemons listen, and where they find the negotiator.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "schema/pool/address.h"
#include "schema/pool/pool_folder.h"
#include "schema/posix/descriptor.h"

namespace allot {

// The folder's daemons belong to a negotiator in another folder.
bool has_joined(const PoolFolder& folder);
Result<Address> negotiator_address(const PoolFolder& folder);
// The heads that the folder has been told of. An empty list forgets them.
std::vector<std::string> known_heads(const PoolFolder& folder);
Status note_heads(const PoolFolder& folder, const std::vector<std::string>& heads);
// What the admin gave --listen, if anything.
Result<std::optional<Address>> chosen_listen_address(const PoolFolder& folder);

struct PeerSocket {
  posix::Descriptor socket;
  Address advertised;
};
// On loopback, unless the admin chose an address or the folder joined a pool. Where no port is chosen it takes the one
// that it had before if it can, since running jobs remember it.
Result<PeerSocket> open_peer_socket(const PoolFolder& folder, Role role);

}  // namespace allot
