#include "tools/pilot/cluster.h"

#include <algorithm>
#include <array>

#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "schema/text.h"
#include "schema/units.h"

namespace allot::tools {
namespace {

constexpr std::string_view kPilotJobPrefix = "allot-";

// The token is a here-document, which no process list shows. The folder is open to other users because a pilot that
// runs as root serves them; the agent closes its own state.
constexpr std::string_view kPilotScript = R"(#!/bin/sh
folder=$(mktemp -d "${{TMPDIR:-/tmp}}/allot-pilot.XXXXXX") && chmod 755 "$folder" || exit
{agent} --dir "$folder" --name {name} --cpus {cpus} --memory {memory} --idle-exit {idle} \
  --retires-at $(($(date +%s) + {working})) --join - <<'TOKEN' &
{token}
TOKEN
agent=$!
trap 'signalled=1; kill -TERM $agent' TERM INT
while signalled=; wait $agent; code=$?; [ -n "$signalled" ]; do :; done
cat "$folder"/log/*.log 2>/dev/null
rm -rf "$folder"
exit $code
)";

Result<std::string> run_cluster_command(const PilotSite& site, std::vector<std::string> words,
                                        std::string_view input = {}) {
  const std::string command = words[0];
  words[0] = site.commands + "/" + command;
  std::vector<std::string> environment = site.environment;
  for (std::string& variable : posix::current_environment()) {
    if (!variable.starts_with("ALLOT_")) environment.push_back(std::move(variable));
  }
  ALLOT_ASSIGN(posix::Finished finished,
               posix::run_program({std::move(words), std::move(environment)}, std::chrono::minutes(1), input));
  if (!finished.succeeded()) return fail("{} {}", command, finished.failure());
  return std::move(finished.output);
}

// Each line is a job's id, its name and its state.
ClusterQueue read_cluster_queue(const PilotSite& site, std::string_view text, std::string_view queued,
                                std::string_view held) {
  ClusterQueue queue;
  const std::string prefix = std::string(kPilotJobPrefix) + pilot_prefix(site);
  for (const std::string& line : split_list(text, "\n")) {
    const std::vector<std::string> fields = split_list(line, " ");
    if (fields.size() != 3 || !fields[1].starts_with(prefix)) continue;
    using State = ClusterJob::State;
    const State state = fields[2] == queued ? State::queued : fields[2] == held ? State::held : State::running;
    queue[fields[1].substr(kPilotJobPrefix.size())] = {fields[0], state};
  }
  return queue;
}

Status submit_to_slurm(const PilotSite& site, const PilotJob& job) {
  std::vector<std::string> words = {"sbatch",
                                    "--nodes=1",
                                    "--ntasks=1",
                                    "--no-requeue",
                                    "--chdir=/",
                                    "--output=" + job.output_file,
                                    fmt::format("--cpus-per-task={}", site.cpus),
                                    fmt::format("--mem={}M", site.memory_mib),
                                    "--time=" + format_duration(site.time)};
  if (site.gpus > 0) words.push_back(fmt::format("--gres=gpu:{}", site.gpus));
  words.insert(words.end(), site.extra.begin(), site.extra.end());
  words.push_back(fmt::format("--job-name={}{}", kPilotJobPrefix, job.name));
  ALLOT_TRY(run_cluster_command(site, std::move(words), job.script));
  return {};
}

Result<ClusterQueue> list_in_slurm(const PilotSite& site) {
  ALLOT_ASSIGN(const std::string text, run_cluster_command(site, {"squeue", "--noheader", "--all", "--format=%i %j %T",
                                                                  "--user=" + posix::current_user().name}));
  return read_cluster_queue(site, text, "PENDING", "SPECIAL_EXIT");
}

// A plain scancel signals the pilot's own jobs as well, and they would seem to have ended by themselves.
Status cancel_in_slurm(const PilotSite& site, const ClusterJob& job) {
  std::vector<std::string> words = {"scancel", job.id};
  if (job.state == ClusterJob::State::running) words = {"scancel", "--batch", "--signal=TERM", job.id};
  ALLOT_TRY(run_cluster_command(site, std::move(words)));
  return {};
}

Status submit_to_htcondor(const PilotSite& site, const PilotJob& job) {
  ALLOT_TRY(posix::write_file_atomically(job.script_file, job.script, 0700));
  const std::string description = fmt::format(
      "executable = {}\nshould_transfer_files = YES\ntransfer_output_files = \"\"\n"
      "output = {}\nerror = {}\nrequest_cpus = {}\nrequest_memory = {}\n{}{}\n+AllotPilot = \"{}{}\"\nqueue\n",
      job.script_file, job.output_file, job.output_file, site.cpus, site.memory_mib,
      site.gpus > 0 ? fmt::format("request_gpus = {}\n", site.gpus) : "", join(site.extra, "\n"), kPilotJobPrefix,
      job.name);
  ALLOT_TRY(run_cluster_command(site, {"condor_submit", "-"}, description));
  return {};
}

Result<ClusterQueue> list_in_htcondor(const PilotSite& site) {
  ALLOT_ASSIGN(const std::string text,
               run_cluster_command(site, {"condor_q", "-constraint", "AllotPilot =!= undefined && JobStatus != 4",
                                          "-af", "ClusterId", "AllotPilot", "JobStatus"}));
  return read_cluster_queue(site, text, "1", "5");
}

Status cancel_in_htcondor(const PilotSite& site, const ClusterJob& job) {
  ALLOT_TRY(run_cluster_command(site, {"condor_rm", job.id}));
  return {};
}

constexpr std::array<ClusterSystem, 2> kClusterSystems{{
    {"slurm", "sbatch", "SLURM_CONF", submit_to_slurm, list_in_slurm, cancel_in_slurm},
    {"htcondor", "condor_submit", "CONDOR_CONFIG", submit_to_htcondor, list_in_htcondor, cancel_in_htcondor},
}};

}  // namespace

Result<const ClusterSystem*> cluster_system(std::string_view name) {
  for (const ClusterSystem& system : kClusterSystems) {
    if (iequals(system.name, name)) return &system;
  }
  return fail("pilots run on slurm or htcondor, not on '{}'", name);
}

std::string pilot_script(const PilotSite& site, const std::string& name, const std::string& token) {
  return fmt::format(kPilotScript, fmt::arg("agent", posix::shell_quoted(site.agent)), fmt::arg("name", name),
                     fmt::arg("cpus", site.cpus), fmt::arg("memory", site.memory_mib),
                     fmt::arg("idle", site.idle.count()), fmt::arg("working", pilot_working_time(site).count()),
                     fmt::arg("token", token));
}

Seconds pilot_working_time(const PilotSite& site) {
  return site.time - std::min(site.time / 10, Seconds{120});
}

}  // namespace allot::tools
