// A group of like waiting jobs, and its bid in each partition that it may run in.
#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "negotiator/scheduler/guarantees.h"
#include "negotiator/scheduler/match.h"
#include "negotiator/scheduler/scheduler.h"
#include "negotiator/scheduler/set_asides.h"
#include "negotiator/scheduler/usage.h"
#include "negotiator/scheduler/wait_list.h"

namespace allot::negotiator::scheduling {

// The grounds on which a job may preempt. Each is absent where it gives none.
struct Preemptor {
  const Qos* qos = nullptr;
  std::optional<int64_t> partition_tier;
  Guarantee* resource_pool = nullptr;

  bool may_preempt() const { return qos != nullptr || partition_tier || resource_pool != nullptr; }
};

struct Want {
  ResourceId id{};
  int64_t amount = 0;
  bool operator==(const Want&) const = default;
};

using Wants = boost::container::small_vector<Want, 2>;

// What a request comes to in one partition.
struct Lane {
  JobFacts facts;
  bool exclusive = false;
  Wants wants;  // empty where they are the group's
  Stay stay;
  std::shared_ptr<const Match>
      match;  // one with no fits, until the `matching` of each of its shape's lanes is complete
  std::shared_ptr<Match> matching;
  UsageLine* line = nullptr;
  Preemptor preemptor;
  std::vector<config::Rule> accrual_rules;
  mutable TariffPtr usual_tariff;  // the last that a bid had, to share where sizes make no difference
};

// A request without its size, so that groups which differ only in size share all the rest. One that lists several
// partitions keeps its size, since its terms in each depend on that.
struct Shape {
  Request request;
  Distinctions distinctions;
  std::vector<Lane> lanes;  // empty until a group needs them, and after every rebuild

  int64_t machines() const { return std::max(request.machines, 1); }
};

// A job's part on one slot.
struct Seat {
  SlotState* slot = nullptr;
  Row want;
};
using Seats = boost::container::small_vector<Seat, 1>;

// One way for a job to sit on a class: all that it would be given there, and the price of that.
struct Way {
  Row want;
  TariffPtr tariff;  // null where it is the bid's own, or depends on the job's other machines
};

enum class Cause : uint8_t {
  untried,
  obstacle,      // only a change of policy or machines can clear it
  gate,          // a cap or a token
  way_gate,      // the same, but only as it would be charged on the machines that have room
  way_rule,      // it would break a rule alone on the machines that have room
  token_fenced,  // the token is free, and earmarked
  token_kept,    // the token is free, and reserved
  machines,
  fenced,
  barrier,
};

struct Block {
  Cause cause = Cause::untried;
  bool earmarkable = false;
  Gate gate;
  Barrier barrier;
  TariffPtr refused;  // the price that breaks a rule

  bool reads_as(const Block& other) const {
    return cause == other.cause && gate == other.gate && barrier == other.barrier && refused == other.refused;
  }
};

struct Bid;
struct Group;
struct Owner;

// Bids that are all tried again when something happens.
using Watchers = std::unordered_set<Bid*>;

// While its group's count is above zero, a bid is ready, parked, watching, or behind an obstacle. A queue may have a
// million, so what few of them need is kept apart.
struct Bid : Waiter {
  using Ways = std::unordered_map<const SlotClass*, std::vector<Way>>;

  Group* group = nullptr;
  const Lane* lane = nullptr;
  TariffPtr tariff;  // of the least that it is given; null until it is screened
  Entry parked;
  Entry contending;
  std::shared_ptr<Owner> owner;
  MachineWaits* home = nullptr;
  Cause cause = Cause::untried;  // these two are of its block()
  bool earmarkable = false;

  // On each machine.
  const Wants& wants() const;
  int64_t wanted(ResourceId id) const;
  Block block() const {
    return rare_ ? Block{cause, earmarkable, rare_->gate, rare_->barrier, rare_->refused} : Block{cause, earmarkable};
  }
  void set_block(const Block& block);
  const Blocker* obstacle() const { return rare_ ? rare_->obstacle.get() : nullptr; }
  void set_obstacle(std::unique_ptr<const Blocker> obstacle);
  // Whether a machine that opens or closes can add or clear its obstacle.
  bool depends_on_open_machines() const;
  bool is_watching() const { return rare_ && !rare_->watching.empty(); }
  void watch(Watchers& watchers);
  void stop_watching();
  bool has_plain_ways() const { return !rare_ || !rare_->ways; }
  // Those that are not plain.
  Ways& ways();
  void forget_prices();

 private:
  struct Rare {
    Gate gate;
    Barrier barrier;
    TariffPtr refused;
    std::unique_ptr<const Blocker> obstacle;
    std::vector<Watchers*> watching;
    std::unique_ptr<Ways> ways;
  };

  Rare& rare();

  std::unique_ptr<Rare> rare_;
};

// A GroupKey whose submitter's name is kept once.
struct GroupName {
  const std::pair<const std::string, int32_t>* submitter = nullptr;
  GroupId group{};

  bool operator==(const GroupName&) const = default;
  struct Hash {
    size_t operator()(const GroupName& name) const noexcept {
      return static_cast<size_t>(name.group) + (static_cast<size_t>(name.submitter->second) << 40);
    }
  };
};

struct Group {
  const GroupName* name = nullptr;
  std::shared_ptr<Shape> shape;
  Wants wants;                                  // on each machine, in its first partition
  boost::container::small_vector<Bid, 1> bids;  // empty while the pool awaits a rebuild
  int64_t count = 0;
  int64_t cluster = 0;
  int64_t first_proc = 0;
  WallTime submitted;
  WallTime eligible;
  int64_t priority = 0;
  int64_t nice = 0;

  int64_t serial = 0;
  int64_t promised = 0;     // jobs that have room coming from a preemption
  int64_t promoted = 0;     // above 0, its place among those whose earmarks fair share no longer undoes
  WallTime ages_from;       // kForever while a cap on accrual stops it ageing
  size_t reported = 0;      // a digest of the last reason sent, or 0
  bool reason_due = false;  // it is to be worded once every bid has been tried

  const std::string& submitter() const { return name->submitter->first; }
  GroupKey key() const { return {submitter(), name->group}; }
};

inline const Wants& Bid::wants() const {
  return lane->wants.empty() ? group->wants : lane->wants;
}

inline int64_t Bid::wanted(ResourceId id) const {
  for (const Want& want : wants()) {
    if (want.id == id) return want.amount;
  }
  return 0;
}

}  // namespace allot::negotiator::scheduling
