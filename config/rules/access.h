// Which account, QoS, partition, template and reservation a job may use.
#pragma once

#include <string>
#include <vector>

#include "config/rules/admission.h"
#include "schema/base/result.h"

namespace allot::config {

// The account that the job names, or that its accounting group does, or else its owner's default.
Result<std::string> choose_account(const Rulebook& rules, const Application& application);

// Whether an HTCondor accounting group stands for this account. None stands for root.
bool group_names_account(std::string_view group, std::string_view account);

// The partitions that the job names, or the one that it gets by default. In a pool with none, that is "".
Result<std::vector<std::string>> choose_partitions(const Rulebook& rules, const Request& request);

// The QoS that the job names, or its association's default.
Result<std::string> choose_qos(const Rulebook& rules, const JobFacts& facts);

struct ClosedPartition {
  std::string reason;  // Slurm's name
  std::string field;
  std::string words;  // what follows "partition NAME"
  RefusalCause cause{};
};

// Whether the partition's own fields keep out the job's account or QoS, or a job with no reservation.
std::optional<ClosedPartition> closed_partition(const Rulebook& rules, const PartitionSpec& partition,
                                                const JobFacts& facts);

// Whether these facts, which are complete, may be used together.
Status check_partition_access(const Rulebook& rules, const JobFacts& facts, const Application& application);

// Whether the reservation's users, accounts and groups let in a job with these facts.
bool is_guest(const Rulebook& rules, const Reservation& reservation, const JobFacts& facts,
              const std::vector<std::string>& groups);

// Checks facts.reservation and spells it as the store does. A job with no partition takes the reservation's.
Status enter_reservation(const Rulebook& rules, const Application& application, WallTime now, JobFacts& facts);

// Those of a user's Unix groups that a magnetic reservation lets in or keeps out.
std::vector<std::string> groups_in_magnetic_reservations(const Rulebook& rules, const std::vector<std::string>& groups);

// The magnetic reservations in force that a job which names none may use, if it has these facts and tokens.
std::vector<const Reservation*> reservations_attracting(const Rulebook& rules, const JobFacts& facts,
                                                        const Tres& tokens, const std::vector<std::string>& groups,
                                                        WallTime now);

// Sets the resource pool, the priority level and the template's restrictions.
Status apply_template(const Rulebook& rules, const Application& application, Admission& admission);

}  // namespace allot::config
