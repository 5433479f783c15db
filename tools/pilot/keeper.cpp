#include "tools/pilot/keeper.h"

#include <csignal>
#include <cstdio>
#include <thread>

#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/posix/files.h"
#include "schema/posix/process_lock.h"
#include "schema/proto/membership.h"
#include "schema/proto/pool_calls.h"
#include "tools/pilot/cluster.h"
#include "tools/pilot/look.h"
#include "tools/pilot/sites.h"
#include "tools/pool/local_pool.h"

namespace allot::tools {
namespace {

// How long a pilot may wait in the cluster's queue.
constexpr Seconds kPilotTokenLifetime = std::chrono::hours(24 * 14);
constexpr Seconds kSignOffPatience{90};

void keeper_log(const std::string& line) {
  const std::string text = fmt::format("{} {}\n", format_timestamp(read_clocks().wall), printable(line));
  (void)posix::write_all(STDERR_FILENO, text);
}

class Keeper {
 public:
  Keeper(PoolFolder folder, PilotSite site, PilotBook book, const ClusterSystem& cluster)
      : folder_(std::move(folder)), site_(std::move(site)), book_(std::move(book)), stored_(book_), cluster_(cluster) {}

  Seconds poll() const { return site_.poll; }

  void take_turn() {
    const Status turn = look_and_act();
    const std::string trouble = turn ? "" : turn.error().message;
    if (trouble != trouble_) {
      if (book_.problem == trouble_ || !turn) book_.problem = trouble;
      keeper_log(turn ? "the pool and the cluster answer again" : trouble);
      trouble_ = trouble;
    }
    if (const Status stored = store_book(); !stored) keeper_log(stored.error().message);
  }

  Status end_all_pilots() {
    std::map<std::string, ClusterJob::State> told;
    for (const BootTime deadline = read_clocks().boot + kSignOffPatience; !book_.pilots.empty();) {
      ALLOT_ASSIGN(const ClusterQueue queue, cluster_.list(site_));
      if (queue.empty()) break;
      if (read_clocks().boot > deadline) return fail("{} pilots have not ended", queue.size());
      for (const auto& [name, job] : queue) {
        if (told.contains(name) && told[name] == job.state) continue;
        told[name] = job.state;
        cancel(job);
      }
      std::this_thread::sleep_for(Millis{500});
    }
    auto client = connect();
    for (Pilot& pilot : std::exchange(book_.pilots, {})) {
      pilot.cancelled = true;
      if (client) clear_up_after(*client, pilot);
    }
    return store_book();
  }

 private:
  Result<Client> connect() const { return impatient_client(folder_.socket(), Seconds{30}); }

  Status look_and_act() {
    // The cluster is asked first, so that the pool's word on a pilot that has ended is the later.
    ClusterQueue queue;
    if (!book_.pilots.empty()) {
      ALLOT_ASSIGN(queue, cluster_.list(site_));
    }
    ALLOT_ASSIGN(Client client, connect());
    ALLOT_ASSIGN(PilotLook look, look_at_pool(client, site_));
    look.queue = std::move(queue);
    const int64_t failures = book_.failures;
    const PilotSteps steps = plan_pilots(site_, book_, look, read_clocks().wall);
    if (!book_.delay.empty() && book_.delay != stored_.delay) keeper_log(book_.delay);
    for (const ClusterJob& job : steps.cancel) cancel(job);
    for (const Pilot& pilot : steps.ended) clear_up_after(client, pilot);
    if (!steps.forget.empty()) ALLOT_TRY(client.call<Done>(ActOnMachines{steps.forget, MachineAction::forget}));
    for (int64_t count = 0; count < steps.submit && book_.failures <= failures; ++count) ALLOT_TRY(submit(client));
    if (book_.failures > failures) {
      keeper_log(fmt::format("{}; no more pilots until {}", book_.problem, format_timestamp(book_.not_before)));
    }
    return {};
  }

