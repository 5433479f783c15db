// allot-submitd: keeps one queue of jobs, and serves the tools on its host. On a login node it does only the second.
#include "schema/head/head.h"
#include "submit/service/login_node.h"
#include "submit/service/submit_service.h"

namespace allot::submit {
namespace {

Status serve(Daemon& daemon, head::Head& head) {
  if (daemon.self().role == Role::login) return serve_login_node(daemon);
  ALLOT_ASSIGN(QueueStore store,
               QueueStore::open(daemon.state_path("queue.db"), {daemon.state_path("address")}, head.log()));
  ALLOT_ASSIGN(QueueImage image, store.load());
  SubmitService service(daemon, std::move(store));
  ALLOT_TRY(service.start(std::move(image)));
  daemon.run([&] { service.stop(); });
  return service.failure();
}

}  // namespace
}  // namespace allot::submit

int main(int argc, char** argv) {
  allot::head::Head head(allot::Role::submit);
  const auto serve = [&](allot::Daemon& daemon) { return allot::submit::serve(daemon, head); };
  return allot::daemon_main(allot::Role::submit, argc, argv, serve, {}, &head);
}
