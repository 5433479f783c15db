// The submit daemons of the pool: their sessions, their groups of waiting jobs, and how far their usage is counted.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "negotiator/core/history/limit_recorder.h"
#include "negotiator/core/outbox.h"
#include "negotiator/scheduler/scheduler.h"
#include "schema/proto/negotiator_store.h"

namespace allot::negotiator {

class Submitters {
 public:
  Submitters(Outbox& outbox, Scheduler& scheduler, history::LimitRecorder& recorder)
      : outbox_(outbox), scheduler_(scheduler), recorder_(recorder) {}

  void restore(const std::string& name, const StoredSubmitter& stored);

  void on_opened(const std::string& name);
  // Its groups go with its session.
  void on_closed(const std::string& name);
  // Returns whether its address changed.
  bool on_synced(const std::string& name, const std::string& address);
  void on_demand(const std::string& name, const Demand& demand);
  void on_count(const std::string& name, const DemandCount& change);
  void on_offered(const GroupKey& group);
  void on_answered(const GroupKey& group, bool accepted);
  void on_usage(const std::string& name, const UsageRecord& record);
  void on_policy_stored(const std::string& name, int64_t version);
  void forget(const std::string& name, Outbox::AfterWrite after);

  // Writes changed usage totals and the past of limits together with the serials that they include, so a crash neither
  // loses nor doubles any.
  void flush();
  // Takes from the scheduler the totals that were reset, and starts to write them.
  void store_resets();
  bool has_unstored_resets() const { return resets_on_disk_ != resets_; }
  bool dirty() const;

  bool is_listed(const std::string& name) const { return members_.contains(name); }
  std::optional<SessionId> session(const std::string& name) const;
  // Its present session has sent its whole snapshot.
  bool is_synced(const std::string& name) const;
  // Some session since this negotiator started has.
  bool has_reported(const std::string& name) const;
  // Those that may know of claims, queued jobs or usage that the negotiator does not.
  std::vector<std::string> awaited() const;
  // No offer may go to a submit daemon that a restarted negotiator would not wait for.
  bool all_on_disk() const;
  std::vector<std::string> connected() const;
  std::vector<std::string> absent() const;
  std::vector<std::string> lacking_policy(int64_t version) const;
  SubmitterAddresses addresses() const;
  const std::string& address(const std::string& name) const { return members_.at(name).stored.address; }

 private:
  struct Session {
    SessionId id{};
    bool synced = false;
    int64_t policy_version = 0;
    std::unordered_map<GroupId, int64_t> unanswered;  // offers, also for groups withdrawn since
  };

  struct Member {
    StoredSubmitter stored;
    int64_t serial_on_disk = 0;
    bool on_disk = false;
    bool dirty = false;
    bool reported = false;
    std::optional<Session> session;
  };

  // What one write holds.
  struct Flushed {
    std::map<std::string, int64_t> serials;
    std::map<JobFacts, UsageTotal> totals;
    int64_t resets = 0;
  };

  void on_flushed(const Flushed& flushed, const Status& status);
  Session& session_of(const std::string& name) { return *members_.at(name).session; }
  // A submit daemon's count, less the offers that it has not answered.
  int64_t unoffered(const GroupKey& group, int64_t count);

  Outbox& outbox_;
  Scheduler& scheduler_;
  history::LimitRecorder& recorder_;
  std::map<std::string, Member> members_;
  std::map<JobFacts, UsageTotal> changed_usage_;
  uint64_t last_session_ = 0;
  int64_t resets_ = 0;
  int64_t resets_on_disk_ = 0;
  bool flushing_ = false;
};

}  // namespace allot::negotiator
