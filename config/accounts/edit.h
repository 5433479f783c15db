// The only way that the accounts store changes: a pure function from one whole, consistent store to the next.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "config/rulebook.h"
#include "schema/base/result.h"
#include "schema/proto/account_calls.h"
#include "schema/proto/call.h"
#include "schema/proto/machine.h"
#include "schema/proto/policy.h"
#include "schema/proto/request.h"

namespace allot::config {

// The account root, the QoS normal and the pool Default.
Accounts initial_accounts();

// A list that is gathered when it is first read.
template <class Item>
class Gathered {
 public:
  Gathered() = default;
  Gathered(std::vector<Item> items) : items_(std::move(items)) {}
  explicit Gathered(std::function<std::vector<Item>()> gather) : gather_(std::move(gather)) {}

  const std::vector<Item>& operator*() const {
    if (gather_) items_ = std::exchange(gather_, nullptr)();
    return items_;
  }

 private:
  mutable std::function<std::vector<Item>()> gather_;
  mutable std::vector<Item> items_;
};

// What an edit is checked against, beside the policy. Few edits need either.
struct InUse {
  Gathered<JobFacts> jobs;     // of every waiting, held or running job; once each is enough
  Gathered<Machine> machines;  // all that the pool knows
  // Each machine that takes jobs, and when its present ones must have ended.
  Gathered<std::pair<std::string, WallTime>> free_times;
};

struct Edited {
  Accounts accounts;
  AccountsEdited reply;
  std::vector<std::string> warnings;
  std::vector<Change> changes;  // for the log; empty after a dry run, when nothing is to be stored
  std::set<UsageReset> resets;
};

// Checks the caller's right to each edit, and applies all of them or none.
Result<Edited> apply_edits(const Policy& policy, const Caller& caller, const EditAccounts& request, WallTime now,
                           const InUse& in_use);

// Whether a configuration can be loaded beside these accounts. The value is its warnings.
Result<std::vector<std::string>> check_settings(const Settings& settings, const Accounts& accounts);

}  // namespace allot::config
