// The steps that give a configuration its meaning, in the order that they must run.
#pragma once

#include "config/keys/loading.h"

namespace allot::config {

// Keys that have one fixed name, for the pool, its priorities and its jobs.
void read_pool_keys(Loading& loading);
// Prolog, JOB_WRAPPER and the site's other programs.
void read_hook_keys(Loading& loading);
// HEAD_ETCD and its relatives, and POWER_OFF_COMMAND.
void read_head_keys(Loading& loading);
// NAME_LIMIT and its relatives, and Licenses.
void read_token_keys(Loading& loading);
// GROUP_NAMES, and the quota of each.
void read_quota_keys(Loading& loading);
// NAME_LIMIT_DENIED_CODES and its relatives.
void read_denial_keys(Loading& loading);
// NUM_CPUS, MACHINE_RESOURCE_x, STARTD_ATTRS and the rest of a machine's shape.
void read_machine_keys(Loading& loading);
// NodeName and DownNodes.
void read_node_records(Loading& loading);
// Slurm's gres.conf and cgroup.conf, where they stand beside the configuration.
void read_gres_conf(Loading& loading);
void read_cgroup_conf(Loading& loading);
// JobSubmitPlugins, SUBMIT_REQUIREMENT_NAMES and PrivateData.
void read_site_policy_keys(Loading& loading);
// The burst buffer, and SLOT_WEIGHT.
void read_resource_keys(Loading& loading);
// NodeSet and PartitionName.
void read_partition_records(Loading& loading);
// LimitName and ReserveName.
void read_limit_records(Loading& loading);
// LicenseServer, as a part of read_token_keys().
void read_licence_servers(Loading& loading);
// Warns of a CLAIM_LEASE that is too long or too short for a pool with a standby head.
void report_lease_for_standby(Loading& loading);
// Warns of each cap or reserve on a licence that nothing defines.
void report_unknown_licences(Loading& loading);
// Warns of limits and weights on resources that no job is charged.
void report_uncounted_resources(Loading& loading);
// Warns where cgroup.conf confines jobs to a default that the site did not choose.
void report_small_default_memory(Loading& loading);
// Lists what no step has read, and warns of what looks like a typing error.
void report_unused_keys(Loading& loading);

// The pool's or a partition's PreemptMode. It warns of a mode that Allot lacks.
Result<PreemptMode> read_preempt_mode(std::string_view text, Loading& loading, std::string_view origin);
// The pool's or a partition's SelectTypeParameters. It lists the words that have no effect.
bool read_whole_cores(std::string_view text, Loading& loading, std::string_view origin);

}  // namespace allot::config
