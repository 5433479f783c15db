// allot-negotiator: sums the pool's limits, and matches waiting jobs to machines.
#include "negotiator/service/service.h"
#include "negotiator/store/limit_tables.h"
#include "negotiator/store/negotiator_store.h"
#include "schema/base/clock.h"
#include "schema/daemon/log.h"
#include "schema/posix/files.h"

namespace allot::negotiator {
namespace {

Result<store::Database> open_own_store(const Daemon& daemon, store::CommitLog* log) {
  const std::string path = daemon.state_path("negotiator.db");
  std::vector<std::string> signs{daemon.state_path("web-port"), daemon.state_path("members")};
  // This one outlasts a state folder that was removed on purpose, so alone it says nothing of a missing database.
  if (posix::exists(path)) signs.push_back(daemon.folder().negotiator_address_file());
  return open_store(path, std::move(signs), log);
}

// A standby read `loaded` when it started, which may be long ago.
void read_configuration_again(const Daemon& daemon, config::LoadedSettings& loaded) {
  Result<config::LoadedSettings> fresh = load_configuration(daemon.option("config"));
  if (!fresh) return log::error("the configuration no longer loads, and is passed over: {}", fresh.error().message);
  fresh->settings.head = loaded.settings.head;
  loaded = *std::move(fresh);
}

Status run_negotiator(Daemon& daemon, head::Head& head, config::LoadedSettings loaded) {
  if (head.term() != 0) read_configuration_again(daemon, loaded);
  for (const std::string& warning : loaded.warnings) log::warning("{}", warning);
  ALLOT_ASSIGN(const bool own_settings_differ, adopt_kept_settings(head, loaded.settings));
  ALLOT_ASSIGN(store::Database database, open_own_store(daemon, head.log()));
  ALLOT_ASSIGN(std::vector<StoredRow> rows, load_rows(database));
  std::vector<StoredRow> credentials;
  for (const StoredRow& row : rows) {
    if (row.table == Table::web_credentials) credentials.push_back(row);
  }
  ALLOT_ASSIGN(std::vector<LimitLevels> levels, load_limit_levels(database));
  ALLOT_ASSIGN(const uint64_t incarnation, begin_incarnation(database, read_clocks().wall));
  ALLOT_ASSIGN(NegotiatorCore core,
               NegotiatorCore::create({std::move(loaded.settings), incarnation, std::move(rows), std::move(levels)},
                                      read_clocks()));

  Service service(daemon, database, core, head, own_settings_differ);
  ALLOT_TRY(service.restore_web(credentials));
  ALLOT_TRY(service.serve_web(core.policy().settings.network));
  ALLOT_TRY(service.listen());
  service.wake();
  daemon.run([&] { service.shut_down(); });
  return {};
}

int negotiator_main(int argc, char** argv) {
  config::LoadedSettings loaded;
  head::Head head(Role::negotiator, [&](const DaemonOptions& options) -> Result<HeadSettings> {
    const auto path = options.find("config");
    ALLOT_ASSIGN(loaded, load_configuration(path == options.end() ? std::nullopt : std::optional(path->second)));
    return loaded.settings.head;
  });
  const auto serve = [&](Daemon& daemon) { return run_negotiator(daemon, head, std::move(loaded)); };
  return daemon_main(Role::negotiator, argc, argv, serve, {}, &head);
}

}  // namespace
}  // namespace allot::negotiator

int main(int argc, char** argv) {
  return allot::negotiator::negotiator_main(argc, argv);
}
