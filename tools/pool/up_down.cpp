#include "tools/pool/up_down.h"

#include <algorithm>
#include <csignal>

#include <sys/stat.h>
#include <unistd.h>

#include "config/settings.h"
#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/pool/address.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "tools/pilot/sites.h"
#include "tools/pool/local_pool.h"
#include "tools/pool/processes.h"

namespace allot::tools {
namespace {

constexpr size_t kMaxLocalAgents = 512;
constexpr Millis kStopPatience = Seconds{30};

// What `allot up` is to run with: each is the option if it is given, and else what the folder remembers.
struct UpChoices {
  std::string config;
  std::string listen;  // HOST:PORT, or empty for loopback
  std::string agents;
};

UpChoices remembered_choices(const PoolFolder& folder) {
  return {remembered(folder, "config-path").value_or(""), remembered(folder, "listen").value_or(""),
          remembered(folder, "local-agents").value_or("")};
}

Result<UpChoices> given_choices(const Arguments& arguments, UpChoices choices) {
  if (const auto config = arguments.value("config"))
    choices.config = config->empty() ? "" : posix::absolute_path(*config);
  if (const auto agents = arguments.value("agents")) choices.agents = *agents;
  if (const auto listen = arguments.value("listen"); listen == "loopback") {
    choices.listen.clear();
  } else if (listen) {
    ALLOT_ASSIGN(const Address address, parse_address(*listen));
    choices.listen = address.text();
  }
  return choices;
}

Status remember_choices(const PoolFolder& folder, const UpChoices& choices) {
  ALLOT_TRY(choose_listen_address(folder, choices.listen.empty() ? "loopback" : choices.listen));
  ALLOT_TRY(remember(folder, "config-path", choices.config));
  return remember(folder, "local-agents", choices.agents);
}

Result<Settings> checked_settings(const std::string& path) {
  if (path.empty()) return config::default_settings();
  ALLOT_ASSIGN(config::LoadedSettings loaded, config::load_settings(path));
  for (const std::string& warning : loaded.warnings) warn(warning);
  return std::move(loaded.settings);
}

Result<std::vector<std::string>> agents_wanted(const UpChoices& choices, const Settings& settings,
                                               const std::vector<std::string>& existing) {
  if (choices.agents == "none") return std::vector<std::string>();
  if (!choices.agents.empty() && choices.agents != "all") return expand_host_list(choices.agents);
  // The one agent keeps its name if the host's changes.
  if (settings.nodes.empty()) return existing.size() == 1 ? existing : std::vector{posix::host_name()};
  const auto listen = parse_address(choices.listen);
  const bool lists_other_machines = choices.agents != "all" && listen && !listen->is_loopback();
  std::vector<std::string> names;
  for (const NodeSpec& node : settings.nodes) {
    if (!lists_other_machines || node.name == posix::host_name() || contains(existing, node.name)) {
      names.push_back(node.name);
    }
  }
  return names;
}

Result<LocalPool> planned_pool(const PoolFolder& folder, const UpChoices& choices) {
  LocalPool pool = existing_pool(folder);
  pool.config = choices.config;
  ALLOT_ASSIGN(const Settings settings, checked_settings(choices.config));
  if (posix::exists(folder.joined_file())) {
    if (pool.labels().empty())
      return fail("{} joined a pool, but no daemon there has its identity.pem: restore it, or run `allot join`",
                  folder.path);
    if (!choices.agents.empty()) return fail("{} joined a pool, so only `allot join` adds agents to it", folder.path);
    if (!choices.listen.empty() && !pool.submitter)
      return fail("--listen: {} has only agents, which listen on no port", folder.path);
    if (!choices.config.empty() && pool.agents.empty())
      return fail("--config: {} has only a submit daemon, which is told the configuration by its negotiator",
                  folder.path);
    return pool;
  }
  pool.negotiator = pool.submitter = true;
  ALLOT_ASSIGN(pool.agents, agents_wanted(choices, settings, pool.agents));
  if (pool.agents.size() > kMaxLocalAgents) {
    return fail("that is {} agents on this one host, and {} is the limit: choose some with --agents, or give --listen",
                pool.agents.size(), kMaxLocalAgents);
  }
  for (const std::string& name : pool.agents) {
    if (!is_daemon_name(name)) return fail("'{}' cannot name an agent: use letters, digits, '.', '-' and '_'", name);
  }
  return pool;
}

// Present from `allot down --keep-jobs` until the agents are back.
std::string kept_jobs_mark(const PoolFolder& folder) {
  return folder.path + "/run/jobs-kept";
}

// No job stops. The negotiator goes first, while the agents are there to have their leases extended.
Result<size_t> stop_daemons_only(const PoolFolder& folder) {
  ALLOT_TRY(stop_keepers(folder, pilot_sites(folder), AndPilots::stay));
  size_t stopped = 0;
  for (const std::string& label : existing_pool(folder).labels()) {
    ALLOT_ASSIGN(const size_t count, stop_processes(folder, {label}, SIGTERM, kStopPatience));
    stopped += count;
  }
  return stopped;
}

void warn_if_closed_to_users(const PoolFolder& folder) {
  for (std::string path = folder.path; ::geteuid() == 0 && path != "/"; path = posix::parent_folder(path)) {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0 || (status.st_mode & S_IXOTH) != 0) continue;
    return warn(fmt::format("other users cannot enter {}; for a pool that they can use, give --dir {}", path,
                            kInstalledPoolFolder));
  }
}

void report_up(const LocalPool& pool, const std::vector<std::string>& started, const PoolHealth& health) {
  const std::string& path = pool.folder.path;
  for (const std::string& problem : health.problems) warn(problem);
  if (started.empty()) {
    fmt::print("The pool in {} is up already.\n", path);
  } else if (started.size() < pool.labels().size()) {
    fmt::print("Started {}. The pool in {} is up.\n", join(started, ", "), path);
  } else {
    fmt::print("The pool in {} is up.\n", path);
    warn_if_closed_to_users(pool.folder);
  }
  std::vector<std::string> machines = health.machines;
  std::sort(machines.begin(), machines.end(), host_name_less);
  fmt::print("  Machines:  {}\n", machines.empty() ? "none yet" : compress_host_list(machines));
  if (const auto listen = remembered(pool.folder, "listen"); listen && pool.negotiator) {
    fmt::print("  Listening: {} (`allot invite` adds a machine)\n", *listen);
  }
  if (!health.web_address.empty()) fmt::print("  Web page:  {}\n", health.web_address);
  fmt::print("  Shell:     . {}\n", posix::shell_quoted(pool.folder.env_file()));
}

// The agents that run here now, and that a new --config or --agents leaves out.
Result<std::vector<std::string>> surplus_agents(const LocalPool& wanted) {
  std::vector<std::string> names;
  for (const std::string& name : existing_pool(wanted.folder).agents) {
    ALLOT_ASSIGN(const auto running, running_process(wanted.folder, daemon_label(Role::agent, name)));
    if (running && !contains(wanted.agents, name)) names.push_back(name);
  }
  return names;
}

// Their jobs are requeued.
Result<size_t> sign_agents_off(const LocalPool& pool, const std::vector<std::string>& names) {
  if (names.empty()) return size_t{0};
  Seconds kill_wait = config::default_settings().kill_wait;
  if (!pool.config.empty()) {
    if (const auto loaded = config::load_settings(pool.config)) kill_wait = loaded->settings.kill_wait;
  }
  return stop_processes(pool.folder, LocalPool{.agents = names}.labels(), SIGUSR1, kill_wait + kStopPatience);
}

// Returns the labels of those that it started. If the new choices do not start, the old ones are put back.
Result<std::vector<std::string>> start_as_chosen(const LocalPool& pool, const UpChoices& choices,
                                                 const UpChoices& before, bool restart) {
  ALLOT_TRY(remember_choices(pool.folder, choices));
  size_t stopped = 0;
  if (restart || choices.config != before.config || choices.listen != before.listen) {
    ALLOT_ASSIGN(stopped, stop_daemons_only(pool.folder));
  }
  auto started = start_missing(pool);
  if (started) return started;
  ALLOT_TRY(remember_choices(pool.folder, before));
  if (stopped == 0) return started;
  const auto old_pool = planned_pool(pool.folder, before);
  if (old_pool && start_missing(*old_pool)) warn("the pool runs on as it was before");
  return started;
}

void start_keepers(const PoolFolder& folder) {
  for (const std::string& site : pilot_sites(folder)) {
    if (const Status kept = start_keeper(folder, site); !kept) warn(kept.error().message);
  }
}

Result<int> run_up(const Arguments& arguments) {
  if (!arguments.operands.empty())
    return fail("'{}' is not an option; a configuration goes after --config", arguments.operands[0]);
  const PoolFolder folder = chosen_folder(arguments);
  const UpChoices before = remembered_choices(folder);
  ALLOT_ASSIGN(const UpChoices choices, given_choices(arguments, before));
  ALLOT_ASSIGN(const LocalPool pool, planned_pool(folder, choices));

  ALLOT_ASSIGN(const posix::Descriptor control, take_control(folder));
  ALLOT_TRY(write_env_file(folder));
  ALLOT_ASSIGN(const auto surplus, surplus_agents(pool));
  LocalPool with_surplus = pool;
  with_surplus.agents.insert(with_surplus.agents.end(), surplus.begin(), surplus.end());
  const auto started = start_as_chosen(with_surplus, choices, before, arguments.has("restart"));
  if (!started) return started.error();
  ::unlink(kept_jobs_mark(folder).c_str());
  ALLOT_ASSIGN(PoolHealth health, await_ready(with_surplus, *started));
  if (!surplus.empty() && (choices.config != before.config || choices.agents != before.agents)) {
    ALLOT_TRY(sign_agents_off(pool, surplus));
    std::erase_if(health.machines, [&](const std::string& name) { return contains(surplus, name); });
    fmt::print("Stopped the agent of {}, and requeued its jobs.\n", compress_host_list(surplus));
  }
  start_keepers(folder);
  report_up(pool, *started, health);
  report_place(pool);
  return 0;
}

// An agent needs the other two daemons to have its jobs requeued, and a dead agent's jobs may still be running.
Status revive_for_requeue(LocalPool pool) {
  const auto has_pid_file = [&](const std::string& label) { return posix::exists(pool.folder.pid_file(label)); };
  if (!posix::exists(kept_jobs_mark(pool.folder))) {
    std::erase_if(pool.agents, [&](const std::string& name) { return !has_pid_file(daemon_label(Role::agent, name)); });
  }
  if (pool.agents.empty()) return {};
  if (!pool.config.empty() && !config::load_settings(pool.config)) {
    ALLOT_ASSIGN(const auto negotiator, running_process(pool.folder, "negotiator"));
    if (!negotiator) return fail("{} does not load; see `allot check`", pool.config);
  }
  ALLOT_ASSIGN(const auto started, start_missing(pool));
  if (!started.empty()) ALLOT_TRY(await_ready(pool, started));
  return {};
}

Result<size_t> stop_jobs_and_daemons(const PoolFolder& folder) {
  const LocalPool pool = existing_pool(folder);
  if (const Status revived = revive_for_requeue(pool); !revived) {
    warn("some jobs may not be requeued until the pool is up again: " + revived.error().message);
  }
  if (const Status ended = stop_keepers(folder, pilot_sites(folder), AndPilots::end); !ended) {
    warn(ended.error().message);
  }
  ALLOT_ASSIGN(const size_t agents, sign_agents_off(pool, pool.agents));
  ::unlink(kept_jobs_mark(folder).c_str());
  ALLOT_ASSIGN(const size_t others, stop_daemons_only(folder));
  return agents + others;
}

Result<int> run_down(const Arguments& arguments) {
  if (!arguments.operands.empty())
    return fail("'{}' is not an option; a folder goes after --dir", arguments.operands[0]);
  const PoolFolder folder = chosen_folder(arguments);
  if (!posix::is_folder(folder.path + "/state"))
    return fail("there is no pool in {}; name one with --dir", folder.path);
  ALLOT_ASSIGN(const posix::Descriptor control, take_control(folder));
  const bool keep_jobs = arguments.has("keep-jobs");
  ALLOT_ASSIGN(const size_t stopped, keep_jobs ? stop_daemons_only(folder) : stop_jobs_and_daemons(folder));
  if (keep_jobs && stopped > 0) ALLOT_TRY(posix::write_file_atomically(kept_jobs_mark(folder), ""));
  if (stopped == 0) {
    fmt::print("The pool in {} is down already.\n", folder.path);
  } else {
    fmt::print("The pool in {} is down.{}\n", folder.path,
               keep_jobs ? " Its jobs run on until their lease is out." : "");
    if (remembered(folder, "listen") || posix::exists(folder.joined_file()))
      fmt::print("Daemons and jobs on other machines run on.\n");
  }
  return 0;
}

}  // namespace

