// Changes to the policy: edits of the accounts, and reloads of the configuration.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <vector>

#include "config/settings.h"
#include "negotiator/core/policy/stored_accounts.h"
#include "negotiator/core/pool_state.h"
#include "schema/proto/account_calls.h"

namespace allot::negotiator {

// One change is made at a time. It takes effect once it is on disk, and is answered once every connected submit daemon
// has it.
class PolicyChanges {
 public:
  PolicyChanges(PoolState& pool, StoredAccounts stored) : pool_(pool), stored_(stored) {}

  void edit(ReplyTo reply_to, Caller caller, EditAccounts request);
  void edit(ReplyTo reply_to, EditPartition request);
  void reload(ReplyTo reply_to, config::LoadedSettings loaded, bool dry_run);

  // Whether this session of the submit daemon may be sent a PolicyChange in place of a whole policy.
  void set_takes_changes(const std::string& submitter, bool takes) { takes_changes_[submitter] = takes; }

  // Tells some more agents of a reload, and sends the answers that no longer wait for anyone.
  void take_turn();
  std::optional<BootTime> next_deadline() const;

 private:
  struct Waiting {
    ReplyTo reply_to;
    Answer answer;
    int64_t version = 0;
    BootTime give_up{};
  };

  void enqueue(std::function<void()> change);
  void run_queued();
  void apply_edit(const ReplyTo& reply_to, const Caller& caller, const EditAccounts& request);
  void apply_edit(const ReplyTo& reply_to, const EditPartition& request);
  void apply_reload(const ReplyTo& reply_to, const config::LoadedSettings& loaded, bool dry_run);
  void publish(Policy policy, const ReplyTo& reply_to, Answer answer, const AccountsChange* change = nullptr);
  void tell_some_agents();
  void answer_ready();

  PoolState& pool_;
  StoredAccounts stored_;
  std::map<std::string, bool> takes_changes_;
  std::deque<std::function<void()>> queued_;
  bool writing_ = false;
  std::deque<Waiting> waiting_;
  std::vector<std::string> untold_agents_;
  BootTime tell_more_at_{};
  uint64_t changes_ = 0;
};

}  // namespace allot::negotiator
