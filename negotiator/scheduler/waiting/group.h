// A group of like waiting jobs, and its candidate in each partition that it may run in.
#pragma once

#include <forward_list>
#include <memory>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "negotiator/scheduler/index/wait_list.h"
#include "negotiator/scheduler/limits/preemption_rules.h"
#include "negotiator/scheduler/limits/usage.h"
#include "negotiator/scheduler/machines/match.h"
#include "negotiator/scheduler/machines/reservations.h"
#include "negotiator/scheduler/model/decisions.h"
#include "negotiator/scheduler/waiting/shares.h"

namespace allot::negotiator::scheduling {

// The sizes of an uneven job in one partition.
struct SpreadTerms {
  Request request;  // with its defaults and bounds, and none of what only a match reads
  Wants per_unit;
  Wants in_all;  // on the fewest machines
  int64_t most_machines = 1;
  int64_t most_units = 1;  // on each

  const Spread& asked() const { return *request.spread; }  // NOLINT(bugprone-unchecked-optional-access)
};

// What a request comes to in one partition, with one of its choices of tokens, and perhaps in a magnetic reservation.
struct PartitionRequest {
  JobFacts facts;
  int64_t machines = 1;  // the fewest
  std::shared_ptr<const SpreadTerms> spread;
  bool exclusive = false;
  bool whole_cores = false;
  std::optional<Amount> memory_per_cpu;
  Wants wants;                   // empty where they are the group's
  const Tres* tokens = nullptr;  // in the shape's request
  std::vector<SharePlace> shares;
  JobSpan span;
  // It has no fits until the `matching` of each of its shape's partitions is complete.
  std::shared_ptr<const Match> match;
  std::shared_ptr<Match> matching;
  UsageLine* line = nullptr;
  std::optional<int64_t> most_cpus;  // its partition's MaxCPUsPerNode
  bool wants_user_alone = false;     // its partition has ExclusiveUser
  bool minds_users = false;          // some partition has
  Preemptor preemptor;
  std::vector<config::Rule> accrual_rules;
  mutable ChargesPtr usual_charges;  // the last that a candidate had, to share where sizes make no difference
};

inline bool has_exclusive_users(const config::Rulebook& rules, std::string_view partition) {
  const PartitionSpec* spec = rules.partition(partition);
  return spec != nullptr && spec->exclusive_user;
}

// A request without its size, so that groups which differ only in size share all the rest. One that lists several
// partitions, or is uneven, keeps its size, since its terms depend on that.
struct Shape {
  Request request;
  Distinctions distinctions;
  std::vector<PartitionRequest> terms;  // empty until a group needs them, and after every rebuild
};

// One way to place a job on a class of slot: all that it would be given there, and what it would be charged.
struct SlotOption {
  Amounts want;
  ChargesPtr charges;  // null where it is the candidate's own, or depends on the job's other machines
};

enum class Cause : uint8_t {
  untried,
  obstacle,        // only a change of policy or machines can clear it
  gate,            // a cap or a token
  option_gate,     // the same, but only as it would be charged on the machines that have room
  option_rule,     // it would break a rule alone on the machines that have room
  token_fenced,    // the token is free, and earmarked
  token_reserved,  // the token is free, and reserved
  machines,
  fenced,
  barrier,
  partition_cpus,  // MaxCPUsPerNode, on the machines that have room
  other_users,     // ExclusiveUser, on the same
};

struct Block {
  Cause cause = Cause::untried;
  bool earmarkable = false;
  Gate gate;
  Barrier barrier;
  ChargesPtr refused;  // the charges that break a rule

