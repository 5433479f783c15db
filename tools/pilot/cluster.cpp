#include "tools/pilot/cluster.h"

#include <algorithm>
#include <array>

#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"

namespace allot::tools {
namespace {

constexpr std::string_view kPilotJobPrefix = "allot-";

// The token is a here-document, which no process list shows. The folder is open to other users because a pilot that
// runs as root serves them; the agent closes its own state. A site's own options may get it less than it asked for.
constexpr std::string_view kPilotScript = R"(#!/bin/sh
folder=$(mktemp -d "${{TMPDIR:-/tmp}}/allot-pilot.XXXXXX") && chmod 755 "$folder" || exit
slot() {{ sed -n "s/^$1 = //p" "${{_CONDOR_MACHINE_AD:-/dev/null}}" 2>/dev/null; }}
least() {{ case $2 in '' | 0* | *[!0-9]*) echo "$1" ;; *) echo $(($2 < $1 ? $2 : $1)) ;; esac; }}
cpus=$(least {cpus} "${{SLURM_CPUS_ON_NODE:-$(slot Cpus)}}")
memory=$(least {memory} "${{SLURM_MEM_PER_NODE:-$(slot Memory)}}")
export ALLOT_PILOT_GPUS={gpus}
{agent} --dir "$folder" --name {name} --cpus "$cpus" --memory "$memory" --idle-exit {idle} \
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

// Each is the start of NAME=VALUE. The keeper's own would hide pilots from a listing, change what is submitted or
// cancelled, or reach the pilot as if the cluster had set them.
constexpr std::string_view kWithheldVariables =
    "ALLOT_ SLURM_ SLURMD_ SQUEUE_ SBATCH_ SCANCEL_ SRUN_ _CONDOR_ CONDOR_CONFIG= CUDA_VISIBLE_DEVICES= "
    "ROCR_VISIBLE_DEVICES= HIP_VISIBLE_DEVICES= GPU_DEVICE_ORDINAL=";
constexpr std::string_view kAccessVariables = "SLURM_JWT= SLURM_CONF_SERVER= _CONDOR_SEC_";
constexpr std::string_view kAddressVariables =
    "SLURM_CONF= SLURM_CONF_SERVER= CONDOR_CONFIG= _CONDOR_CONDOR_HOST= _CONDOR_COLLECTOR_HOST= _CONDOR_SCHEDD_";

bool starts_with_any(std::string_view entry, std::string_view starts) {
  return std::ranges::any_of(split_exact(starts, ' '), [&](auto start) { return istarts_with(entry, start); });
}

Result<posix::Finished> run_cluster_command(const PilotSite& site, std::vector<std::string> words,
                                            std::string_view input = {}) {
  const std::string command = words[0];
  words[0] = site.commands + "/" + command;
  std::vector<std::string> environment = site.environment;
  for (std::string& entry : posix::current_environment()) {
    if (!starts_with_any(entry, kWithheldVariables) || starts_with_any(entry, kAccessVariables))
      environment.push_back(std::move(entry));
  }
  ALLOT_ASSIGN(posix::Finished finished,
               posix::run_program({std::move(words), std::move(environment)}, std::chrono::minutes(1), input));
  if (!finished.succeeded()) return fail("{} {}", command, finished.failure());
  return finished;
}

// A system's words for the state of a job.
struct StateWords {
  std::string_view queued;
  std::string_view held;
  bool (*is_turn)(std::string_view reason);  // whether it only waits for its turn
};

// Each line is a job's id, its name, its state and why it waits. A listing with any other line may lack a pilot.
Result<ClusterQueue> read_cluster_queue(const PilotSite& site, std::vector<std::string> command,
                                        const StateWords& words) {
  const std::string program = command[0];
  ALLOT_ASSIGN(const posix::Finished listed, run_cluster_command(site, std::move(command)));
  if (to_lower(listed.errors).find("error") != std::string::npos && trim(listed.output).empty())
    return fail("{} {}", program, listed.failure());
  ClusterQueue queue;
  const std::string prefix = std::string(kPilotJobPrefix) + pilot_prefix(site);
  for (const std::string& line : split_list(listed.output, "\n")) {
    const std::vector<std::string> fields = split_list(line, " ");
    if (fields.size() < 3 || line[0] < '0' || line[0] > '9')
      return fail("{} printed a line that is not a job: {}", program, printable(line.substr(0, 200)));
    if (!fields[1].starts_with(prefix)) continue;
    using State = ClusterJob::State;
    ClusterJob job{fields[0], State::running, join({fields.begin() + 3, fields.end()}, " ")};
    if (fields[2] == words.queued) job.state = State::queued;
    if (fields[2] == words.held) job.state = State::held;
    if (job.reason == "undefined" || job.reason == "None") job.reason.clear();
    job.blocked = !job.reason.empty() && !words.is_turn(job.reason);
    queue[fields[1].substr(kPilotJobPrefix.size())] = std::move(job);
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
  const auto is_turn = [](std::string_view reason) { return contains({"Priority", "Resources", "Prolog"}, reason); };
  return read_cluster_queue(
      site, {"squeue", "--noheader", "--all", "--format=%i %j %T %r", "--user=" + posix::current_user().name},
      {"PENDING", "SPECIAL_EXIT", is_turn});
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

// HTCondor gives the same reason whether its machines are busy or will never suit.
Result<ClusterQueue> list_in_htcondor(const PilotSite& site) {
  return read_cluster_queue(site,
                            {"condor_q", "-constraint", "AllotPilot =!= undefined && JobStatus != 4", "-af",
                             "ClusterId", "AllotPilot", "JobStatus", "LastRejMatchReason"},
                            {"1", "5", [](std::string_view) { return true; }});
}

Status cancel_in_htcondor(const PilotSite& site, const ClusterJob& job) {
  ALLOT_TRY(run_cluster_command(site, {"condor_rm", job.id}));
  return {};
}

constexpr std::array<ClusterSystem, 2> kClusterSystems{{
    {"slurm", "sbatch", submit_to_slurm, list_in_slurm, cancel_in_slurm},
    {"htcondor", "condor_submit", submit_to_htcondor, list_in_htcondor, cancel_in_htcondor},
}};

}  // namespace

Result<const ClusterSystem*> cluster_system(std::string_view name) {
  for (const ClusterSystem& system : kClusterSystems) {
    if (iequals(system.name, name)) return &system;
  }
  return fail("pilots run on slurm or htcondor, not on '{}'", name);
}

std::vector<std::string> cluster_address_variables() {
  std::vector<std::string> variables = posix::current_environment();
  std::erase_if(variables, [](const std::string& entry) { return !starts_with_any(entry, kAddressVariables); });
  return variables;
}

std::vector<std::string> ignored_submit_variables() {
  std::vector<std::string> names;
  for (const std::string& entry : posix::current_environment()) {
    if (entry.starts_with("SBATCH_")) names.push_back(entry.substr(0, entry.find('=')));
  }
  return names;
}

std::string pilot_script(const PilotSite& site, const std::string& name, const std::string& token) {
  return fmt::format(kPilotScript, fmt::arg("agent", posix::shell_quoted(site.agent)), fmt::arg("name", name),
                     fmt::arg("cpus", site.cpus), fmt::arg("gpus", site.gpus), fmt::arg("memory", site.memory_mib),
                     fmt::arg("idle", site.idle.count()), fmt::arg("working", pilot_working_time(site).count()),
                     fmt::arg("token", token));
}

Seconds pilot_working_time(const PilotSite& site) {
  return site.time - std::min(site.time / 10, Seconds{120});
}

}  // namespace allot::tools
