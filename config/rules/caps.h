// The policy's caps, made ready once so that finding a job's rules is a short walk.
#pragma once

#include <list>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "config/rules/limit_fields.h"

namespace allot::config {

// A stored limit with its row of the table.
struct Cap {
  const LimitField* field = nullptr;
  const StoredLimit* stored = nullptr;
  std::string origin;
  // Where it is a total of an association's: whose it is, and its counter.
  std::string key;
  std::string counter;
};

// A LimitName= record, with its percentages worked out.
struct NamedCap {
  const NamedLimit* record = nullptr;
  Tres maximum;
};

// Points into the policy, which must outlive it and stay where it is.
class Caps {
 public:
  Caps(const Policy& policy, const std::vector<Machine>& machines, const Tres& issued);

  // In the order in which they are tested.
  const std::vector<Cap>& of(const Qos& qos) const { return of_qos_.at(&qos); }
  const std::vector<Cap>& of(const Association& association) const;
  const std::vector<NamedCap>& named() const { return named_; }

 private:
  std::list<std::vector<StoredLimit>> worked_out_;  // the limits of each QoS with the flag Relative
  std::unordered_map<const Qos*, std::vector<Cap>> of_qos_;
  // Each is made when it is first needed, perhaps by a forecast's thread, so that an edit does not cost them all.
  mutable std::unordered_map<const Association*, std::vector<Cap>> of_associations_;
  mutable std::mutex mutex_;
  std::vector<NamedCap> named_;
};

std::string counter_name(const Cap& cap, std::string_view key);

// What some partitions have in all, or with none named the whole pool. Tokens count at their maxima.
Tres capacity_within(const Settings& settings, const std::vector<Machine>& machines,
                     const std::vector<std::string>& partitions);

}  // namespace allot::config
