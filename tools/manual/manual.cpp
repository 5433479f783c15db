#include "tools/manual/manual.h"

#include "schema/pool/pool_folder.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "tools/cli/dispatch.h"

namespace allot::tools {
namespace {

Status write_manual_file(const std::string& path, const std::string& text) {
  ALLOT_TRY(posix::make_folders(posix::parent_folder(path)));
  return posix::write_file_atomically(path, text, 0644, posix::Durability::unsynced);
}

Result<int> run_manual(const Arguments& arguments) {
  if (arguments.operands.size() != 1) return fail("name one folder to write into");
  const std::string& share = arguments.operands[0];
  ALLOT_TRY(write_manual_file(share + "/bash-completion/completions/allot", bash_completion(known_commands())));
  ALLOT_TRY(write_manual_file(share + "/man/man1/allot.1", overview_man_page(known_commands())));
  for (const Command& command : known_commands()) {
    if (command.hidden) continue;
    ALLOT_TRY(write_manual_file(fmt::format("{}/man/man1/allot-{}.1", share, command.name), man_page(command)));
  }
  for (const Role role : {Role::negotiator, Role::submit, Role::agent}) {
    const std::string program = daemon_program(role);
    ALLOT_ASSIGN(const posix::Finished help,
                 posix::run_program({{posix::program_folder() + "/" + program, "--help"}}, std::chrono::minutes(1)));
    if (!help.succeeded()) return fail("{} --help {}", program, help.failure());
    ALLOT_TRY(write_manual_file(
        fmt::format("{}/man/man8/{}.8", share, program),
        daemon_man_page(program, fmt::format("the {} of an Allot pool", role_in_words(role)), help.output)));
  }
  return 0;
}

}  // namespace

Command manual_command() {
  return {.name = "manual",
          .summary = "Write the man pages and bash completion beneath a folder",
          .usage = "FOLDER",
          .examples = "allot manual ~/.local/share",
          .run = run_manual,
          .hidden = true};
}

}  // namespace allot::tools
