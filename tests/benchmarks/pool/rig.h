// A real negotiator and submit daemon in a folder of their own, with idle agents.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "schema/proto/queue_calls.h"
#include "tests/benchmarks/pool/idle_agents.h"
#include "tools/client/client.h"

namespace allot::bench {

double seconds_since(Stopwatch::time_point start);
// Throws after ten minutes.
void wait_until(const std::function<bool()>& done);
void print_row(std::string_view measured, double value, std::string_view note = "");

// An ad for jobs of one program, with more attributes as ClassAd text.
AdText job_ad(std::string_view program, AdText more = {});

class Rig {
 public:
  // Every machine of the configuration gets an agent. One more, kProbeMachine, is in a partition of its own.
  explicit Rig(const std::string& config);
  ~Rig();

  // Needs root for any uid but the caller's own.
  tools::Client connect(std::optional<uint32_t> uid = std::nullopt) const;
  // From the submission of a job, or from `since`, to its start on the probe machine.
  double probe_seconds(std::optional<Stopwatch::time_point> since = std::nullopt);

  void kill(Role role);
  void start(Role role);
  void wait_for_every_machine() const;
  // Of both daemons.
  double resident_bytes() const;
  double queue_file_bytes() const;
  void write_config(const std::string& more) const;

  const PoolFolder& folder() const { return folder_; }
  IdleAgents& agents() { return *agents_; }

 private:
  PoolFolder folder_;
  std::string config_;
  size_t machines_ = 0;
  std::map<Role, int> processes_;
  std::optional<IdleAgents> agents_;
};

}  // namespace allot::bench
