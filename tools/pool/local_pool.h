// The daemons that belong in one pool folder, and bringing them up.
#pragma once

#include <string>
#include <vector>

#include "schema/pool/pool_folder.h"
#include "schema/proto/pool_calls.h"
#include "tools/cli/command.h"
#include "tools/client/client.h"

namespace allot::tools {

// --dir, or the default.
PoolFolder chosen_folder(const Arguments& arguments);
inline constexpr Option kDirOption{"dir", 'd', Takes::value, "FOLDER",
                                   "the pool's folder (default: $ALLOT_DIR, or ~/.local/state/allot)"};

// What an earlier command chose, such as "config-path", is a file of one line in the folder.
std::optional<std::string> remembered(const PoolFolder& folder, std::string_view choice);
Status remember(const PoolFolder& folder, std::string_view choice, const std::string& value);

// Its calls fail if the daemon is silent for that long, as a frozen one is.
Result<Client> impatient_client(const std::string& socket, Seconds patience);

struct LocalPool {
  PoolFolder folder;
  bool negotiator = false;
  bool submitter = false;
  std::vector<std::string> agents;
  std::string config;  // the negotiator's or, in a folder that joined a pool, the agents'

  // In the order that they start.
  std::vector<std::string> labels() const;
};

// The daemons that have an identity in the folder.
LocalPool existing_pool(const PoolFolder& folder);

// Starts those that are not running, and returns their labels. If one fails, it stops the others that it started.
Result<std::vector<std::string>> start_missing(const LocalPool& pool);

// Waits until the pool takes jobs and the local agents offer to run them. What depends on another machine, or on a
// daemon that was not `started`, is only warned of.
Result<PoolHealth> await_ready(const LocalPool& pool, const std::vector<std::string>& started);

// Warns if a daemon's state is on a network file system, and says so if the folder was chosen to avoid one.
void report_place(const LocalPool& pool);

// Writes the folder's `env`.
Status write_env_file(const PoolFolder& folder);

}  // namespace allot::tools
