// Who goes next: by least use, by time of submission, or by Slurm's multifactor formula; with resource pools on top.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "negotiator/scheduler/index/interned.h"
#include "negotiator/scheduler/waiting/fair_tree.h"
#include "negotiator/scheduler/waiting/group.h"

namespace allot::negotiator::scheduling {

// Where there is no formula, the priority that the first job in line is shown with, as in Slurm.
inline constexpr int64_t kFirstPriority = 4'294'901'759;

struct Owner : RankOwner {
  const UsageMeter* meter = nullptr;
  const Guarantee* resource_pool = nullptr;
  bool promoted = false;
  bool touched = false;
  bool behind = false;  // it stands further back than the lists say
  bool come_up = false;
  WallTime settled_at;
  // For one submission in Balanced mode.
  int64_t cpus = 0;
  int64_t weight = 1;
  WallTime submitted;
};

class Order {
 public:
  Order(Usage& usage, Hosts& hosts, Guarantees& guarantees, WallTime epoch)
      : usage_(usage), hosts_(hosts), guarantees_(guarantees), epoch_(epoch) {}

  void set_policy(const config::Rulebook& rules, WallTime now);
  // For rules that give every job the same rank as the last.
  void rank_by(const config::Rulebook& rules) { rules_ = &rules; }
  // For rules that differ in users and accounts that have no jobs. False, with nothing done, if ranks must be made
  // again.
  bool follow_members(const config::Rulebook& rules, WallTime now);
  // No candidate may be in a list.
  void forget_owners();

  std::shared_ptr<Owner> owner_of(UsageLine& line, const std::string& submitter, int64_t cluster, WallTime now);
  // Gives the candidate its owner and rank. It must be in no list.
  void rank(Candidate& candidate, const Tres& charged, WallTime now);
  // Whether rank() reads `charged`.
  bool weighs_size() const;
  // Whether an earmark is kept when the order changes by use alone.
  bool promotes() const { return settings().type == PriorityType::fair_share && !balanced_; }

  // These note that standings have changed, and settle() moves the waiters. It tells whether any may have moved up.
  void touch(const std::shared_ptr<Owner>& owner);
  void touch(const Guarantee& resource_pool);
  // The line's user and account, whose standings take in its use even where its jobs stand as a resource pool.
  void touch_parties(const UsageLine& line);
  void touch_all();
  bool settle(WallTime now);

  // Running jobs add to use all the time. By least use, that can only move an owner back, so an old standing need not
  // be renewed until its owner comes up. This touches the owner, and returns true, if its standing is that old.
  bool touch_if_stale(const std::shared_ptr<Owner>& owner, WallTime now);
  // Moves every owner to where it now stands.
  void catch_up(WallTime now);
  // Fair Tree and ages are worked out for everyone, now and then. True if it has just been time for that.
  bool tick(WallTime now, bool at_once = false);
  // Whether the candidate's rank holds for the time of the last tick, as it does while the job ages freely.
  bool ages_freely(const Group& group) const;

  GroupPriority priority_of(const Candidate& candidate, const Tres& charged, WallTime now);
  // For PreemptMode=within: the multifactor priority, or else the job's nice value, negated. Age is left out, since by
  // age a victim would stand above its preemptor a moment later.
  int64_t priority_among_peers(const Candidate& candidate, const Tres& charged, WallTime now);
  std::vector<Share> share_tree(WallTime now);

 private:
  std::shared_ptr<Owner> shared_owner(const Guarantee* resource_pool, bool promoted, WallTime now);
  void rank_as_fixed(Candidate& candidate, WallTime now);
  const PrioritySettings& settings() const { return rules_->policy().settings.priority; }
  bool ranks_tree() const {
    return follows_shares_ || (settings().type == PriorityType::multifactor && settings().weight_fair_share != 0);
  }
  Millis patience() const;
  void rank_tree(WallTime now);
  void find_preemption_heights();
  int64_t tier_of(const Candidate& candidate) const;
  double fair_share_of(const UsageMeter& meter, WallTime now) const;
  Standing standing_of(const Owner& owner, WallTime now) const;
  double age_of(const Group& group, WallTime now) const;
  double size_of(const JobFacts& facts, const Tres& charged);
  GroupPriority fixed_factors(const Candidate& candidate, const Tres& charged);

  Usage& usage_;
  Hosts& hosts_;
  Guarantees& guarantees_;
  const WallTime epoch_;
  const config::Rulebook* rules_ = nullptr;
  bool pools_on_ = false;
  bool balanced_ = false;
  bool follows_shares_ = false;  // the order is by least use, and some account or user has a Fairshare
  int64_t top_qos_ = 0;
  int64_t top_partition_ = 0;
  int64_t top_association_ = 0;
  std::map<std::string, int64_t, std::less<>> heights_;  // a QoS stands above all that it can preempt at once
  int64_t with_shares_ = 0;                              // associations
  FairTree tree_;
  bool is_tree_outdated_ = false;
  size_t changes_since_ranking_ = 0;
  WallTime ticked_at_;
  Interned<Owner> owners_;
  std::vector<std::weak_ptr<Owner>> party_owners_;  // by their meters' serials
  std::vector<std::shared_ptr<Owner>> touched_;
};

}  // namespace allot::negotiator::scheduling
