// Jobs as the queue keeps them, and as they are worked on.
#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "schema/proto/queue_records.h"
#include "submit/core/base/proc_ranges.h"
#include "submit/core/base/shared_ad.h"
#include "submit/core/job/job_request.h"
#include "submit/core/queue/groups.h"
#include "submit/core/queue/job_names.h"

namespace allot::submit {

struct Cluster {
  int64_t number = 0;
  std::shared_ptr<const Caller> owner;
  SharedAd ad;
  std::vector<ProcRange> procs;           // as submitted
  std::map<int64_t, ProcRange> failures;  // by last proc
  std::shared_ptr<Throttle> throttle;
  int64_t queued = 0;
  int64_t running = 0;       // jobs that hold a claim
  int64_t stored_bytes = 0;  // what its record will add to the history
  bool capped = false;       // some job of it has had MaxRunning
  bool begun = false;

  int64_t running_under_cap() const { return throttle != nullptr ? throttle->running : running; }
  bool has_failed(int64_t proc) const;
};

// What few blocks have.
struct Extras {
  std::optional<Attempt> attempt;
  std::optional<Dependencies> dependencies;
  std::vector<StepRecord> steps;
  int64_t open_terms = 0;  // of `dependencies`, while it is in the queue
};

// What keeps idle jobs out of a group.
enum class Wait : uint8_t { none, dependency, failed_dependency, dependency_delay, begin_time };

struct Tally {
  int64_t count = 0;
  int64_t told = 0;
  bool dirty = false;
};
using Tallies = std::map<JobFacts, Tally>;
// Jobs of one cluster that are alike but for their procs. No two blocks of a cluster interleave.
struct Block {
  Cluster* cluster = nullptr;
  ProcRange procs;
  std::string ad;  // an encoded BlockAd
  std::unique_ptr<Extras> extras;
  Group* group = nullptr;
  Tallies::value_type* tally = nullptr;
  JobNames::Entry* name = nullptr;
  WallTime not_before{};
  WallTime review_at = WallTime::max();
  JobStatus status = JobStatus::idle;
  Wait wait = Wait::none;
  bool stale = false;       // it is to be indexed again when it is next reviewed
  bool is_decided = false;  // its dependencies are met, or never can be

  JobId key() const { return {cluster->number, last_proc(procs)}; }
  const Attempt* attempt() const { return extras && extras->attempt ? &*extras->attempt : nullptr; }
  const Dependencies* dependencies() const { return extras && extras->dependencies ? &*extras->dependencies : nullptr; }
  bool is_due(WallTime now) const {
    return (wait == Wait::begin_time || wait == Wait::dependency_delay) && not_before <= now;
  }
  AdText own_text() const;
};

// A block, or a part of one, unpacked. Its ad lies over the cluster's, and has the first job's id.
struct Jobs : Extras {
  Cluster* cluster = nullptr;
  ProcRange procs;
  Ad ad;

  JobId first() const { return {cluster->number, procs.first}; }
};

// What the queue's indexes need from an ad.
struct IndexKeys {
  JobStatus status = JobStatus::idle;
  JobFacts facts;
  std::string name;
  PackedDemand demand;  // only for idle jobs
  int64_t max_running = 0;
  WallTime not_before{};
  std::optional<WallTime> eligible;

  bool operator==(const IndexKeys&) const = default;
};

// Fails if an idle job's request cannot be worked out.
Result<IndexKeys> index_keys_of(const Ad& ad, const MatchNames& read_by_machines);
// Without the group, the count and the dates that the queue adds.
Demand demand_of(const Ad& ad, Request request);

// For the first of the jobs.
classad::Value evaluate_at(WallTime time, const Jobs& jobs, std::string_view attribute);

std::string pack(const Ad& ad);

}  // namespace allot::submit