  Status submit(Client& client) {
    const std::string name = fmt::format("{}{}", pilot_prefix(site_), book_.submitted + 1);
    const Invitation invitation{Role::agent, name, 1, site_.time + std::chrono::hours(1)};
    ALLOT_ASSIGN(const auto issued, client.call<IssuedJoinToken>(CreateJoinToken{invitation, kPilotTokenLifetime}));
    ++book_.submitted;
    book_.pilots.push_back({name});
    ALLOT_TRY(store_book());
    const Status submitted =
        cluster_.submit(site_, {name, pilot_script(site_, name, issued.token), script_file(name), output_file(name)});
    if (submitted) {
      keeper_log("submitted " + name);
    } else {
      // It stays in the book until the next look: a command that timed out may still have queued it.
      book_.pilots.back().cancelled = true;
      note_pilot_failure(site_, book_, submitted.error().message, read_clocks().wall);
    }
    return {};
  }

  void cancel(const ClusterJob& job) {
    const Status cancelled = cluster_.cancel(site_, job);
    keeper_log(cancelled ? "cancelled job " + job.id : cancelled.error().message);
  }

  void clear_up_after(Client& client, const Pilot& pilot) {
    keeper_log(pilot.name + " has ended");
    // It is refused for a pilot that never joined.
    (void)client.call<PoolMembers>(RevokeMembers{{pilot.name}});
    const auto output = posix::read_file(output_file(pilot.name));
    if (output && !pilot.useful && !pilot.cancelled) {
      const std::vector<std::string> lines = split_list(*output, "\n");
      for (const std::string& line : lines) keeper_log(pilot.name + ": " + line);
      if (!pilot.joined && !lines.empty() && book_.problem.starts_with(pilot.name + " ")) {
        book_.problem += ": " + lines.back();
      }
    }
    ::unlink(output_file(pilot.name).c_str());
    ::unlink(script_file(pilot.name).c_str());
  }

  Status store_book() {
    if (book_ == stored_) return {};
    ALLOT_TRY(write_pilot_book(folder_, site_.name, book_));
    stored_ = book_;
    return {};
  }

  std::string script_file(const std::string& name) const {
    return fmt::format("{}/{}.sh", folder_.state(keeper_label(site_.name)), name);
  }
  std::string output_file(const std::string& name) const { return fmt::format("{}/log/{}.out", folder_.path, name); }

  PoolFolder folder_;
  PilotSite site_;
  PilotBook book_;
  PilotBook stored_;
  const ClusterSystem& cluster_;
  std::string trouble_;
};

Status run_keeper(const PoolFolder& folder, const std::string& name, posix::Descriptor& report) {
  sigset_t stopping;
  sigemptyset(&stopping);
  for (const int number : {SIGTERM, SIGINT, SIGUSR1}) sigaddset(&stopping, number);
  ::sigprocmask(SIG_BLOCK, &stopping, nullptr);

  const std::string label = keeper_label(name);
  ALLOT_ASSIGN(PilotSite site, read_pilot_site(folder, name));
  ALLOT_ASSIGN(const auto lock, posix::try_lock(folder.lock_file(label)));
  if (!lock) return fail("the keeper of {} is running already", name);
  ALLOT_ASSIGN(PilotBook book, read_pilot_book(folder, name));
  ALLOT_ASSIGN(const ClusterSystem* cluster, cluster_system(site.system));
  ALLOT_TRY(posix::write_file_atomically(folder.pid_file(label), fmt::format("{}\n", ::getpid()), 0644));
  if (report) (void)posix::write_all(report.get(), "ready");
  report.reset();

  Keeper keeper(folder, std::move(site), std::move(book), *cluster);
  const timespec pause{.tv_sec = keeper.poll().count()};
  int received = -1;
  while (received < 0) {
    keeper.take_turn();
    received = ::sigtimedwait(&stopping, nullptr, &pause);
  }
  Status ended = received == SIGUSR1 ? keeper.end_all_pilots() : Status();
  ::unlink(folder.pid_file(label).c_str());
  return ended;
}

}  // namespace

Status keep_pilots(const PoolFolder& folder, const std::string& site, posix::Descriptor report) {
  Status kept = run_keeper(folder, site, report);
  if (!kept && report) (void)posix::write_all(report.get(), kept.error().message);
  return kept;
}

}  // namespace allot::tools
