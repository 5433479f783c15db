// Which classes of slot a request may use, whatever its size and whatever is free.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "negotiator/scheduler/machines/devices.h"
#include "negotiator/scheduler/machines/hosts.h"

namespace allot::negotiator::scheduling {

// What a job's ConcurrencyLimits expression comes to on one class.
struct MachineTokens {
  Tres tokens;
  std::string limits;
};

struct Fit {
  SlotClass* kind = nullptr;
  double rank = 0;
  std::unique_ptr<const MachineTokens> tokens;
  AllowedGpus gpus;
  uint64_t feature_choices = 1;  // a bit for each choice of [a|b] that it meets
};

struct Match {
  std::vector<Fit> fits;  // in the order of the classes
  std::string class_set;  // '1' or '0' for each class
  std::string limits;     // the job's tokens as it spelt them, where they do not depend on the machine
  bool reads_time = false;
  bool waits_for_the_clock = false;  // some class is ruled out only by what reads the time
  size_t tested = 0;                 // classes
  std::string too_costly;            // why it was given up, with no fits, if an expression of the job passed its budget

  bool is_complete() const { return tested == class_set.size(); }
  bool includes(const SlotClass& kind) const { return class_set[kind.number] == '1'; }
  const Fit* fit_of(const SlotClass& kind) const;
};

// Requests with the same key have the same match.
std::string match_key(const Request& request, const std::string& partition);
// One that has tested no class yet.
std::shared_ptr<Match> new_match(const Hosts& hosts);
// In the partition and the reservation of `facts`, tests one more class, and goes on until the match is complete or
// `allowance` is spent. Returns the work done.
int64_t match_classes(Match& match, const Request& request, const JobFacts& facts, const Hosts& hosts, WallTime now,
                      int64_t allowance);

// The tests that a match is made of, for an explanation.
bool in_partition(const SlotClass& kind, const std::string& partition);
bool in_reservation(const SlotClass& kind, const std::string& reservation);
bool satisfies(const classad::Expr& clause, const classad::Ad& job, const SlotClass& kind, WallTime now);
AllowedGpus allowed_gpus(const SlotClass& kind, const classad::Ad& job, WallTime now);
// For a clause of requirements that do. It follows no attribute, as that would cost each clause the whole ad.
bool may_read_time(const classad::Expr& clause, const classad::Ad& job);
bool start_reads_time(const SlotClass& kind);
bool start_accepts(const SlotClass& kind, const classad::Ad& job, WallTime now);

}  // namespace allot::negotiator::scheduling
