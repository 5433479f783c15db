// How the PMI servers of one step, one on each machine, pool what their ranks have published.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "schema/proto/shepherd.h"

namespace allot::agent {

// It relies on each letter arriving once. A letter may come before this machine's ranks have reached its fence.
class PmiExchange {
 public:
  using Delivery = std::function<void(std::string data)>;
  // Gives what a rank on this machine has published, once it has.
  using Publisher = std::function<void(int rank, Delivery)>;

  PmiExchange(PmiSetup setup, std::function<void(const FromPmi&)> tell_shepherd);

  const PmiSetup& setup() const { return setup_; }
  const StepShare& here() const { return setup_.place.shares[setup_.share]; }
  const std::vector<int>& shares_by_rank() const { return shares_by_rank_; }

  void tell_shepherd(const FromPmi& news) const { tell_shepherd_(news); }
  // The rank has asked for the whole step to end.
  void abort(int rank, int exit_code) const;
  // Delivers the data of all of `shares`, end to end, once each has come to its fence of this name as many times.
  void fence(const std::string& name, const std::set<int>& shares, const std::string& data, Delivery done);
  std::set<int> all_shares() const;
  // From the publisher of the rank's machine.
  void ask(int rank, Delivery done);
  void set_publisher(Publisher publisher) { publisher_ = std::move(publisher); }

  void on_letter(Letter letter);

 private:
  struct Fence {
    size_t arrived = 0;
    size_t expected = 0;  // known once this machine has come to it
    std::string data;
    Delivery done;
  };

  void arrive(const std::string& subject, const std::string& data);

  PmiSetup setup_;
  std::vector<int> shares_by_rank_;
  std::function<void(const FromPmi&)> tell_shepherd_;
  Publisher publisher_;
  std::map<std::string, int64_t> times_fenced_;
  std::map<std::string, Fence> fences_;
  std::multimap<std::string, Delivery> questions_;  // by rank
};

}  // namespace allot::agent
