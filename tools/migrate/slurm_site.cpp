#include <algorithm>

#include "config/settings.h"
#include "schema/posix/files.h"
#include "tools/migrate/slurm_readers.h"

namespace allot::tools::migrate {

const std::string_view kSlurmExportScript = R"sh(#!/bin/bash
# Copies Slurm's configuration, and exports its state, into a folder for `allot migrate slurm`. It changes nothing in
# Slurm. Run it as root on the controller, with Slurm's own commands first on PATH.
# Usage: bash THIS FOLDER [SINCE], where the history begins at SINCE, by default two years ago.
set -euo pipefail
folder=${1:?give a folder}
since=${2:-$(date -d '2 years ago' +%F)}
unset SLURM_TIME_FORMAT SACCT_FORMAT
setting() { scontrol show config | awk -v key="$1" '$1 == key { print $3 }'; }
conf=$(setting SLURM_CONF)
mkdir -p "$folder/exports"
(cd "$(dirname "$conf")" && find -L . -maxdepth 3 -type f \( -name '*.conf' -o -name '*.lua' -o -path '*.d/*' \) \
  ! -name slurmdbd.conf -print0 | tar -ch --null -T -) | tar -x -C "$folder"
cp -L "$conf" "$folder/slurm.conf"
cd "$folder/exports"
date +%s >exported-at
setting NEXT_JOB_ID >next-job-id
scontrol -o show reservation >reservations.txt
scontrol -o show licenses >licences.txt
sinfo -ahR -o '%N: %E' >drained.txt
[[ $(setting AccountingStorageType) == *slurmdbd ]] || exit 0
sacctmgr dump "$(setting ClusterName)" file=accounts.cfg 2>&1 >/dev/null | sed "/^sacctmgr: [A-Za-z]* - '/d" >&2
qos=Name,Description,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags,UsageThreshold,UsageFactor
qos+=,LimitFactor,GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpJobsAccrue,GrpSubmit,GrpWall,MaxTRES,MaxTRESPerNode
qos+=,MaxTRESMins,MaxWall,MaxTRESPU,MaxJobsPU,MaxJobsAccruePU,MaxSubmitPU,MaxTRESPA,MaxJobsPA,MaxJobsAccruePA
qos+=,MaxSubmitPA,MinTRES,MinPrioThreshold
newer=MaxTRESRunMinsPerUser,MaxTRESRunMinsPerAccount
if sacctmgr show qos format=$newer >/dev/null 2>&1; then qos+=,$newer; fi
sacctmgr -P show qos format=$qos >qos.txt
scontrol -o show assoc_mgr flags=assoc,qos >usage.txt
jobs=JobID,JobIDRaw,User,UID,GID,Account,Partition,QOS,State,ExitCode,Submit,Eligible,Start,End,Timelimit,NodeList
jobs+=,NTasks,ReqTRES,AllocTRES,UserCPU,SystemCPU,MaxRSS,Reservation,WCKey,Constraints,Comment,WorkDir,JobName
SLURM_TIME_FORMAT=%s SLURM_BITSTR_LEN=0 sacct -aDP --noconvert --delimiter=$'\x1f' -S "$since" -o $jobs >jobs.txt
)sh";

