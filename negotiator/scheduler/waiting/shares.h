// Who holds how much of each resource that is divided into guaranteed shares, and whose jobs wait for it.
#pragma once

#include <vector>

#include "negotiator/scheduler/index/wait_list.h"
#include "negotiator/scheduler/limits/ledger.h"
#include "negotiator/scheduler/model/context.h"

namespace allot::negotiator::scheduling {

struct ShareLine {
  const config::GuaranteedShare* spec = nullptr;
  const Counter* held = nullptr;
  WaitList waiting;  // every candidate of the share that wants the resource, wherever it is parked

  // What it holds for its weight. The share for which that is least is the furthest below.
  double fill() const;
};

struct Sharing {
  const config::SharedResource* spec = nullptr;
  const Counter* token = nullptr;  // null for the CPUs under group quotas
  std::vector<ShareLine> lines;

  // These two are only for a token. Shares divide the seats that are not in use outside the pool.
  double guaranteed(const ShareLine& line) const;
  // What it will hold above that, once its stopping jobs have gone.
  double borrowed(const ShareLine& line) const {
    return static_cast<double>(line.held->occupancy.held - line.held->stopping) - guaranteed(line);
  }
  // Those that have jobs waiting, furthest below first.
  std::vector<ShareLine*> in_order();
  // Null if the charges have none of the resource.
  const ShareLine* line_of(const Charges& charges) const;
};

// A job's place in one.
struct SharePlace {
  Sharing* sharing = nullptr;
  ShareLine* line = nullptr;
};

class Shares {
 public:
  void make(const Context& context, Ledger& ledger);
  // No candidate may be in a line.
  void clear() { sharings_.clear(); }

  // In the order of all(), in which tokens come first.
  std::vector<SharePlace> places_of(const config::Rulebook& rules, const JobFacts& facts, const Tres& tokens);
  std::vector<Sharing>& all() { return sharings_; }

 private:
  std::vector<Sharing> sharings_;
};

}  // namespace allot::negotiator::scheduling
