// Who may preempt whom, by partition tier, by QoS or for a resource pool.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "negotiator/scheduler/index/timeline.h"
#include "negotiator/scheduler/limits/guarantees.h"
#include "negotiator/scheduler/model/context.h"
#include "negotiator/scheduler/model/wants.h"
#include "schema/proto/claim.h"

namespace allot::negotiator::scheduling {

// The grounds on which a job may preempt. Each is absent where it gives none.
struct Preemptor {
  const Qos* qos = nullptr;
  std::optional<int64_t> partition_tier;
  Guarantee* resource_pool = nullptr;
  bool for_reserve = false;  // it is short enough for a reserve, of which preemptable jobs may be using some

  bool may_preempt() const { return qos != nullptr || partition_tier || resource_pool != nullptr || for_reserve; }
  // Whether its resource pool is below its guarantee, and would be within it with so many more CPUs.
  bool is_owed(int64_t cpus) const {
    return resource_pool != nullptr && resource_pool->is_owed() &&
           resource_pool->allocated + cpus <= resource_pool->guaranteed;
  }
};

class PreemptionRules {
 public:
  PreemptionRules(const Context& context, Guarantees& guarantees) : context_(context), guarantees_(guarantees) {}

  // To be called when the rules have changed.
  void follow_rules();

  // Whether resource pools requeue their borrowers.
  bool takes_back_at_once() const;
  Preemptor preemptor_for(const JobFacts& facts) const;
  // kForever if no partition or QoS may preempt it.
  WallTime preemptable_from(const Claim& claim) const;
  // What reservations and reserves need to know of a job.
  JobSpan span_of(const JobFacts& facts) const;
  // By partition tier or QoS.

  bool stands_above(const Preemptor& preemptor, const JobFacts& facts) const;
  PreemptMode mode_as_victim(const JobFacts& facts) const;
  // The lowest is taken first.
  int64_t tier_as_victim(const JobFacts& facts) const;

  // Whether some QoS has PreemptMode=within.
  bool any_within() const { return any_within_; }

 private:
  Millis exempt_time(const JobFacts& facts) const;
  bool has_higher_tier(int64_t tier) const;

  const Context& context_;
  Guarantees& guarantees_;
  std::set<std::string, std::less<>> preemptable_qos_;  // by another
  bool any_within_ = false;
};

}  // namespace allot::negotiator::scheduling
