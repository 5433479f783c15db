// The layout of a pool's folder, and where tools look for one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/session.h"

namespace allot {

inline constexpr std::string_view kInstalledPoolFolder = "/var/lib/allot";

// A login node runs the submit daemon's program, with its files and its socket, but keeps no queue.
inline Role program_role(Role role) {
  return role == Role::login ? Role::submit : role;
}
// "negotiator", "submitd" or "agent-NAME": what a daemon's files are named after.
std::string daemon_label(Role role, std::string_view name);
// "allot-negotiator", "allot-submitd" or "allot-agent".
std::string daemon_program(Role role);
// "negotiator", "submit daemon", "login node" or "agent".
std::string_view role_in_words(Role role);
// Letters, digits, '.', '-' and '_', at most 64 of them, and no leading '.' or '-'.
bool is_daemon_name(std::string_view name);

// Only paths: nothing here touches the disk.
struct PoolFolder {
  std::string path;

  // Only the daemon's own user can enter it.
  std::string state(std::string_view label) const;
  std::string lock_file(std::string_view label) const;
  std::string pid_file(std::string_view label) const;
  std::string log_file(std::string_view label) const;
  // Where tools call a submit daemon or an agent.
  std::string socket(std::string_view label = "submitd") const;
  // Every user can enter it. An agent makes its jobs' scratch folders here.
  std::string scratch(std::string_view label) const;
  std::string env_file() const { return path + "/env"; }
  // HOST:PORT of the negotiator.
  std::string negotiator_address_file() const { return path + "/negotiator-address"; }
  // The address of each head, a line for each, in a pool that has a standby.
  std::string heads_file() const { return path + "/heads"; }
  // Present if this folder is one of those heads.
  std::string head_file() const { return path + "/head"; }
  // Present if the negotiator is in another folder. It holds the digest of that pool's authority.
  std::string joined_file() const { return path + "/joined"; }
  // HOST[:PORT], if the admin has opened the pool to other machines.
  std::string listen_file() const { return path + "/listen"; }
};

// $ALLOT_DIR, or else the folder in the home or its stand-in (see pool_place.h): what `allot up` uses without --dir.
PoolFolder default_pool_folder();

// The names of the agents that have state in the folder.
std::vector<std::string> agents_in(const PoolFolder& folder);

// Records where the folder's daemons listen from their next start: HOST[:PORT], or "loopback".
Status choose_listen_address(const PoolFolder& folder, std::string_view text);

// The socket of a folder's submit daemon or, on a machine that has only agents, of the first of those.
std::string tool_socket(const PoolFolder& folder);

// Where a tool looks for its daemon, in order: only $ALLOT_SOCKET if that is set, only the socket in $ALLOT_DIR if that
// is, and otherwise those of the user's own pool and the installed one.
std::vector<std::string> tool_socket_candidates();

}  // namespace allot
