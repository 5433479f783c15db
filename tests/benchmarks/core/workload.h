// A generated pool, its policy and its queue.
#pragma once

#include <memory>
#include <random>
#include <vector>

#include "config/rulebook.h"

namespace allot::benchmark {

enum class Queue { mixed, one_licence, all_differ_in_memory };

// The defaults are the large pool.
struct Scale {
  int64_t machines = 3000;
  int64_t kinds = 50;
  int64_t groups = 20'000;
  int64_t jobs_in_group = 50;
  int64_t users = 5000;
  int64_t accounts = 500;  // in five levels, each account with two caps; 0 is no accounts and no QoS
  int64_t limits = 1000;
  Queue queue = Queue::mixed;
  bool fair_tree = false;

  Scale tenth() const;
};

class Workload {
 public:
  explicit Workload(const Scale& scale);

  const Scale& scale() const { return scale_; }
  const std::shared_ptr<const config::Rulebook>& rules() const { return rules_; }
  const std::vector<Machine>& machines() const { return machines_; }

  Demand next_group(WallTime now);
  // From a tenth of its time limit to all of it.
  Millis run_time(const JobFacts& facts);

 private:
  int64_t below(int64_t count) { return static_cast<int64_t>(random_() % static_cast<uint64_t>(count)); }
  void add_machines();
  void add_accounts(Accounts& accounts) const;
  std::string account_of(int64_t user) const;

  Scale scale_;
  std::shared_ptr<const config::Rulebook> rules_;
  std::vector<Machine> machines_;
  std::mt19937_64 random_{1};
  int64_t groups_made_ = 0;
};

}  // namespace allot::benchmark
