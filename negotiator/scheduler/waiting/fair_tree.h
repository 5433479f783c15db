// Slurm's Fair Tree: every user of a better served account ranks below every user of a worse served sibling.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "negotiator/scheduler/limits/usage.h"
#include "schema/proto/accounts.h"
#include "schema/proto/report.h"

namespace allot::negotiator::scheduling {

class FairTree {
 public:
  void reset(const Accounts& accounts, Usage& usage);
  // Sets the fair_share of every association's meter.
  void rank(Usage& usage, WallTime now);
  size_t size() const { return nodes_.size(); }

  // Depth first, with the factors of the last rank().
  std::vector<Share> report(const Usage& usage, WallTime now) const;

 private:
  static constexpr size_t kRoot = 0;

  struct Node {
    std::string account;
    UsageMeter* meter = nullptr;  // only a user has one
    int64_t shares = 1;
    bool shares_of_parent = false;
    std::vector<size_t> children;
    bool has_members = false;           // an account of a replay may list none
    std::vector<UsageMeter*> labelled;  // the user's use under account names that are only labels
    double committed = 0;
    double level = 0;  // its share of its siblings' shares, over its share of their use
  };

  void add_user(const Association& association, UsageMeter& meter);
  void add_labelled(Usage& usage, UsageMeter& meter);
  void add_rivals(size_t account, std::vector<size_t>& rivals) const;
  double sum_up(size_t node, const Usage& usage, WallTime now);
  void rank_below(const std::vector<size_t>& accounts, bool tied, int64_t& next, int64_t& last);
  double add_rows(size_t node, int32_t depth, const Usage& usage, WallTime now, std::vector<Share>& rows,
                  std::vector<size_t>& row_of) const;

  std::vector<Node> nodes_;
  std::unordered_map<std::string, size_t> accounts_;
  std::vector<size_t> placed_;  // each meter's node, by its serial; kRoot if it has none
  size_t meters_seen_ = 0;
  int64_t users_ = 0;
};

}  // namespace allot::negotiator::scheduling
