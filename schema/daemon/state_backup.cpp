#include "schema/daemon/state_backup.h"

#include <algorithm>
#include <filesystem>

#include <fcntl.h>
#include <unistd.h>

#include "schema/posix/descriptor.h"
#include "schema/posix/files.h"
#include "schema/store/database.h"

namespace allot {
namespace {

bool is_transient_state(std::string_view name) {
  return name == "lock" || name.ends_with("-wal") || name.ends_with("-shm") || name.ends_with("-journal") ||
         name.ends_with(".snapshot");
}

Status copy_state_entry(const std::string& from, const std::string& to);

Status copy_state_folder(const std::string& from, const std::string& to) {
  ALLOT_TRY(posix::make_folders(to, 0700));
  ALLOT_ASSIGN(auto names, posix::list_folder(from));
  std::stable_partition(names.begin(), names.end(), [](const std::string& name) { return name.ends_with(".db"); });
  for (const std::string& name : names) {
    if (is_transient_state(name)) continue;
    const Status copied = copy_state_entry(from + "/" + name, to + "/" + name);
    // The daemon may have removed it meanwhile.
    if (!copied && posix::exists(from + "/" + name)) return copied.error();
  }
  return posix::sync_folder(to);
}

Status copy_state_entry(const std::string& from, const std::string& to) {
  std::error_code failed;
  const auto status = std::filesystem::symlink_status(from, failed);
  if (std::filesystem::is_directory(status)) return copy_state_folder(from, to);
  if (!failed && !std::filesystem::is_regular_file(status)) return {};
  if (from.ends_with(".db")) {
    ALLOT_ASSIGN(store::Database database, store::Database::open_reader(from));
    return database.back_up(to);
  }
  if (!std::filesystem::copy_file(from, to, failed)) return fail("cannot copy {}: {}", from, failed.message());
  ALLOT_ASSIGN(const posix::Descriptor copy, posix::open_file(to, O_RDONLY));
  if (::fsync(copy.get()) != 0) return system_failure(to);
  return {};
}

}  // namespace

Status back_up_state(const PoolFolder& from, const PoolFolder& to, Role role, const std::string& name) {
  const std::string label = daemon_label(role, name);
  if (role != Role::agent) return copy_state_folder(from.state(label), to.state(label));
  ALLOT_TRY(posix::make_folders(to.state(label), 0700));
  ALLOT_TRY(copy_state_entry(from.state(label) + "/identity.pem", to.state(label) + "/identity.pem"));
  return posix::sync_folder(to.state(label));
}

}  // namespace allot
