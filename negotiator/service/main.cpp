// allot-negotiator: sums the pool's limits, and matches waiting jobs to machines.
#include "negotiator/service/service.h"
#include "negotiator/store/limit_tables.h"
#include "negotiator/store/negotiator_store.h"
#include "schema/base/clock.h"
#include "schema/daemon/log.h"
#include "schema/posix/files.h"

namespace allot::negotiator {
namespace {

Result<store::Database> open_own_store(const Daemon& daemon) {
  const std::string path = daemon.state_path("negotiator.db");
  std::vector<std::string> signs{daemon.state_path("web-port"), daemon.state_path("members")};
  // This one outlasts a state folder that was removed on purpose, so alone it says nothing of a missing database.
  if (posix::exists(path)) signs.push_back(daemon.folder().negotiator_address_file());
  return open_store(path, std::move(signs));
}

Status run_negotiator(Daemon& daemon) {
  ALLOT_ASSIGN(config::LoadedSettings loaded, load_configuration(daemon.option("config")));
  for (const std::string& warning : loaded.warnings) log::warning("{}", warning);
  ALLOT_ASSIGN(store::Database database, open_own_store(daemon));
  ALLOT_ASSIGN(std::vector<StoredRow> rows, load_rows(database));
  ALLOT_ASSIGN(std::vector<LimitLevels> levels, load_limit_levels(database));
  ALLOT_ASSIGN(const uint64_t incarnation, begin_incarnation(database, read_clocks().wall));
  ALLOT_ASSIGN(NegotiatorCore core,
               NegotiatorCore::create({std::move(loaded.settings), incarnation, std::move(rows), std::move(levels)},
                                      read_clocks()));

  Service service(daemon, database, core);
  ALLOT_TRY(service.serve_web(core.policy().settings.network));
  ALLOT_TRY(service.listen());
  service.wake();
  daemon.run([&] { service.shut_down(); });
  return {};
}

}  // namespace
}  // namespace allot::negotiator

int main(int argc, char** argv) {
  return allot::daemon_main(allot::Role::negotiator, argc, argv, allot::negotiator::run_negotiator);
}
