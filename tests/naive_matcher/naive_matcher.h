// The scheduler's rules of order, placement, backfill and preemption, written as plainly as possible: every cycle tries
// every group on every machine. It shares only the rulebook with the scheduler, which must make the same decisions.
//
// It covers fair share without decay and first come first served, caps, tokens, partitions, features, typed GPUs,
// fractions of a GPU, reservations at fixed times, reserves, preemption by QoS or partition, and one earmark. A job has
// one partition and one carved-up machine: uneven.h is for jobs on several.
#pragma once

#include <set>

#include "tests/naive_matcher/earmark.h"

namespace allot::naive {

struct Start {
  GroupId group{};
  std::string machine;
  Tres charged;
};

class Matcher {
 public:
  // Machines are given in the order of the configuration, and claims are numbered from 1.
  Matcher(std::shared_ptr<const config::Rulebook> rules, const std::vector<Machine>& machines)
      : pool_(std::move(rules), machines) {}

  void add(const Demand& demand);
  void set_open(size_t machine, bool open) { pool_.set_open(machine, open); }
  // Starts a job of the group there, whatever the rules.
  void start(GroupId id, size_t machine, WallTime now);
  // A victim goes back to its group.
  void end(ClaimId claim, WallTime now);
  std::vector<Start> cycle(WallTime now);
  // Those that have not yet ended.
  std::set<ClaimId> victims() const;

 private:
  struct User {
    size_t arrival = 0;
    double spent = 0;
    double standing = 0;
  };

  bool pass();
  void honour_promises();
  void put_best_last(std::vector<Group*>& line);
  bool goes_before(const Group& a, const Group& b) const;
  int64_t height_of(const std::string& qos) const;
  bool is_allowed(const Placement& placement, const Limits& limits) const;
  std::optional<Placement> best_placement(Group& group) const;
  bool preempt_for(Group& group);
  bool delays_an_earmark(const Group& group, const Limits& limits) const;
  std::set<std::string> open_lines_of(Group& group) const;
  void earmark_for(Group& group);
  void occupy(const Placement& placement, ClaimId id, JobState state);
  void grant(const Placement& placement);
  void promise(const Placement& placement);
  int64_t promised_to(const Group& group) const;

  Pool pool_;
  WallTime now_;
  std::unordered_map<std::string, User> users_;
  std::vector<Placement> promises_;
  std::vector<Start> starts_;
  uint64_t claims_ = 0;
  int64_t promotions_ = 0;
  // For one pass.
  std::vector<ClaimId> promised_room_;
  std::vector<Earmark> earmarks_;
  std::set<std::string> full_lines_;
  bool room_is_coming_ = false;  // for which those ahead must be tried again
};

}  // namespace allot::naive
