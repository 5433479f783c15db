// How an agent asks its spawner for a shepherd: one packet with the shepherd's number and its listening socket.
#pragma once

#include <optional>

#include "schema/posix/descriptor.h"

namespace allot::agent {

// The spawner finds its end of the socket pair here.
inline constexpr int kSpawnerDescriptor = 3;
// Its environment names the agent's log in this variable.
inline constexpr const char* kAgentLogVariable = "ALLOT_AGENT_LOG";

struct SpawnRequest {
  int number = 0;
  posix::Descriptor listener;
};

Status send_spawn_request(int socket, const SpawnRequest& request);
// Blocks. Absent once the agent has gone.
std::optional<SpawnRequest> receive_spawn_request(int socket);

}  // namespace allot::agent
