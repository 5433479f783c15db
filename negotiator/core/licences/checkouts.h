// Tells the seats that the pool's own jobs have checked out from those that are in use outside it.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "negotiator/core/licences/probe_report.h"
#include "negotiator/scheduler/scheduler.h"

namespace allot::negotiator {

// So much of a token, which one job held for a time.
struct HeldSeats {
  Holder holder;
  ClaimId claim{};
  std::vector<std::string> machines;
  WallTime from{};
  WallTime until = WallTime::max();
};

HeldSeats holding_of(const Claim& claim, Amount amount);

struct MatchedSeats {
  Amount outside;
  Amount queued;  // what requests outside will take as soon as the pool's jobs check in
  std::vector<OutsideSeats> holders;
  std::vector<HeldSeats> unused;  // what running jobs hold, and the report does not show them to have checked out
};

// The machines and running jobs of one moment. It refers to the scheduler's, so it must not outlive a change of them.
class CheckoutMatcher {
 public:
  CheckoutMatcher(const Scheduler& scheduler, const Settings& settings);

  // A report shows some unknown moment of its command's run, so `ended` has what jobs gave back during that run.
  MatchedSeats match(const std::string& token, const FeatureUse& use, std::vector<HeldSeats> ended) const;

 private:
  struct HostName {
    std::string domain;
    std::string_view machine;
  };

  void add_name(std::string_view name, std::string_view machine);
  std::vector<std::string_view> machines_called(std::string_view host) const;
  // Those that may have taken seats which no token covers.
  std::vector<JobId> suspects(const std::string& resource, const SeatLine& line) const;

  std::unordered_multimap<std::string, HostName> names_;  // by the part before the domain
  std::map<std::string_view, std::vector<const Claim*>> by_token_;
  std::map<std::pair<std::string_view, std::string_view>, std::vector<const Claim*>> by_user_and_machine_;
};

}  // namespace allot::negotiator
