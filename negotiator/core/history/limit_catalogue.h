// Which limits there are, which of them a job counts toward, and what maximum each has.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "negotiator/core/history/limit_journal.h"
#include "negotiator/scheduler/index/interned.h"
#include "negotiator/scheduler/scheduler.h"

namespace allot::negotiator::history {

// The record keeps the pool's own totals as if they were limits of this name: cpu, gres/gpu, and the jobs that are
// running and queued. A report leaves them out unless it names their series.
inline constexpr std::string_view kPoolTotals = "(pool)";
inline LimitId pool_series(std::string resource) {
  return {std::string(kPoolTotals), "", std::move(resource)};
}

// What like claims count toward under one policy.
struct Profile {
  JobFacts facts;
  Tres charged;
  std::vector<std::pair<Series*, Amount>> amounts;
  std::vector<Series*> wholes;  // those whose totals are read from the scheduler, and are not split by user
};
using ProfilePtr = std::shared_ptr<const Profile>;

// A cap on each user is listed for a user from the first job that it counts or stops. Looking the caps up again after
// a change of policy is put off for a moment and cut into turns, but is dated at the change.
class LimitCatalogue {
 public:
  LimitCatalogue(LimitJournal& journal, const RecordClock& clock, const Scheduler& scheduler, const Now& now)
      : journal_(journal), clock_(clock), scheduler_(scheduler), now_(now) {}

  void set_rules(std::shared_ptr<const config::Rulebook> rules) { rules_ = std::move(rules); }
  // For when caps may have changed. Profiles that were given out before are out of date.
  void review_caps();
  // Reads again each token's maximum and its seats outside the pool.
  void review_tokens();
  // When a dated cap next begins or ends.
  std::optional<WallTime> next_change() const { return next_change_; }

  ProfilePtr profile_of(const JobFacts& facts, const Tres& charged);
  Series& series_of(const config::Rule& rule, const std::string& user);
  // Null unless the blocker is a limit that has a total.
  Series* series_of(const Blocker& blocker, const std::string& user);
  // Their totals are read at the end of the turn.
  void touch_wholes(const Profile& profile) { stale_wholes_.insert(profile.wholes.begin(), profile.wholes.end()); }

  void take_turn();
  void catch_up();
  std::optional<RecordTime> next_deadline() const;

 private:
  struct ById {
    bool operator()(const Series* a, const Series* b) const { return *a->id < *b->id; }
  };

  Series& confirm(const config::Rule& rule, const std::string& user, RecordTime time);
  Series& token_series(const std::string& token);
  void review_token(Series& series);
  void begin_review();
  void review_users(size_t most);
  void read_wholes();

  LimitJournal& journal_;
  const RecordClock& clock_;
  const Scheduler& scheduler_;
  const Now& now_;
  std::shared_ptr<const config::Rulebook> rules_;
  scheduling::Interned<const Profile> profiles_;
  std::set<Series*, ById> tokens_;
  std::set<LimitId> without_total_;
  std::optional<WallTime> next_change_;

  int64_t policy_ = 0;  // counts the changes
  RecordTime changed_at_{};
  std::optional<RecordTime> review_at_;
  std::optional<std::set<std::string>> users_to_review_;

  std::set<Series*, ById> wholes_;
  std::set<Series*, ById> stale_wholes_;
  RecordTime wholes_due_{};
};

}  // namespace allot::negotiator::history
