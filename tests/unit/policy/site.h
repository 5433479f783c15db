// A policy made from the text of a configuration and of account commands, and jobs to try against it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <doctest/doctest.h>

#include "config/accounts/edit.h"
#include "config/rules/admission.h"

namespace allot::testing {

// Monday 4 January 2027, 12:00 UTC.
inline constexpr WallTime kNoon{Seconds{1'799'064'000}};

struct Job {
  std::string user = "alice";
  std::string account;
  std::string qos;
  std::string partition;
  std::string resources = "cpu:1";  // for each machine, with any license/ entries
  std::optional<Seconds> time_limit;
  int32_t machines = 1;
  int64_t count = 1;
  std::string job_template;
  std::string priority;
  std::string reservation;
  std::vector<std::string> groups;
  bool ends_early = false;    // on a simulated clock, each runs for between half of its limit and all of it
  bool default_cpus = false;  // the CPUs in `resources` are only the fewest that it needs
  bool default_memory = false;
  std::optional<int64_t> memory_per_cpu;
  int64_t burst_buffer = 0;  // MiB
  int64_t watts = 0;
};

config::Application application_of(const Job& job);

class Site {
 public:
  explicit Site(std::string_view configuration = "", std::string_view script = "");
  // config/examples/NAME.conf, and NAME.accounts if there is one.
  static Site example(const std::string& name);

  void configure(std::string_view configuration);
  // These give the error, or "" if the commands were applied.
  std::string run(std::string_view script, const std::string& user = "root");
  std::string apply(const EditAccounts& request, const std::string& user = "root");
  // The words of `scontrol create reservation`.
  std::string reserve(std::string_view words, EditVerb verb = EditVerb::add);

  config::Admission admit(const Job& job) const { return config::admit(*rules, application_of(job), now); }
  // The message, or "" if the job is admitted.
  std::string refusal(const Job& job) const;
  // The first rule that stops `job` while `running` run. All must be admitted.
  std::optional<Blocker> blocker(const Job& job, const std::vector<Job>& running = {}) const;
  // The same as PendingReason and as squeue has it, or "".
  std::string reason(const Job& job, const std::vector<Job>& running = {}) const;
  std::string slurm_reason(const Job& job, const std::vector<Job>& running = {}) const;

  const Policy& policy() const { return rules->policy(); }
  const Accounts& store() const { return policy().accounts; }

  std::shared_ptr<const config::Rulebook> rules;
  WallTime now = kNoon;
  config::InUse in_use;
  std::vector<std::string> warnings;  // of the last edit
  std::vector<Change> changes;
  std::set<config::UsageReset> resets;
};

Tres tres_of(std::string_view text);

}  // namespace allot::testing

#define CHECK_SAYS(text, part) CHECK_EQ(doctest::String(std::string(text).c_str()), doctest::Contains(part))
