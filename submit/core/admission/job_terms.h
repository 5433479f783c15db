// Writing into a job's ad what the policy chose for it, as values.
#pragma once

#include "schema/proto/claim.h"
#include "submit/core/admission/pool_view.h"

namespace allot::submit {

// Builds the attributes that the policy adds, and a view of the job with them.
class AdFiller {
 public:
  explicit AdFiller(const Ad& ad) : job_(ad) {}

  const Ad& job() const { return job_; }
  Ad take() { return std::move(filled_); }

  // An expression is replaced by its value, or it could give another once it has been admitted.
  void set(attr::Name name, const classad::Value& value);
  void set_text(attr::Name name, const std::string& text) { set(name, text.empty() ? classad::Value() : text); }
  // Also lists the attribute among the job's defaults, or takes it off that list.
  void set(attr::Name name, const classad::Value& value, bool is_default);
  // It is a default if the job had left it to the policy.
  void choose_text(attr::Name name, const std::string& text);

  void set_resource_pool(const config::Rulebook& rules, const std::string& id);
  // Sets the time limit, the CPUs, the memory and whether it takes whole machines, from config::terms_in().
  void set_terms(const Request& terms);

 private:
  Ad job_;
  Ad filled_;
};

// Gives a job that starts the partition and the terms of its claim.
void take_terms_of_claim(const PoolView& pool, WallTime now, Ad& ad, const Claim& claim);

// Whether the job's resource pool has been renamed since its ad was written. Only what the ad shows is out of date.
bool has_old_pool_name(const PoolView& pool, const Ad& ad);
void take_new_pool_name(const PoolView& pool, Ad& ad);

// Gives a job that waits again its list of partitions, with the terms of the first.
void restore_partition_list(const PoolView& pool, WallTime now, Ad& ad);

}  // namespace allot::submit
