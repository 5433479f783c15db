// The groups of waiting jobs: taking each in, and giving it a ranked candidate in each of its partitions.
#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "negotiator/scheduler/waiting/order.h"
#include "negotiator/scheduler/waiting/shapes.h"
#include "negotiator/scheduler/waiting/slot_options.h"
#include "negotiator/scheduler/waiting/wait_lists.h"

namespace allot::negotiator::scheduling {

// A group stays where it is in memory until it is erased.
class Groups {
 public:
  using ByName = std::unordered_map<GroupName, Group, GroupName::Hash>;

  Groups(const Context& context, Hosts& hosts, Usage& usage, ReservedAmounts& reserved_amounts, Shapes& shapes,
         const SlotOptions& options, Order& order, WaitLists& wait_lists)
      : context_(context),
        hosts_(hosts),
        usage_(usage),
        reserved_amounts_(reserved_amounts),
        shapes_(shapes),
        options_(options),
        order_(order),
        wait_lists_(wait_lists) {}

  GroupName name_of(const std::string& submitter, GroupId group);
  Group* find(const GroupKey& key);
  ByName& all() { return groups_; }
  const ByName& all() const { return groups_; }

  // Gives the group if there is one already. A new one has no shape until it is described, and is then enqueued.
  Group& add(const GroupKey& key);
  // False if the slots must be sorted into classes again before it can have candidates.
  bool describe(Group& group, const Demand& demand);
  // Makes and ranks its candidates, and puts them nowhere.
  void make_candidates(Group& group);
  // Makes its candidates, and readies them.
  void enqueue(Group& group);
  void set_count(Group& group, int64_t count);
  // Its count must be zero.
  void erase(Group& group);
  // Every group must be enqueued again afterwards.
  void clear_derived();

  // Takes a turn at the matches that cost too much to make at once, and enqueues again the groups that it completes.
  void match_more();
  // For the groups whose requirements, or whose machines' START, read the time.
  void match_again_by_the_clock();
  // Readies the candidates that suit a class which has gained its first open slot, or lost its last.
  void retry_on(const SlotClass& kind);
  // Works out again the charges of the groups that may want one of these tokens, and readies them.
  void recharge(const std::set<std::string_view>& tokens);

  // A group that has an earmark is moved ahead, so that a change of fair share does not undo the earmark.
  void promote(Group& group);
  void demote(Group& group);
  // Ranks again the groups that have stopped or started ageing.
  void review_ages();
  // The best candidate of each group that has jobs waiting, best first.
  std::vector<Candidate*> in_order();

 private:
  void use_matches(Shape& shape, const std::vector<Group*>& groups);
  void rank(Candidate& candidate);
  // Gives its candidates new ranks where they wait.
  void rerank(Group& group);
  void count_toward_reserves(const Group& group, int64_t jobs);

  const Context& context_;
  Hosts& hosts_;
  Usage& usage_;
  ReservedAmounts& reserved_amounts_;
  Shapes& shapes_;
  const SlotOptions& options_;
  Order& order_;
  WaitLists& wait_lists_;
  std::unordered_map<std::string, int32_t> submitters_;  // numbered in the order first seen
  ByName groups_;
  int64_t next_serial_ = 1;
};

}  // namespace allot::negotiator::scheduling
