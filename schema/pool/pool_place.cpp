#include "schema/pool/pool_place.h"

#include <sys/stat.h>
#include <unistd.h>

#include "schema/posix/files.h"
#include "schema/posix/network_file_systems.h"
#include "schema/posix/process.h"
#include "schema/posix/users.h"

namespace allot {

PoolFolder pool_folder_in_home() {
  if (auto state = posix::environment_value("XDG_STATE_HOME")) return {*state + "/allot"};
  const auto home = posix::environment_value("HOME");
  return {(home ? *home : posix::current_user().home) + "/.local/state/allot"};
}

PoolFolder stand_in_pool_folder() {
  return {fmt::format("/var/tmp/allot-{}", ::geteuid())};
}

Status check_stand_in(const PoolFolder& folder) {
  struct stat status {};
  if (folder.path != stand_in_pool_folder().path || ::lstat(folder.path.c_str(), &status) != 0) return {};
  if (S_ISDIR(status.st_mode) && status.st_uid == ::geteuid()) return {};
  return fail("{} is not a folder of your own: set ALLOT_DIR to another, on a local disk", folder.path);
}

Status make_pool_folder(const PoolFolder& folder) {
  ALLOT_TRY(posix::make_folders(folder.path));
  ALLOT_TRY(check_stand_in(folder));
  for (const char* shared : {"/run", "/log", "/state"}) ALLOT_TRY(posix::make_folders(folder.path + shared));
  return {};
}

std::optional<std::string> network_state_warning(const PoolFolder& folder, std::string_view label) {
  const auto kind = posix::network_file_system(folder.state(label));
  if (!kind) return std::nullopt;
  const std::string target = folder.path == pool_folder_in_home().path
                                 ? stand_in_pool_folder().path + ", where Allot finds it by itself"
                                 : "a local disk, and name that with --dir";
  return fmt::format(
      "{} is on {}, a network file system, where SQLite's log and the daemons' locks are unsafe: an outage, or a "
      "second "
      "machine that uses the folder, can lose jobs. Run `allot down`, and move {} to {}",
      folder.state(label), *kind, folder.path, target);
}

}  // namespace allot
