#include "tools/pool/backup.h"

#include <cstdio>
#include <cstdlib>

#include <sys/stat.h>
#include <unistd.h>

#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "tools/pilot/sites.h"
#include "tools/pool/local_pool.h"

namespace allot::tools {
namespace {

PoolFolder folder_to_back_up(const Arguments& arguments) {
  PoolFolder own = chosen_folder(arguments);
  if (arguments.has("dir") || posix::environment_value("ALLOT_DIR") || posix::exists(own.path + "/state")) return own;
  const PoolFolder installed{std::string(kInstalledPoolFolder)};
  return posix::exists(installed.path + "/state") ? installed : own;
}

// The daemon's own program does it, since the tools link no SQLite.
Status back_up_daemon(const PoolFolder& from, const std::string& to, Role role, const std::string& name) {
  posix::Program copier{{posix::program_folder() + "/" + daemon_program(role), "--dir", from.path, "--back-up", to}};
  if (role == Role::agent) copier.words.insert(copier.words.end(), {"--name", name});
  ALLOT_ASSIGN(const posix::Finished copied, posix::run_program(copier, std::chrono::hours(24)));
  if (copied.succeeded()) return {};
  return fail("cannot copy the state of {}: it {}", daemon_label(role, name), copied.failure());
}

Status copy_if_present(const std::string& from, const std::string& to) {
  if (!posix::exists(from)) return {};
  ALLOT_ASSIGN(const std::string text, posix::read_file(from));
  ALLOT_TRY(posix::make_folders(posix::parent_folder(to)));
  return posix::write_file_atomically(to, text, 0644);
}

Status fill_backup(const LocalPool& pool, const std::string& to) {
  // The negotiator goes first: its cursor into a submit daemon's usage must not be ahead of that daemon's copy.
  if (pool.negotiator) ALLOT_TRY(back_up_daemon(pool.folder, to, Role::negotiator, ""));
  if (pool.submitter) ALLOT_TRY(back_up_daemon(pool.folder, to, Role::submit, ""));
  for (const std::string& agent : pool.agents) ALLOT_TRY(back_up_daemon(pool.folder, to, Role::agent, agent));
  for (const std::string& name : pilot_sites(pool.folder)) {
    ALLOT_ASSIGN(const PilotSite site, read_pilot_site(pool.folder, name));
    ALLOT_ASSIGN(const PilotBook book, read_pilot_book(pool.folder, name));
    ALLOT_TRY(write_pilot_site({to}, site));
    ALLOT_TRY(write_pilot_book({to}, name, book));
  }
  for (const char* file : {"/config-path", "/listen", "/local-agents", "/joined", "/negotiator-address"}) {
    ALLOT_TRY(copy_if_present(pool.folder.path + file, to + file));
  }
  ALLOT_TRY(posix::sync_folder(to + "/state"));
  // Each daemon's state is closed to others by itself, and users must reach the sockets of a restored pool.
  if (::chmod(to.c_str(), 0755) != 0) return system_failure(to);
  return posix::sync_folder(to);
}

Result<int> run_backup(const Arguments& arguments) {
  if (arguments.operands.size() != 1) return fail("name one new folder to copy into");
  const std::string target = posix::absolute_path(arguments.operands[0]);
  const LocalPool pool = existing_pool(folder_to_back_up(arguments));
  if (pool.labels().empty()) {
    return fail("there is no pool in {} that you can read: name one with --dir, and run this as root or its owner",
                pool.folder.path);
  }
  if (target.starts_with(pool.folder.path + "/state/"))
    return fail("{} is inside the state that it would copy", target);
  if (const auto names = posix::list_folder(target); posix::exists(target) && (!names || !names->empty())) {
    return fail("{} exists already: name a new or empty folder", target);
  }
  ALLOT_TRY(posix::make_folders(posix::parent_folder(target)));
  std::string draft = target + ".partial-XXXXXX";
  if (::mkdtemp(draft.data()) == nullptr) return system_failure(target);
  Status filled = fill_backup(pool, draft);
  if (filled && ::rename(draft.c_str(), target.c_str()) != 0) filled = system_failure(target);
  if (!filled) {
    (void)posix::remove_tree(draft);
    return filled.error();
  }
  ALLOT_TRY(posix::sync_folder(posix::parent_folder(target)));
  fmt::print("Copied the state of {} to {}. It holds private keys.\n", join(pool.labels(), ", "), target);
  return 0;
}

}  // namespace

Command backup_command() {
  return {.name = "backup",
          .summary = "Copy the state of this host's daemons, while they run or not",
          .usage = "[options] FOLDER",
          .options = {kDirOption},
          .notes =
              "The copy appears whole or not at all. It is a pool folder: to restore, stop the pool, put the copy in\n"
              "its place, and run `allot up`. The configuration is not copied.",
          .examples = "allot backup /srv/backups/allot-$(date +%F)",
          .run = run_backup,
          .heading = Heading::admin};
}

}  // namespace allot::tools
