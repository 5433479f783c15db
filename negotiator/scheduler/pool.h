// All that the scheduler knows. Machines, groups, claims and usage are told to it, and the ledger follows at once.
// Everything else is derived: outdate() throws it away, and the next bring_up_to_date() makes it again.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "negotiator/scheduler/match_queue.h"
#include "negotiator/scheduler/order.h"

namespace allot::negotiator::scheduling {

// A claim, or for the length of one pass the room that a preemptor has been promised.
struct Running {
  Claim claim;
  Stay stay;
  WallTime ends;
  TariffPtr tariff;
  UsageLine* line = nullptr;
  WallTime preemptable_at = kForever;  // by partition tier or QoS
  bool stopping = false;
  bool exposed = false;  // it is stopping, or some job may preempt it
  Seats seats;           // on the machines that are known
  std::shared_ptr<Owner> owner;
  Guarantee* resource_pool = nullptr;
};

// Bids that wait for the same thing. While the list is open, that thing may have come free.
struct Waits : WaitList {
  Waits() : WaitList(Search::by_need) {}

  Counter* counter = nullptr;  // null for MachineWaits
  bool open = false;
  bool queued = false;  // it is in Pool::opened
};

// The list itself has the bids for which the counter has no room.
struct CounterWaits : Waits {
  Waits fenced;         // those that an earmark keeps from it
  Watchers watchers;    // woken by every release
  Watchers preemptors;  // the same while it has exposed claims, and when a claim becomes one
};

// A Need here is CPUs, memory and `extra`. Bids that found no room have one list, and those that were kept from some
// have another, since different news makes their reasons untrue.
struct MachineWaits : Waits {
  std::vector<SlotClass*> classes;
  const Reservation* reservation = nullptr;
  std::optional<ResourceId> extra;
  bool exclusive = false;
  bool for_room = true;              // which of the two it is
  MachineWaits* withheld = nullptr;  // the second, once a bid has needed it
  Preemptor preemptor;
  std::vector<SlotState*> fresh;  // the only slots on which a bid that waits here can have become able to start
  bool all_fresh = false;
  Bid* head = nullptr;  // as last reported
};

// What an earmark holds on one slot, token or keep.
struct Hold {
  SlotState* slot = nullptr;
  Counter* token = nullptr;
  Keep* keep = nullptr;
  Fence fence;

  Fences& fences() const { return slot ? slot->fences : token ? token->stock.fences : keep->outsiders.fences; }
};

struct Earmark {
  int64_t group = 0;  // its serial
  JobId job;
  std::string user;
  Rank rank;
  WallTime start;
  std::vector<Hold> holds;
};

// How good a slot is for an earmark. Where no start can be foreseen, it is the one that lacks least.
struct Prospect {
  WallTime start = kForever;
  int64_t shortfall = 0;
  int64_t order = 0;
  auto operator<=>(const Prospect&) const = default;
};

// The last search for the first earmark, which only the slots freed since can improve on.
struct LastPlan {
  uint64_t pass = 0;
  int64_t bid = 0;
  WallTime from;
  Prospect prospect;
  Seat seat;
};

// Room that stopping claims will leave, and that one job of a group is to have.
struct Promise {
  Group* group = nullptr;
  size_t bid = 0;
  Seats seats;
};

struct Pool {
  Pool(ClaimId first_claim, WallTime start)
      : now(start), next_claim(static_cast<uint64_t>(first_claim)), order(usage, hosts, guarantees, start) {}

  const Settings& settings() const { return rules->policy().settings; }
  GroupName name_of(const std::string& submitter, GroupId group);
  Group* find_group(const GroupKey& key);

  std::shared_ptr<const config::Rulebook> rules;
  // The rules as of the last set_rules(). What is derived points into these, and retune() leaves them.
  std::shared_ptr<const config::Rulebook> layout;
  WallTime now;
  uint64_t next_claim = 0;
  int64_t next_serial = 1;
  uint64_t pass = 0;
  bool outdated = true;
  bool changed = true;  // since the last pass

  Ledger ledger;
  Usage usage;
  Hosts hosts;
  Guarantees guarantees;
  Order order;
  Interned<Shape> shapes;
  std::unordered_map<std::string, int32_t> submitters;  // numbered in the order first seen
  std::unordered_map<GroupName, Group, GroupName::Hash> groups;
  std::unordered_map<ClaimId, Running> claims;
  Interned<const Tariff> claim_prices;  // by facts and charge; only their charges are kept up to date
  std::vector<Promise> promises;
  std::set<std::string, std::less<>> preemptable_qos;
  int64_t exposed_claims = 0;
  bool has_budgets = false;
  WallTime budgets_as_of;          // they have taken in decay until then
  std::set<JobFacts> cleared;      // the lines that were reset since the store was last told
  bool has_no_reserve = false;     // some QoS gets no earmarks
  bool promise_withdrawn = false;  // since the last pass began

  // Deadlines.
  WallTime reprice_at = kForever;
  WallTime period_end = kForever;
  WallTime respend_at = kForever;
  WallTime rebuild_at = kForever;
  WallTime derived_at{};  // a clock that is put back past this may have undone what was true then
  WallTime earmark_at = kForever;
  std::set<std::pair<WallTime, ClaimId>> exposures;

  // Derived.
  std::set<std::pair<std::string, ClaimId>> strays;  // claims on machines that are not known
  Interned<Match> matches;
  MatchQueue unmatched{hosts};
  std::deque<Keep> keeps;
  std::deque<CounterWaits> counter_waits;
  std::unordered_map<std::string, MachineWaits> machine_waits;
  WaitList ready;       // to be tried, whatever is free
  WaitList contenders;  // blocked by what an earmark can plan for
  std::vector<Waits*> opened;
  std::vector<WaitList*> moved;
  Watchers restless;  // tried in every pass
  Watchers fenced;    // woken when an earmark gives way
  Watchers spanning;  // short of machines that are open
  Watchers capped;    // by their own reservation
  // Bids in a list for machines whose reason names something else, by how much of that they need.
  std::map<std::pair<const Keep*, int64_t>, Watchers> short_of_keeps;
  std::map<std::pair<const Counter*, int64_t>, Watchers> short_of_tokens;
  std::vector<Earmark> earmarks;
  LastPlan last_plan;
  std::vector<SlotState*> freed;  // since the last pass
};

void set_rules(Pool& pool, std::shared_ptr<const config::Rulebook> rules);
void outdate(Pool& pool);
// Moves the clock, does what has fallen due, and makes again whatever is outdated. The classes will also suit `guest`.
void bring_up_to_date(Pool& pool, WallTime now, const Shape* guest = nullptr);

void set_host(Pool& pool, const Machine& machine, bool open);
void set_host_open(Pool& pool, Host& host, bool open);
void remove_host(Pool& pool, const std::string& name);

}  // namespace allot::negotiator::scheduling
