// Who waits on what. A blocked candidate is parked on its one blocker, and a release opens that list. An open list
// gives up only the candidates that the release may have let start, best first, so a pass costs what changed.
#pragma once

#include <deque>
#include <map>
#include <unordered_map>
#include <vector>

#include "negotiator/scheduler/waiting/group.h"

namespace allot::negotiator::scheduling {

// Candidates that wait for the same thing. While the list is open, that thing may have come free.
struct Waits : WaitList {
  Waits() : WaitList(Search::by_need) {}

  Counter* counter = nullptr;  // null for MachineWaits
  bool open = false;
  bool queued = false;  // it is among the lists that were opened
};

// The list itself has the candidates for which the counter has no room.
struct CounterWaits : Waits {
  Waits fenced;  // those that an earmark keeps from it
  bool has_been_wide = false;
  WaitList wide;        // the contenders that want it among several seats, wherever they are parked
  Watchers watchers;    // woken by every release
  Watchers preemptors;  // the same while it has reclaimable claims, and when a claim becomes one
};

// A Need here is CPUs, memory and `extra`. Candidates that found no room have one list, and those that were kept from
// some have another, since different news makes their reasons untrue.
struct MachineWaits : Waits {
  std::vector<SlotClass*> classes;
  JobSpan span;  // but for its length, which is in each Need
  std::optional<ResourceId> extra;
  bool exclusive = false;
  bool uneven = false;               // each Need is then the CPUs, memory and GPUs of the whole job
  bool for_room = true;              // which of the two it is
  MachineWaits* withheld = nullptr;  // the second, once a candidate has needed it
  Preemptor preemptor;
  std::vector<SlotState*> fresh;  // the only slots on which a candidate that waits here can have become able to start
  bool all_fresh = false;
  Candidate* head = nullptr;  // as last reported
};

// Takes the candidate out of every list.
void withdraw(Candidate& candidate);

class WaitLists {
 public:
  WaitLists(const Context& context, const Hosts& hosts) : context_(context), hosts_(hosts) {}

  // It is tried in the next pass, whatever is free.
  void make_ready(Candidate& candidate);
  // Puts it where its attempt says. True if that is another list than before.
  bool park(Candidate& candidate, const Attempt& failed);
  // The candidates go with it.
  void clear();

  // Something of this may have come free.
  void note_freed(SlotState& slot);
  void note_freed(Counter& counter);
  void note_freed(const std::vector<Counter*>& counters);
  void note_freed(ReservedAmount& reserved);
  void note_everything_freed();
  // The part of that which concerns the jobs that an earmark kept from it.
  void open_fenced(const Counter& token);
  void open_fenced(const ReservedAmount& reserved);
  // On any slot, for the lists of machines that `chooses` picks.
  template <class Chooses>
  void note_machines_freed(const Chooses& chooses) {
    for (auto& entry : machine_waits_) {
      if (chooses(entry.second)) note_all_freed(entry.second);
    }
  }

  // These make candidates ready. The first also has their reasons worded afresh.
  void wake_all_on(Counter& counter);
  void wake_preemptors(const Counter& counter);
  void wake_restless() { wake(restless_); }
  // When a machine has opened or closed.
  void wake_spanning();
  // When an earmark has given way.
  void wake_fenced();
  // Those whose reason names a reserved amount or a token that now has room, though no machine has.
  void wake_if_no_longer_short();

  // Whether a pass could decide anything.
  bool has_news() const { return has_news_; }
  void note_news() { has_news_ = true; }
  void end_pass(bool another_is_needed);

  // Visits each list that has been opened since the last call.
  template <class Visit>
  void take_opened(const Visit& visit) {
    for (Waits* waits : opened_) {
      waits->queued = false;
      visit(*waits);
    }
    opened_.clear();
  }
  // Hands back a list that a pass took, unless it has been closed.
  void keep_open(Waits& waits);
  // Adds the groups that have become, or ceased to be, the first in a list of machines.
  void add_changed_heads(std::vector<Group*>& groups);

  const WaitList& ready() const { return ready_; }
  bool is_ready(const Candidate& candidate) const { return candidate.parked.list() == &ready_; }
  // The contenders are blocked by what an earmark can plan for: by a token when they were last tried, or else by
  // machines.
  const WaitList& token_contenders() const { return token_contenders_; }
  const WaitList& machine_contenders() const { return machine_contenders_; }
  // The tokens whose `wide` list has, or has had, a contender.
  const std::vector<const Counter*>& widely_wanted() const { return widely_wanted_; }
  // Those that are tried in every pass.
  const Watchers& restless() const { return restless_; }
  // Since the last pass.
  const std::vector<SlotState*>& freed_slots() const { return freed_slots_; }

 private:
  void open_list(Waits& waits);
  CounterWaits& waits_on(Counter& counter);
  std::optional<ResourceId> extra_of(const Candidate& candidate) const;
  MachineWaits& home_of(Candidate& candidate);
  MachineWaits& withheld_beside(MachineWaits& home);
  void set_contending(Candidate& candidate, const Block& block);
  void watch_for_victims(Candidate& candidate, const Gate& gate);
  void watch_blockers(Candidate& candidate, const Attempt& failed);
  void note_all_freed(MachineWaits& waits);
  void wake(Watchers& watchers);
  template <class Needs, class IsMet>
  void wake_met(Needs& needs, const IsMet& is_met);

  const Context& context_;
  const Hosts& hosts_;
  bool has_news_ = true;
  std::deque<CounterWaits> counter_waits_;
  std::unordered_map<std::string, MachineWaits> machine_waits_;
  WaitList ready_;
  WaitList token_contenders_;
  WaitList machine_contenders_;
  std::vector<const Counter*> widely_wanted_;
  std::vector<Waits*> opened_;
  std::vector<WaitList*> moved_;
  Watchers restless_;
  Watchers fenced_;    // by an earmark
  Watchers spanning_;  // short of machines that are open
  Watchers capped_;    // by their own reservation
  // Candidates in a list for machines whose reason names something else, by how much of that they need.
  std::map<std::tuple<const ReservedAmount*, int64_t, JobSpan>, Watchers> short_of_reserved_;
  std::map<std::pair<const Counter*, int64_t>, Watchers> short_of_tokens_;
  std::vector<SlotState*> freed_slots_;
};

}  // namespace allot::negotiator::scheduling