Command up_command() {
  return {
      .name = "up",
      .summary = "Start a pool on this host, or whichever of its daemons have died",
      .usage = "[options]",
      .options = {kDirOption,
                  {"config", 'c', Takes::value, "PATH", "the configuration file or folder"},
                  {"listen", 0, Takes::value, "HOST[:PORT]",
                   "accept other machines on this address (port 7618 and the next); `loopback` undoes it"},
                  {"agents", 0, Takes::value, "NAMES", "the agents to run here: all, none, or a list such as n[1-2]"},
                  {"restart", 0, Takes::nothing, "", "restart every daemon, as after an upgrade; no job stops"}},
      .notes =
          "It needs no configuration and no root. Started by root, the pool serves every user.\n"
          "The folder remembers --config, --listen and --agents. Changing either of the first two restarts the\n"
          "daemons, which stops no job. Each name in a NodeName= line gets an agent here; with --listen, only\n"
          "this host's name does.",
      .examples = "allot up\nallot up --dir /srv/pool --config site.conf\nallot up --listen 10.0.0.1 --agents none",
      .run = run_up,
      .heading = Heading::admin};
}

Command down_command() {
  return {.name = "down",
          .summary = "Stop this host's daemons, and requeue the jobs that run here",
          .usage = "[options]",
          .options = {kDirOption, {"keep-jobs", 0, Takes::nothing, "", "leave jobs running, for the next `allot up`"}},
          .notes = "The queue and the history are kept.",
          .examples = "allot down\nallot down --dir /srv/pool --keep-jobs",
          .run = run_down,
          .heading = Heading::admin};
}

}  // namespace allot::tools
