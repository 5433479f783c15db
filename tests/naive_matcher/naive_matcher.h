// The scheduler's rules of order, placement and backfill, written as plainly as possible: every cycle tries every group
// on every machine. It shares only the rulebook with the scheduler, which must make the same grants.
//
// It covers fair share without decay and first come first served, caps, tokens, partitions, features, and one earmark,
// for jobs on one carved-up machine with untyped GPUs.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "config/rulebook.h"

namespace allot::naive {

struct Start {
  GroupId group{};
  std::string machine;
  bool operator==(const Start&) const = default;
};

class Matcher {
 public:
  // Machines are given in the order of the configuration, and claims are numbered from 1.
  Matcher(std::shared_ptr<const config::Rulebook> rules, const std::vector<Machine>& machines);

  void add(const Demand& demand);
  void set_open(size_t machine, bool open) { nodes_[machine].open = open; }
  // Starts a job of the group there, whatever the rules.
  void start(GroupId id, size_t machine, WallTime now);
  void end(ClaimId claim, WallTime now);
  std::vector<Start> cycle(WallTime now);

 private:
  using Size = std::array<int64_t, 3>;  // CPUs, memory, GPUs

  struct Group {
    Demand demand;
    Size size{};
    std::vector<config::Rule> rules;
    double billing = 0;
    int64_t promoted = 0;
  };

  struct Node {
    Machine machine;
    Size capacity{};
    Size free{};
    bool open = true;
    std::vector<ClaimId> claims;
  };

  struct Job {
    const Group* group = nullptr;
    size_t node = 0;
    WallTime started;
    WallTime ends;
  };

  struct Earmark {
    const Group* group = nullptr;
    size_t node = 0;
    WallTime start;
  };

  struct User {
    size_t arrival = 0;
    double spent = 0;
    double standing = 0;
  };

  void charge(const Group& group, int64_t sign);
  void work_out_standings(WallTime now);
  bool goes_before(const Group& a, const Group& b) const;
  bool may_use(const Group& group, const Node& node) const;
  bool is_stopped(const Group& group, bool by_tokens) const;
  Size free_at(const Node& node, WallTime moment) const;
  Amount held_past(const std::string& token, WallTime moment) const;
  bool delays(const Earmark& earmark, const Group& group, size_t node, WallTime now) const;
  std::optional<size_t> best_node(const Group& group, const std::optional<Earmark>& earmark, WallTime now) const;
  WallTime tokens_free_at(const Group& group, WallTime now) const;
  std::optional<Earmark> plan(const Group& group, WallTime now) const;

  std::shared_ptr<const config::Rulebook> rules_;
  std::vector<Node> nodes_;
  std::map<GroupId, Group> groups_;
  std::map<ClaimId, Job> jobs_;
  std::unordered_map<std::string, Amount> held_;
  std::unordered_map<std::string, User> users_;
  uint64_t claims_ = 0;
  int64_t promotions_ = 0;
};

}  // namespace allot::naive
