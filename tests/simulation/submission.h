// Jobs as their users asked for them, and a plain reading of what that comes to.
#pragma once

#include <functional>

#include "schema/jobs/job_attributes.h"
#include "tests/simulation/site.h"

namespace allot::faults {

struct Gpus {
  int64_t count = 0;  // on each machine
  std::string type;   // empty is any
  bool half = false;  // of one v100, on which no cap bears

  Amount of_each() const { return {half ? Amount::kScale / 2 : Amount::kScale}; }

  bool operator==(const Gpus&) const = default;
};

// On all the jobs of an earlier submission, to either queue.
struct Dependency {
  std::string kind;  // after, afterany, afterok or afternotok
  size_t submission = 0;
  int64_t cluster = 0;

  bool operator==(const Dependency&) const = default;
};

// What one job asks for.
struct Terms {
  std::vector<std::string> partitions{"main"};
  std::string machine;               // the only one that it may run on, if set
  std::vector<std::string> avoided;  // never asked for: its queue may keep it off these
  int64_t machines = 1;
  int64_t tasks = 0;  // if it has any, they are of one CPU each, on any machines
  int64_t cpus = 1;
  std::optional<int64_t> mib;
  Gpus gpus;
  std::map<std::string, int64_t> tokens;
  std::optional<std::pair<std::string, int64_t>> or_else;  // will do in place of the first of those
  std::optional<Seconds> time_limit;
  std::string reservation;
  std::optional<Dependency> dependency;

  bool operator==(const Terms&) const = default;
};

// What a job is due on each of its machines, in one partition.
struct Due {
  int64_t cpus = 0;
  int64_t mib = 0;
  std::optional<Seconds> time_limit;
  bool exclusive = false;
};

Due due_in(const SitePartition& partition, const Terms& terms);
// The terms with each set of tokens that would do.
std::vector<Terms> alternatives_of(const Terms& terms);
// It has every attribute that an edit can name, with `undefined` for those that are not set.
AdText as_attributes(const Terms& terms);

struct JobEdit {
  attr::Name attribute;
  std::function<void(Terms&)> change;
  std::optional<int64_t> proc;  // absent is the whole submission
  bool by_admin = false;
};

// Like jobs. Each process is given the index of its submission as its argument.
struct Submission {
  std::string submitter = "s1";
  std::string user = "alice";
  std::string account = "physics";
  std::string qos = "normal";
  int64_t count = 1;
  Terms terms;
  Millis run_time = Seconds{2};
  Millis dying_time{};  // after it is asked to stop

  std::optional<int64_t> cluster;  // once it is acknowledged
  bool refused = false;
  bool meddled_with = false;  // its user removed, held or requeued some of it
  bool may_be_removed = false;
  bool admin_set_time = false;
  std::optional<JobEdit> unanswered_edit;
};

}  // namespace allot::faults
