// The flags of a QoS, by name.
#pragma once

#include <string>
#include <string_view>

#include "schema/proto/accounts.h"

namespace allot::config {

struct QosFlag {
  std::string_view name;
  bool Qos::*member = nullptr;
};

// In the order that sacctmgr shows them.
inline constexpr QosFlag kQosFlags[] = {
    {"DenyOnLimit", &Qos::deny_on_limit},
    {"EnforceUsageThreshold", &Qos::enforce_usage_threshold},
    {"NoReserve", &Qos::no_reserve},
    {"PartitionMaxNodes", &Qos::partition_max_nodes},
    {"PartitionMinNodes", &Qos::partition_min_nodes},
    {"OverPartQOS", &Qos::over_partition_qos},
    {"PartitionTimeLimit", &Qos::partition_time_limit},
    {"RequiresReservation", &Qos::requires_reservation},
    {"NoDecay", &Qos::no_decay},
    {"Relative", &Qos::relative},
    {"UsageFactorSafe", &Qos::usage_factor_safe},
};

// In the order of QosPreemptMode.
inline constexpr std::string_view kQosPreemptModes[] = {"cluster", "off", "requeue", "cancel"};

// As sacctmgr shows and reads it.
inline std::string preempt_mode_text(const Qos& qos) {
  std::string mode(kQosPreemptModes[static_cast<size_t>(qos.preempt_mode)]);
  if (!qos.preempts_within) return mode;
  return qos.preempt_mode == QosPreemptMode::cluster ? "within" : "within," + mode;
}

}  // namespace allot::config
