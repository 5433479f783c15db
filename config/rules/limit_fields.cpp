#include "config/rules/limit_fields.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/resources/amount.h"
#include "schema/resources/tres_text.h"

namespace allot::config {
namespace {

constexpr RuleKind kBound = RuleKind::bound;
constexpr RuleKind kGauge = RuleKind::gauge;
constexpr RuleKind kBudget = RuleKind::budget;

// CraneSched's limits are tested in the order of these rows. The spelling of ERR_TIME_TIMIT_BEYOND is its own.
// clang-format off
constexpr LimitField kLimitFields[] = {
    {"MaxJobsPerUser", Home::qos, kGauge, Per::user, Measure::jobs,
     "MaxJobsPerUser|MaxJobsPU|MaxJobs", "QOSMaxJobsPerUserLimit",
     "MaxJobsPerUser", "QosJobsResourceLimit", "ERR_MAX_JOB_COUNT_PER_USER"},
    {"MaxSubmitJobsPerUser", Home::qos, kGauge, Per::user, Measure::submitted,
     "MaxSubmitJobsPerUser|MaxSubmitJobsPU|MaxSubmitPU|MaxSubmitJobs|MaxSubmit", "QOSMaxSubmitJobPerUserLimit",
     "MaxSubmitJobsPerUser", "", "ERR_MAX_JOB_COUNT_PER_USER"},
    {"MaxCpusPerUser", Home::qos, kGauge, Per::user, Measure::cpus,
     "", "QOSMaxCpuPerUserLimit",
     "MaxCpusPerUser", "QosCpuResourceLimit", "ERR_CPUS_PER_TASK_BEYOND"},
    {"MaxTRESPerUser", Home::qos, kGauge, Per::user, Measure::tres,
     "MaxTRESPerUser|MaxTRESPU", "QOSMaxCpuPerUserLimit QOSMaxMemoryPerUser QOSMaxNodePerUserLimit QOSMax*PerUser",
     "MaxTresPerUser", "Qos*ResourceLimit", "ERR_TRES_PER_JOB_BEYOND"},
    {"MaxJobsPerAccount", Home::qos, kGauge, Per::account, Measure::jobs,
     "MaxJobsPerAccount|MaxJobsPA", "MaxJobsPerAccount",
     "MaxJobsPerAccount", "QosJobsResourceLimit", "ERR_MAX_JOB_COUNT_PER_ACCOUNT"},
    {"MaxSubmitJobsPerAccount", Home::qos, kGauge, Per::account, Measure::submitted,
     "MaxSubmitJobsPerAccount|MaxSubmitJobsPA|MaxSubmitPA", "MaxSubmitJobsPerAccount",
     "MaxSubmitJobsPerAccount", "", "ERR_MAX_JOB_COUNT_PER_ACCOUNT"},
    {"MaxTRESPerAccount", Home::qos, kGauge, Per::account, Measure::tres,
     "MaxTRESPerAccount|MaxTRESPA", "MaxCpuPerAccount MaxMemoryPerAccount MaxNodePerAccount Max*PerAccount",
     "MaxTresPerAccount", "Qos*ResourceLimit", "ERR_TRES_PER_JOB_BEYOND"},
    {"GrpJobs", Home::qos, kGauge, Per::home, Measure::jobs,
     "GrpJobs", "QOSGrpJobsLimit",
     "MaxJobs", "QosJobsResourceLimit", "ERR_QOS_JOB_COUNT_EXCEEDED"},
    {"GrpSubmitJobs", Home::qos, kGauge, Per::home, Measure::submitted,
     "GrpSubmitJobs|GrpSubmit", "QOSGrpSubmitJobsLimit",
     "MaxSubmitJobs", "", "ERR_QOS_JOB_COUNT_EXCEEDED"},
    {"GrpTRES", Home::qos, kGauge, Per::home, Measure::tres,
     "GrpTRES", "QOSGrpCpuLimit QOSGrpMemLimit QOSGrpNodeLimit QOSGrp*",
     "MaxTres", "Qos*ResourceLimit", "ERR_TRES_PER_JOB_BEYOND"},
    {"MaxWallDurationPerJob", Home::qos, kBound, Per::job, Measure::seconds,
     "MaxWall|MaxWallDurationPerJob", "QOSMaxWallDurationPerJobLimit",
     "MaxTimeLimitPerJob", "", "ERR_TIME_TIMIT_BEYOND"},
    {"GrpRunWall", Home::qos, kGauge, Per::home, Measure::seconds,
     "GrpRunWall", "",
     "MaxWall", "QosWallTimeLimit", "ERR_TIME_TIMIT_BEYOND"},
    {"GrpWall", Home::qos, kBudget, Per::home, Measure::seconds,
     "GrpWall", "QOSGrpWallLimit"},
    {"GrpTRESMins", Home::qos, kBudget, Per::home, Measure::tres_minutes,
     "GrpTRESMins", "QOSGrpCPUMinutesLimit QOSGrpMemoryMinutes QOSGrpNodeMinutes QOSGrp*Minutes"},
    {"GrpTRESRunMins", Home::qos, kGauge, Per::home, Measure::tres_minutes,
     "GrpTRESRunMins", "QOSGrpCPURunMinutesLimit QOSGrpMemoryRunMinutes QOSGrpNodeRunMinutes QOSGrp*RunMinutes"},
    {"MaxTRESPerJob", Home::qos, kBound, Per::job, Measure::tres,
     "MaxTRESPerJob|MaxTRES|MaxTRESPJ", "QOSMaxCpuPerJobLimit QOSMaxMemoryPerJob QOSMaxNodePerJobLimit QOSMax*PerJob",
     "", "", "ERR_TRES_PER_JOB_BEYOND"},
    {"MaxTRESPerNode", Home::qos, kBound, Per::node, Measure::tres,
     "MaxTRESPerNode|MaxTRESPN", "QOSMaxCpuPerNode QOSMaxMemoryPerNode QOSMaxNodePerJobLimit QOSMax*PerNode",
     "", "", "ERR_TRES_PER_JOB_BEYOND"},
    {"MaxTRESMinsPerJob", Home::qos, kBound, Per::job, Measure::tres_minutes,
     "MaxTRESMins|MaxTRESMinsPerJob|MaxTRESMinsPJ",
     "QOSMaxCpuMinutesPerJobLimit QOSMaxMemoryMinutesPerJob QOSMaxNodeMinutesPerJob QOSMax*MinutesPerJob"},
    {"MinTRESPerJob", Home::qos, RuleKind::minimum, Per::job, Measure::tres,
     "MinTRES|MinTRESPerJob|MinTRESPJ", "QOSMinCpuNotSatisfied QOSMinMemory QOSMinNode QOSMin*"},
    {"MaxTRESRunMinsPerUser", Home::qos, kGauge, Per::user, Measure::tres_minutes,
     "MaxTRESRunMinsPerUser|MaxTRESRunMinsPU|MaxTRESRunMins",
     "MaxCpuRunMinsPerUser MaxMemoryRunMinsPerUser MaxNodeRunMinsPerUser Max*RunMinsPerUser"},
    {"MaxTRESRunMinsPerAccount", Home::qos, kGauge, Per::account, Measure::tres_minutes,
     "MaxTRESRunMinsPerAccount|MaxTRESRunMinsPA",
     "MaxCpuRunMinsPerAccount MaxMemoryRunMinsPerAccount MaxNodeRunMinsPerAccount Max*RunMinsPerAccount"},
    {"GrpJobsAccrue", Home::qos, kGauge, Per::home, Measure::accruing, "GrpJobsAccrue"},
    {"MaxJobsAccruePerUser", Home::qos, kGauge, Per::user, Measure::accruing,
     "MaxJobsAccruePerUser|MaxJobsAccruePU|MaxJobsAccrue"},
    {"MaxJobsAccruePerAccount", Home::qos, kGauge, Per::account, Measure::accruing,
     "MaxJobsAccruePerAccount|MaxJobsAccruePA"},

    {"GrpJobs", Home::association, kGauge, Per::home, Measure::jobs,
     "GrpJobs", "AssocGrpJobsLimit"},
    {"GrpSubmitJobs", Home::association, kGauge, Per::home, Measure::submitted,
     "GrpSubmitJobs|GrpSubmit", "AssocGrpSubmitJobsLimit", "", "", "ERR_MAX_JOB_COUNT_PER_ACCOUNT"},
    {"GrpTRESMins", Home::association, kBudget, Per::home, Measure::tres_minutes,
     "GrpTRESMins", "AssocGrpCPUMinutesLimit AssocGrpMemMinutes AssocGrpNodeMinutes AssocGrp*Minutes"},
    {"GrpTRES", Home::association, kGauge, Per::home, Measure::tres,
     "GrpTRES", "AssocGrpCpuLimit AssocGrpMemLimit AssocGrpNodeLimit AssocGrp*"},
    {"GrpTRESRunMins", Home::association, kGauge, Per::home, Measure::tres_minutes,
     "GrpTRESRunMins", "AssocGrpCPURunMinutesLimit AssocGrpMemRunMinutes AssocGrpNodeRunMinutes AssocGrp*RunMinutes"},
    {"GrpWall", Home::association, kBudget, Per::home, Measure::seconds,
     "GrpWall", "AssocGrpWallLimit"},
    {"MaxJobsPerUser", Home::association, kGauge, Per::user, Measure::jobs,
     "MaxJobs", "AssocMaxJobsLimit"},
    {"MaxSubmitJobsPerUser", Home::association, kGauge, Per::user, Measure::submitted,
     "MaxSubmitJobs|MaxSubmit", "AssocMaxSubmitJobLimit", "", "", "ERR_MAX_JOB_COUNT_PER_USER"},
    {"MaxWallDurationPerJob", Home::association, kBound, Per::job, Measure::seconds,
     "MaxWall|MaxWallDurationPerJob", "AssocMaxWallDurationPerJobLimit", "", "", "ERR_TIME_TIMIT_BEYOND"},
    {"MaxTRESMinsPerJob", Home::association, kBound, Per::job, Measure::tres_minutes,
     "MaxTRESMins|MaxTRESMinsPerJob|MaxTRESMinsPJ",
     "AssocMaxCpuMinutesPerJobLimit AssocMaxMemMinutesPerJob AssocMaxNodeMinutesPerJob AssocMax*MinutesPerJob"},
    {"MaxTRESPerJob", Home::association, kBound, Per::job, Measure::tres,
     "MaxTRES|MaxTRESPerJob|MaxTRESPJ", "AssocMaxCpuPerJobLimit AssocMaxMemPerJob AssocMaxNodePerJobLimit AssocMax*PerJob",
     "", "", "ERR_TRES_PER_JOB_BEYOND"},
    {"MaxTRESPerNode", Home::association, kBound, Per::node, Measure::tres,
     "MaxTRESPerNode|MaxTRESPN", "AssocMaxCpuPerNode AssocMaxMemPerNode AssocMaxNodePerJobLimit AssocMax*PerNode",
     "", "", "ERR_TRES_PER_JOB_BEYOND"},
    {"MaxTRESRunMinsPerUser", Home::association, kGauge, Per::user, Measure::tres_minutes,
     "MaxTRESRunMins", "MaxCpuRunMinsPerUser MaxMemoryRunMinsPerUser MaxNodeRunMinsPerUser Max*RunMinsPerUser"},
    {"GrpJobsAccrue", Home::association, kGauge, Per::home, Measure::accruing, "GrpJobsAccrue"},
    {"MaxJobsAccruePerUser", Home::association, kGauge, Per::user, Measure::accruing, "MaxJobsAccrue"},

    {"PartitionMaxTresPerJob", Home::user_partition, kBound, Per::job, Measure::tres, "", "",
     "MaxTresPerJob", "Partition*ResourceLimit", "ERR_PARTITION_TRES_PER_JOB_BEYOND", 107},
    {"PartitionMaxWallPerJob", Home::user_partition, kBound, Per::job, Measure::seconds, "", "",
     "MaxWallPerJob", "UserPartitionWallTimeLimit", "ERR_PARTITION_TIME_BEYOND", 108, "", "MaxWallDurationPerJob"},
    {"PartitionMaxSubmitJobs", Home::user_partition, kGauge, Per::home, Measure::submitted, "", "",
     "MaxSubmitJobs", "UserPartitionJobsLimit", "ERR_PARTITION_MAX_SUBMIT_JOBS_PER_USER", 109,
     "GrpSubmitJobs", "MaxSubmitJobsPerUser"},
    {"PartitionMaxJobs", Home::user_partition, kGauge, Per::home, Measure::jobs, "", "",
     "MaxJobs", "UserPartitionJobsLimit", "", 0, "GrpJobs", "MaxJobsPerUser"},
    {"PartitionMaxWall", Home::user_partition, kGauge, Per::home, Measure::seconds, "", "",
     "MaxWall", "UserPartitionWallTimeLimit", "", 0, "GrpRunWall", "GrpRunWall"},
    {"PartitionMaxTres", Home::user_partition, kGauge, Per::home, Measure::tres, "", "",
     "MaxTres", "Partition*ResourceLimit", "", 0, "GrpTRES", "MaxTRESPerUser"},

    {"PartitionMaxTresPerJob", Home::account_partition, kBound, Per::job, Measure::tres, "", "",
     "MaxTresPerJob", "Partition*ResourceLimit", "ERR_PARTITION_TRES_PER_JOB_BEYOND", 107},
    {"PartitionMaxWallPerJob", Home::account_partition, kBound, Per::job, Measure::seconds, "", "",
     "MaxWallPerJob", "AccPartitionWallTimeLimit", "ERR_PARTITION_TIME_BEYOND", 108, "", "MaxWallDurationPerJob"},
    {"PartitionMaxSubmitJobs", Home::account_partition, kGauge, Per::home, Measure::submitted, "", "",
     "MaxSubmitJobs", "AccPartitionJobsLimit", "ERR_PARTITION_MAX_SUBMIT_JOBS_PER_ACCOUNT", 110,
     "GrpSubmitJobs", "MaxSubmitJobsPerAccount"},
    {"PartitionMaxJobs", Home::account_partition, kGauge, Per::home, Measure::jobs, "", "",
     "MaxJobs", "AccPartitionJobsLimit", "", 0, "GrpJobs", "MaxJobsPerAccount"},
    {"PartitionMaxWall", Home::account_partition, kGauge, Per::home, Measure::seconds, "", "",
     "MaxWall", "AccPartitionWallTimeLimit", "", 0, "GrpRunWall", "GrpRunWall"},
    {"PartitionMaxTres", Home::account_partition, kGauge, Per::home, Measure::tres, "", "",
     "MaxTres", "Partition*ResourceLimit", "", 0, "GrpTRES", "MaxTRESPerAccount"},
};
// clang-format on

constexpr Shorthand kShorthands[] = {
    {"GrpCPUs", "GrpTRES", "cpu"},
    {"GrpMem|GrpMemory", "GrpTRES", "mem"},
    {"GrpNodes", "GrpTRES", "node"},
    {"GrpCPUMins", "GrpTRESMins", "cpu"},
    {"GrpCPURunMins", "GrpTRESRunMins", "cpu"},
    {"MaxCPUs|MaxCPUsPerJob", "MaxTRESPerJob", "cpu"},
    {"MaxNodes|MaxNodesPerJob", "MaxTRESPerJob", "node"},
    {"MaxCPUMins|MaxCPUMinsPerJob", "MaxTRESMinsPerJob", "cpu"},
    {"MaxCPUsPerUser|MaxCPUsPU", "MaxTRESPerUser", "cpu"},
    {"MaxNodesPerUser|MaxNodesPU", "MaxTRESPerUser", "node"},
    {"MinCPUs|MinCPUsPerJob", "MinTRESPerJob", "cpu"},
};

std::string with_kind(std::string_view pattern, std::string_view kind) {
  std::string name(pattern);
  if (const size_t star = name.find('*'); star != std::string::npos) name.replace(star, 1, kind);
  return name;
}

std::string_view slurm_kind_of(std::string_view resource) {
  if (resource.starts_with(kGresPrefix)) return "GRES";
  if (resource.starts_with(kTokenPrefix)) return "License";
  if (resource.starts_with(kBurstBufferPrefix)) return "BB";
  if (resource == "billing") return "Billing";
  return resource == "energy" ? "Energy" : "Unknown";
}

}  // namespace

constexpr LimitField kTokenField{.name = "token", .slurm_reason = "Licenses"};
constexpr LimitField kBurstBufferField{.name = "BURST_BUFFER_SIZE", .slurm_reason = "BurstBufferResources"};
constexpr LimitField kJobsPerOwnerField{.name = "MAX_JOBS_PER_OWNER",
                                        .per = Per::user,
                                        .measure = Measure::submitted,
                                        .slurm_reason = "AssocMaxSubmitJobLimit",
                                        .error = "ERR_MAX_JOB_COUNT_PER_USER"};
constexpr LimitField kNamedField{.name = "LimitName", .slurm_reason = "AssociationResourceLimit"};
constexpr LimitField kCalendarField{.name = "LimitName", .slurm_reason = "AssociationResourceLimit"};
constexpr LimitField kBlockedField{.name = "Blocked",
                                   .kind = RuleKind::bound,
                                   .measure = Measure::jobs,
                                   .slurm_reason = "AssociationJobLimit",
                                   .error = "ERR_BLOCKED_ACCOUNT",
                                   .bar = "it is blocked until an admin unblocks it"};
constexpr LimitField kQosListField{.name = "QosList",
                                   .kind = RuleKind::bound,
                                   .measure = Measure::jobs,
                                   .slurm_reason = "InvalidQOS",
                                   .bar = "the job's QoS has been taken off the list; give the job another"};
constexpr LimitField kPartitionListField{
    .name = "AllowedPartition",
    .kind = RuleKind::bound,
    .measure = Measure::jobs,
    .slurm_reason = "AccountNotAllowed",
    .bar = "the job's partition has been taken off the list; give the job another"};

std::span<const LimitField> limit_fields() {
  return kLimitFields;
}

std::span<const Shorthand> limit_shorthands() {
  return kShorthands;
}

const LimitField* find_limit_field(Home home, std::string_view name) {
  for (const LimitField& field : kLimitFields) {
    if (field.home == home && field.name == name) return &field;
  }
  return nullptr;
}

std::string_view spelling(const LimitField& field, Dialect dialect) {
  const bool crane = dialect == Dialect::crane ? !field.crane.empty() : field.slurm.empty();
  const std::string_view all = crane ? field.crane : field.slurm;
  return all.substr(0, all.find('|'));
}

std::string crane_reason(const LimitField& field, std::string_view resource) {
  if (resource == "cpu") return with_kind(field.crane_reason, "Cpu");
  if (resource == "mem") return with_kind(field.crane_reason, "Mem");
  const bool has_name = resource.starts_with(kGresPrefix) || field.slurm_reason.empty() || !takes_tres(field);
  return has_name ? with_kind(field.crane_reason, "Gres") : "";
}

std::string slurm_reason(const LimitField& field, std::string_view resource) {
  const std::vector<std::string_view> names = split_exact(field.slurm_reason, ' ');
  if (names.size() < 4) return std::string(field.slurm_reason);
  const size_t place = resource == "cpu" ? 0 : resource == "mem" ? 1 : resource == "node" ? 2 : 3;
  return with_kind(names[place], slurm_kind_of(resource));
}

bool takes_tres(const LimitField& field) {
  return field.measure == Measure::tres || field.measure == Measure::tres_minutes;
}

bool scales_with_usage_factor(const LimitField& field) {
  return field.kind == RuleKind::budget || (field.kind == RuleKind::gauge && field.measure == Measure::tres_minutes);
}

bool covers(const Qos& qos, const LimitField& field, QosCovers mode) {
  if (mode == QosCovers::nothing) return false;
  const std::string_view name = mode == QosCovers::same_name ? field.covered_by : field.covered_by_in_source;
  return std::any_of(qos.limits.begin(), qos.limits.end(), [&](const StoredLimit& set) { return set.name == name; });
}

Tres maxima_of(const std::vector<StoredLimit>& limits, std::string_view name, std::string_view partition) {
  Tres maxima;
  for (const StoredLimit& limit : limits) {
    if (limit.name == name && limit.partition == partition) maxima[limit.resource] = limit.maximum;
  }
  return maxima;
}

std::string format_maxima(const LimitField& field, const Tres& maxima, Dialect dialect) {
  if (maxima.empty()) return "";
  if (takes_tres(field)) return format_tres(maxima, dialect == Dialect::crane ? TresStyle::colons : TresStyle::equals);
  const Amount maximum = maxima.begin()->second;
  return field.measure == Measure::seconds ? format_duration(Seconds{maximum.floor()}) : to_string(maximum);
}

}  // namespace allot::config