namespace {
Status read_next_job_id(const Export& file, Site& site) {
  const std::optional<int64_t> next = parse_integer(trim(file.text));
  if (!next) return fail("{}:1: expected the NEXT_JOB_ID of `scontrol show config`", file.path);
  site.next_id = std::max(site.next_id, *next);
  return {};
}

Status read_account_dump(const Export& file, Site& site) {
  ALLOT_ASSIGN(site.accounts, parse_dump(file.text, file.path));
  return {};
}

Status note_drained_machines(const Export& file, Site& site) {
  return for_each_line(file, [&](std::string_view line, const std::string&) {
    if (!trim(line).empty())
      site.notes.push_back(fmt::format("Out of service in Slurm, but not here until `allot drain`: {}", trim(line)));
    return Status();
  });
}

// Where Slurm's default differs from Allot's in a way that jobs would notice.
void keep_slurms_defaults(const Settings& settings, Site& site) {
  const auto is_set = [&](std::string_view key) {
    return std::ranges::any_of(settings.values, [&](const auto& entry) { return iequals(entry.first, key); });
  };
  if (!is_set("SchedulerType")) site.settings.emplace_back("SchedulerType=sched/backfill");
  if (!is_set("MaxArraySize")) site.settings.emplace_back("MaxArraySize=1001");
  if (!is_set("DisableRootJobs")) site.settings.emplace_back("ALLOW_ROOT_JOBS = true");
  if (!is_set("PriorityType")) {
    const bool has_weights = std::ranges::any_of(
        settings.values, [](const auto& entry) { return istarts_with(entry.first, "PriorityWeight"); });
    site.settings.emplace_back(has_weights ? "PriorityType=priority/multifactor" : "PriorityType=priority/basic");
  }
  std::optional<int64_t> least;
  for (const NodeSpec& node : settings.nodes) {
    if (node.memory_mib) least = std::min(least.value_or(INT64_MAX), *node.memory_mib / node.cpus);
  }
  if (!is_set("DefMemPerCPU") && !is_set("DefMemPerNode") && least > 0) {
    site.settings.push_back(fmt::format("DefMemPerCPU={}", least.value_or(0)));
    site.notes.push_back(
        fmt::format("A job that asks for no memory gets {} MiB for each CPU, the least that any machine has, and not "
                    "a whole machine's.",
                    least.value_or(0)));
  }
  if (!settings.accounting.enforce_associations && !site.accounts.empty())
    site.notes.emplace_back(
        "Allot enforces the accounts' limits, which Slurm did not without AccountingStorageEnforce.");
}

// An admin who lets the old queue empty may have done so in slurm.conf.
void note_closed_partitions(const Settings& settings, Site& site) {
  for (const PartitionSpec& partition : settings.partitions) {
    if (partition.state != PartitionState::up)
      site.notes.push_back(
          fmt::format("Partition {} is not UP in slurm.conf, so it is not here either.", partition.name));
  }
}

}  // namespace

Result<Site> read_slurm_site(const std::string& folder) {
  Site site{.root_file = "slurm.conf"};
  if (!posix::exists(folder + "/slurm.conf")) return fail("{} has no slurm.conf", folder);
  ALLOT_ASSIGN(const config::LoadedSettings loaded, config::load_settings(folder + "/slurm.conf"));
  const Exports exports(folder, site.notes);
  const auto read = [&](std::string_view name, std::string_view what, Status (*reader)(const Export&, Site&)) {
    return exports.read(name, what, [&](const Export& file) { return reader(file, site); });
  };
  ALLOT_TRY(read("accounts.cfg", "accounts and users were", read_account_dump));
  // From 24.05 the dump has them too.
  if (std::ranges::count(site.accounts, DumpLine::Title::qos, &DumpLine::title) == 0)
    ALLOT_TRY(read("qos.txt", site.accounts.empty() ? "" : "QoS were", read_qos_table));
  ALLOT_TRY(exports.read("usage.txt", "past use and spent budgets were",
                         [&](const Export& file) { return read_association_usage(file, exports.date(), site); }));
  ALLOT_TRY(read("reservations.txt", "reservations were", read_reservations));
  ALLOT_TRY(read("licences.txt", "", read_remote_licences));
  ALLOT_TRY(read("drained.txt", "", note_drained_machines));
  ALLOT_TRY(read("jobs.txt", "the history was", read_job_table));
  ALLOT_TRY(read("next-job-id", "", read_next_job_id));
  site.next_id = std::max(site.next_id, loaded.settings.jobs.first_id);
  keep_slurms_defaults(loaded.settings, site);
  note_closed_partitions(loaded.settings, site);
  return site;
}

}  // namespace allot::tools::migrate
