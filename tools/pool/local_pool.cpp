#include "tools/pool/local_pool.h"

#include <algorithm>
#include <csignal>
#include <thread>

#include <sys/socket.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/pool/pool_place.h"
#include "schema/posix/files.h"
#include "schema/posix/network_file_systems.h"
#include "schema/posix/process.h"
#include "schema/proto/head.h"
#include "schema/proto/link_state.h"
#include "tools/pool/processes.h"

namespace allot::tools {
namespace {

constexpr Millis kOwnDaemonsPatience = Seconds{60};
constexpr Millis kOtherDaemonsPatience = Seconds{8};
constexpr Seconds kAnswerPatience{2};

Status write_if_changed(const std::string& path, const std::string& text) {
  if (const auto before = posix::read_file(path); before && *before == text) return {};
  return posix::write_file_atomically(path, text, 0644);
}

std::vector<std::string> daemon_command(const LocalPool& pool, Role role, const std::string& name) {
  std::vector<std::string> words = {posix::program_folder() + "/" + daemon_program(role)};
  if (role == Role::agent) words.insert(words.end(), {"--name", name});
  if (!pool.config.empty() && role == (pool.negotiator ? Role::negotiator : Role::agent)) {
    words.insert(words.end(), {"--config", pool.config});
  }
  return words;
}

Status start_together(const LocalPool& pool, const std::vector<std::pair<Role, std::string>>& daemons,
                      std::vector<std::string>& started) {
  std::vector<StartingProcess> starting;
  Status outcome;
  for (const auto& [role, name] : daemons) {
    const std::string label = daemon_label(role, name);
    ALLOT_ASSIGN(const auto running, running_process(pool.folder, label));
    if (running) continue;
    auto process = start_process(pool.folder, label, daemon_command(pool, role, name));
    if (!process) {
      outcome = process.error();
      break;
    }
    starting.push_back(*std::move(process));
  }
  for (const StartingProcess& process : starting) {
    const Status began = await_start(pool.folder, process);
    if (began) started.push_back(process.label);
    if (!began && outcome) outcome = began;
  }
  return outcome;
}

// A machine with no submit daemon cannot ask the pool, so each of its agents says whether it has got through.
Result<PoolHealth> ask_health(const LocalPool& pool) {
  if (pool.submitter) {
    ALLOT_ASSIGN(Client client, impatient_client(pool.folder.socket(), kAnswerPatience));
    return client.call<PoolHealth>(GetHealth{});
  }
  for (const std::string& agent : pool.agents) {
    ALLOT_ASSIGN(Client client,
                 impatient_client(pool.folder.socket(daemon_label(Role::agent, agent)), kAnswerPatience));
    ALLOT_ASSIGN(const auto link, client.call<LinkState>(GetLinkState{}));
    if (!link.connected)
      return fail("the agent {} has not reached the negotiator, and keeps trying: {}", agent,
                  link.problem.empty() ? "no answer yet" : link.problem);
  }
  return PoolHealth{.granting = true, .machines = pool.agents};
}

struct Unreadiness {
  std::string reason;
  bool ours = false;  // it is down to a daemon that was just started beside its negotiator
};

std::optional<Unreadiness> unreadiness(const LocalPool& pool, const std::vector<std::string>& started,
                                       const Result<PoolHealth>& health) {
  if (!health) return Unreadiness{health.error().message, pool.negotiator};
  std::optional<Unreadiness> found;
  for (const std::string& agent : pool.agents) {
    if (contains(health->machines, agent)) continue;
    const std::string label = daemon_label(Role::agent, agent);
    found = {fmt::format("the agent {} has not reported; see {}", agent, pool.folder.log_file(label)),
             pool.negotiator && contains(started, label)};
    if (found->ours) break;
  }
  if (found || health->granting) return found;
  return Unreadiness{fmt::format("no job starts until these submit daemons report, or their lease runs out: {}",
                                 join(health->awaited_submitters, ", "))};
}

// A standby passes calls on before the active head has seen that it is ready.
bool is_unseen_standby(const PoolFolder& folder) {
  const auto bytes = posix::read_file(folder.head_file());
  const auto own = bytes ? wire::decode<HeadFile>(*bytes) : std::nullopt;
  if (!own) return false;
  auto client = impatient_client(folder.socket(), kAnswerPatience);
  const Result<HeadList> list = client ? client->call<HeadList>(ListHeads{}) : client.error();
  return !list || std::ranges::none_of(list->heads, [&](const HeadStatus& head) {
    return head.address == own->address && (head.active || (head.negotiator_ready && head.queue_ready));
  });
}

// Beside the build's bin/, or where it is installed.
std::string borrowed_names_folder() {
  const std::string prefix = posix::parent_folder(posix::program_folder());
  const std::string installed = prefix + "/lib/allot/compat";
  return posix::is_folder(installed) ? installed : prefix + "/compat";
}

}  // namespace

PoolFolder chosen_folder(const Arguments& arguments) {
  const auto given = arguments.value("dir");
  return given ? PoolFolder{posix::absolute_path(*given)} : default_pool_folder();
}

std::optional<std::string> remembered(const PoolFolder& folder, std::string_view choice) {
  const auto text = posix::read_file(fmt::format("{}/{}", folder.path, choice));
  if (!text) return std::nullopt;
  return std::string(trim(*text));
}

Status remember(const PoolFolder& folder, std::string_view choice, const std::string& value) {
  return write_if_changed(fmt::format("{}/{}", folder.path, choice), value + "\n");
}

std::vector<std::string> LocalPool::labels() const {
  std::vector<std::string> all;
  if (negotiator) all.push_back(daemon_label(Role::negotiator, ""));
  if (submitter) all.push_back(daemon_label(Role::submit, ""));
  for (const std::string& agent : agents) all.push_back(daemon_label(Role::agent, agent));
  return all;
}

Result<Client> impatient_client(const std::string& socket, Seconds patience) {
  ALLOT_ASSIGN(Client client, Client::connect_to(socket));
  const timeval limit{.tv_sec = patience.count()};
  ::setsockopt(client.descriptor(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  return client;
}

LocalPool existing_pool(const PoolFolder& folder) {
  const auto has = [&](Role role) { return posix::exists(folder.state(daemon_label(role, "")) + "/identity.pem"); };
  // A queue whose daemon has lost its identity must not be passed over in silence.
  const bool has_queue = posix::exists(folder.state("submitd") + "/queue.db");
  return {folder, has(Role::negotiator), has(Role::submit) || has_queue, agents_in(folder),
          remembered(folder, "config-path").value_or("")};
}

Result<std::vector<std::string>> start_missing(const LocalPool& pool) {
  std::vector<std::string> started;
  // The negotiator goes first: it makes the key that the others' certificates are signed with.
  Status outcome = pool.negotiator ? start_together(pool, {{Role::negotiator, ""}}, started) : Status();
  std::vector<std::pair<Role, std::string>> others;
  if (pool.submitter) others.emplace_back(Role::submit, "");
  for (const std::string& agent : pool.agents) others.emplace_back(Role::agent, agent);
  if (outcome) outcome = start_together(pool, others, started);
  if (outcome) return started;
  ALLOT_TRY(stop_processes(pool.folder, started, SIGTERM, kOwnDaemonsPatience));
  return outcome.error();
}

Result<PoolHealth> await_ready(const LocalPool& pool, const std::vector<std::string>& started) {
  const BootTime began = read_clocks().boot;
  while (true) {
    const bool unseen = !started.empty() && is_unseen_standby(pool.folder);
    Result<PoolHealth> health = ask_health(pool);
    auto lacking = unreadiness(pool, started, health);
    if (!lacking && unseen)
      lacking = {fmt::format("this head does not stand by yet; see {}", pool.folder.log_file("negotiator"))};
    if (!lacking) return health;
    for (const std::string& label : started) {
      ALLOT_ASSIGN(const auto running, running_process(pool.folder, label));
      if (!running) return fail("{} ended just after it started; see {}", label, pool.folder.log_file(label));
    }
    const Millis waited = read_clocks().boot - began;
    if (lacking->ours && waited > kOwnDaemonsPatience) return fail("the pool is not ready: {}", lacking->reason);
    if (!lacking->ours && waited > kOtherDaemonsPatience) {
      warn(lacking->reason);
      return health ? *health : PoolHealth{};
    }
    std::this_thread::sleep_for(Millis{5} + waited / 20);
  }
}

void report_place(const LocalPool& pool) {
  for (const std::string& label : pool.labels()) {
    if (const auto warning = network_state_warning(pool.folder, label)) return warn(*warning);
  }
  if (pool.folder.path != stand_in_pool_folder().path) return;
  if (const auto kind = posix::network_file_system(pool_folder_in_home().path)) {
    fmt::print(
        "Your home is on {}, so the pool is kept on this host's own disk. Some sites clear old files from /var/tmp.\n",
        *kind);
  }
}

Status write_env_file(const PoolFolder& folder) {
  return write_if_changed(
      folder.env_file(),
      fmt::format("# Source this to point Allot's commands, and the names that it borrows, at this pool.\n"
                  "export ALLOT_DIR={}\nunset ALLOT_SOCKET\nexport PATH={}:{}:\"$PATH\"\n",
                  posix::shell_quoted(folder.path), posix::shell_quoted(posix::program_folder()),
                  posix::shell_quoted(borrowed_names_folder())));
}

}  // namespace allot::tools
