// What a job's ad asks of the pool. It depends on no policy: admission has written its choices into the ad.
#pragma once

#include "schema/proto/request.h"
#include "submit/core/job/job_ad.h"

namespace allot::submit {

// The attributes of a job that some machine's expressions read.
struct MatchNames {
  Names names;
  bool all = false;  // an expression computes the names that it reads

  bool operator==(const MatchNames&) const = default;
};

// As the policy knows it, whatever it is called now.
std::string resource_pool_of(const Ad& ad);
JobFacts facts_of(const Ad& ad);
// What the job is counted under by submit limits.
JobFacts queued_facts_of(const Ad& ad);

// Whether the policy chose the attribute, and not the job.
bool is_defaulted(const Ad& ad, attr::Name name);

// For each fraction of a whole thing, such as a GPU, in an ad that request_of() accepts.
std::vector<std::string> rounding_warnings(const Ad& ad);

// An error names the attribute and its value.
Result<Request> request_of(const Ad& ad, const MatchNames& read_by_machines);

}  // namespace allot::submit
