// What reservations, reserves for short jobs and a pilot's retirement keep from a job.
#pragma once

#include <deque>
#include <string>

#include "negotiator/scheduler/limits/ledger.h"
#include "negotiator/scheduler/machines/hosts.h"

namespace allot::negotiator::scheduling {

// Reservations that repeat may leave no gap between them, so a search for one gives up after so many.
inline constexpr int kMostPlanningSteps = 1000;

// So much of one resource, somewhere among some machines or of one token, that outsiders must leave free.
struct ReservedAmount {
  // An exempt job ends before the reservation begins, or may use an idle reserve because it can be preempted.
  enum class Role { insider, outsider, exempt };

  // Another amount of the same resource, whose unused part outsiders must leave free as well.
  struct Rival {
    const ReservedAmount* amount = nullptr;
    int64_t elsewhere = 0;   // what its machines have that this one's lack
    bool holds_now = false;  // this one has begun, so the rival's running jobs are among its outsiders
  };

  std::string name;
  std::string origin;
  std::string resource;
  ResourceId id{};
  Counter* token = nullptr;
  const Reservation* reservation = nullptr;  // null for a reserve
  bool whole_machines = false;  // the reservation keeps outsiders off its machines, so this only counts as a rival
  Millis jobs_under{};
  int64_t minimum = 0;
  int64_t maximum = 0;
  int64_t capacity = 0;  // of its open machines, or the token's maximum
  std::vector<SlotClass*> classes;
  std::vector<Rival> rivals;

  Occupancy outsiders;
  Total insiders_hold = 0;
  Total insiders_wait = 0;
  Total insiders_kept = 0;  // for those that run, and wait for more
  bool binding = false;     // it has stopped a job since its waiters were last woken

  int64_t size() const {
    return std::clamp(narrowed(insiders_hold + insiders_wait), minimum, std::max(minimum, maximum));
  }
  int64_t insiders_room() const { return narrowed(maximum - insiders_hold - insiders_kept); }
  int64_t outsiders_room(const JobSpan& span, WallTime start) const;
  // How a job is tested, and how it is counted once it runs. They differ for a job whose own reservation keeps the
  // resource: no reserve stops it, yet what it holds is not there for the reserve.
  Role role_of(const JobSpan& span, WallTime start) const;
  Role counted_as(const JobSpan& span, WallTime start) const;
  // How much more a job that starts now may take. Absent if this does not limit it.
  std::optional<int64_t> room_for(const JobSpan& span, WallTime now) const;
  // Whatever is earmarked.
  bool has_room_for(const JobSpan& span, int64_t wanted, WallTime now) const;
  bool admits(const JobSpan& span, int64_t wanted, WallTime now);
  // A job's own reservation is a cap on it, which no earmark plans for.
  bool caps(const JobSpan& span, int64_t wanted, WallTime now);
  // The first start from `from` on at which the job leaves it free.
  WallTime first_room(const JobSpan& span, int64_t wanted, WallTime from) const;
  // Whether it would admit the job if nothing else ran or waited.
  bool could_admit(const JobSpan& span, int64_t wanted, WallTime now) const;
  Blocker blocker(const JobSpan& span, int64_t wanted, WallTime now) const;
};

// Every reserved amount of the policy, as it stands on the present classes of slot.
class ReservedAmounts {
 public:
  // Lists each in its classes too.
  void make(const config::Rulebook& rules, Hosts& hosts, Ledger& ledger, WallTime now);
  void clear() { amounts_.clear(); }
  // When a reservation next begins or ends, after which they must be made again.
  WallTime next_change() const { return next_change_; }

  bool empty() const { return amounts_.empty(); }
  size_t size() const { return amounts_.size(); }
  ReservedAmount& operator[](size_t place) { return amounts_[place]; }
  auto begin() { return amounts_.begin(); }
  auto end() { return amounts_.end(); }

 private:
  std::deque<ReservedAmount> amounts_;
  WallTime next_change_ = kForever;
};

// What keeps a job off a class. With neither pointer set, it is the machines' retirement.
struct Barrier {
  const Reservation* window = nullptr;
  const ReservedAmount* reserved = nullptr;
  int64_t wanted = 0;

  bool operator==(const Barrier&) const = default;
};

// For a job that starts now and takes `want` on each of `machines`.
std::optional<Barrier> barrier_now(const SlotClass& kind, const JobSpan& span, const Amounts& want, int64_t machines,
                                   WallTime now);
// The same, leaving out reserved amounts, which a preemption can make room in.
std::optional<Barrier> time_barrier(const SlotClass& kind, const JobSpan& span, WallTime now);
// One that no job's end and no waiting will lift.
std::optional<Barrier> lasting_barrier(const SlotClass& kind, const JobSpan& span, const Amounts& want,
                                       int64_t machines, WallTime now);
bool is_capped(const SlotClass& kind, const JobSpan& span, const Amounts& want, int64_t machines, WallTime now);
// The first start from `from` on that no barrier of the class stops, or nothing if there will be none.
std::optional<WallTime> past_barriers(const SlotClass& kind, const JobSpan& span, const Amounts& want, int64_t machines,
                                      WallTime from);

Blocker barrier_blocker(const Barrier& barrier, const JobSpan& span, WallTime now);

}  // namespace allot::negotiator::scheduling