  bool reads_as(const Block& other) const {
    return cause == other.cause && gate == other.gate && barrier == other.barrier && refused == other.refused;
  }
};

// What trying one job of a candidate came to.
struct Attempt {
  Allocations allocations;  // empty if it is blocked
  ChargesPtr charges;
  Block block;
  std::vector<Gate> watch;  // caps that shut some options, or keep it from an earmark
  bool capped = false;      // its own reservation does the same
  bool restless = false;    // it failed on the machines that it chose, and any change may make it choose others
};

struct Candidate;
struct Group;
struct Owner;

// Candidates that are all tried again when something happens.
using Watchers = std::unordered_set<Candidate*>;

// While its group's count is above zero, a candidate is ready, parked, watching, or behind an obstacle. A queue may
// have a million, so what few of them need is kept apart.
struct Candidate : Waiter {
  using OptionsByClass = std::unordered_map<const SlotClass*, std::vector<SlotOption>>;

  Group* group = nullptr;
  const PartitionRequest* terms = nullptr;
  ChargesPtr charges;  // of the least that it is given; null until its obstacles are checked
  Entry parked;
  Entry contending;
  std::shared_ptr<Owner> owner;
  MachineWaits* home = nullptr;
  Cause cause = Cause::untried;  // these two are of its block()
  bool earmarkable = false;

  // On each machine, or for an uneven job the least on any.
  const Wants& wants() const;
  int64_t wanted(ResourceId id) const;
  // On the fewest machines that it can take.
  int64_t wanted_in_all(ResourceId id) const;
  bool takes_one_slot() const { return terms->machines == 1 && terms->spread == nullptr; }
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
  // Whether it is charged the same wherever it runs, as far as the classes that it has been tried on go.
  bool has_plain_options() const { return (!rare_ || !rare_->options) && terms->spread == nullptr; }
  // Those that are not plain.
  OptionsByClass& options();
  void forget_charges();
  // Whether it is parked on a shut gate or behind an obstacle, so that trying it would be in vain.
  bool is_plainly_blocked() const;
  const Gate* gate() const { return cause == Cause::gate ? &rare_->gate : nullptr; }

  // The lists that it is in beside its own two: the lines of its shares, and those for the earmarks of its tokens.
  void join(WaitList& list);
  void leave(const WaitList& list);
  // Gives the lists that it has left.
  std::vector<WaitList*> leave_further_lists();
  // The last pass in which it was offered another job's turn, and could not start.
  uint64_t passed_over_in() const { return rare_->passed_over_in; }
  void pass_over(uint64_t pass) { rare().passed_over_in = pass; }

 private:
  struct Rare {
    Gate gate;
    Barrier barrier;
    ChargesPtr refused;
    std::unique_ptr<const Blocker> obstacle;
    std::vector<Watchers*> watching;
    std::unique_ptr<OptionsByClass> options;
    std::forward_list<Entry> further;
    uint64_t passed_over_in = 0;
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
  Wants wants;                                              // on each machine, in its first partition
  boost::container::small_vector<Candidate, 1> candidates;  // empty while the slots are not classified
  int64_t count = 0;
  int64_t cluster = 0;
  WallTime submitted;
  WallTime eligible;
  int64_t priority = 0;
  int64_t nice = 0;
  uint32_t fixed_priority = 0;  // it and the next are narrow, so that a group fits an allocation of 512 bytes
  int32_t first_proc = 0;

  int64_t serial = 0;
  int64_t promoted = 0;     // above 0, its place among those whose earmarks fair share no longer undoes
  WallTime ages_from;       // kForever while a cap on accrual stops it ageing
  size_t reported = 0;      // a digest of the last reason sent, or 0
  int32_t promised = 0;     // jobs that have room coming from a preemption
  bool reason_due = false;  // it is to be worded once every candidate has been tried

  const std::string& submitter() const { return name->submitter->first; }
  GroupKey key() const { return {submitter(), name->group}; }
};

// As its submit daemon sent it, with its count as it now is.
Demand demand_of(const Group& group, const Hosts& hosts);

inline const Wants& Candidate::wants() const {
  return terms->wants.empty() ? group->wants : terms->wants;
}

inline int64_t Candidate::wanted(ResourceId id) const {
  for (const Want& want : wants()) {
    if (want.id == id) return want.amount;
  }
  return 0;
}

}  // namespace allot::negotiator::scheduling
