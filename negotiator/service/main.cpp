// allot-negotiator: sums the pool's limits, and matches waiting jobs to machines.
#include "negotiator/service/service.h"
#include "negotiator/store/negotiator_store.h"
#include "schema/clock.h"
#include "schema/daemon/log.h"

namespace allot::negotiator {
namespace {

Status run_negotiator(Daemon& daemon) {
  ALLOT_ASSIGN(config::LoadedSettings loaded, load_configuration(daemon.option("config")));
  for (const std::string& warning : loaded.warnings) log::warning("{}", warning);
  ALLOT_ASSIGN(store::Database database, open_store(daemon.state_path("negotiator.db")));
  ALLOT_ASSIGN(std::vector<Row> rows, load_rows(database));
  ALLOT_ASSIGN(const uint64_t incarnation, begin_incarnation(database, read_clocks().wall));
  ALLOT_ASSIGN(NegotiatorCore core,
               NegotiatorCore::create({std::move(loaded.settings), incarnation, std::move(rows)}, read_clocks()));

  Service service(daemon, database, core);
  ALLOT_TRY(service.serve_web(core.policy().settings.network));
  ALLOT_TRY(daemon.listen_for_peers([&](const net::ConnectionPtr& peer) { service.on_peer(peer); }));
  service.wake();
  daemon.run([&] { service.shut_down(); });
  return {};
}

}  // namespace
}  // namespace allot::negotiator

int main(int argc, char** argv) {
  return allot::daemon_main(allot::Role::negotiator, argc, argv, allot::negotiator::run_negotiator);
}
