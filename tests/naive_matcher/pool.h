// The naive matcher's machines, waiting groups and running jobs.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "config/rulebook.h"

namespace allot::naive {

inline constexpr WallTime kNever = WallTime::max();

// CPUs, memory, GPUs, the GPUs of each of up to three types, and each of up to three GPUs by itself. The last are
// counted only in a pool whose first job asks for part of a GPU.
using Size = std::array<int64_t, 9>;
inline constexpr size_t kGpus = 2;
inline constexpr size_t kFirstGpu = 6;

// All that a job is given, and the rules that count or gate that.
struct Way {
  Size size{};
  Tres charged;
  std::vector<config::Rule> rules;
  double billing = 0;
};

struct Group {
  Demand demand;
  Way asked;
  std::map<Size, Way> ways;  // those that have been priced
  int64_t promoted = 0;

  const JobFacts& facts() const { return demand.request.facts; }
  WallTime end_if_started(WallTime start) const {
    return facts().time_limit && start != kNever ? start + *facts().time_limit : kNever;
  }
};

struct Node {
  Machine machine;
  Size capacity{};
  Size free{};
  bool open = true;
  std::vector<ClaimId> claims;
};

// A job of a group on a machine.
struct Placement {
  Group* group = nullptr;
  size_t node = 0;
  const Way* way = nullptr;
};

// `promised` is the room that is kept for a job whose victims have yet to go.
enum class JobState { running, stopping, promised };

struct Job : Placement {
  ClaimId id{};
  JobState state = JobState::running;
  WallTime started;
  WallTime ends;
};

inline bool holds(const Size& room, const Size& size) {
  for (size_t i = 0; i < size.size(); ++i) {
    if (size[i] > 0 && size[i] > room[i]) return false;
  }
  return true;
}

inline bool runs_past(WallTime ends, WallTime moment) {
  return ends == kNever || ends > moment;
}

class Pool {
 public:
  Pool(std::shared_ptr<const config::Rulebook> rules, const std::vector<Machine>& machines);

  void add_group(const Demand& demand);
  void set_open(size_t node, bool open) { nodes_[node].open = open; }
  void add_job(const Placement& placement, ClaimId id, JobState state, WallTime now);
  void mark_stopping(ClaimId id) { jobs_.at(id).state = JobState::stopping; }
  Job remove_job(ClaimId id);

  const config::Rulebook& rules() const { return *rules_; }
  const Settings& settings() const { return rules_->policy().settings; }
  const std::vector<Node>& nodes() const { return nodes_; }
  std::map<GroupId, Group>& groups() { return groups_; }
  const std::map<GroupId, Group>& groups() const { return groups_; }
  const std::map<ClaimId, Job>& jobs() const { return jobs_; }
  Amount held(const std::string& counter) const;

  // Each choice of GPU types that the machine could give the job: the fewest types first, then by their names.
  // Where GPUs are counted by themselves, each choice of those too: first those that lack least in `room`, and then
  // those that have least free.
  std::vector<Placement> placements(Group& group, size_t node, const Size& room) const;
  std::vector<Placement> placements(Group& group, size_t node) const {
    return placements(group, node, nodes_[node].free);
  }

 private:
  Size size_of(const Tres& tres) const;
  Way price(const Group& group, const Size& size) const;
  std::vector<Size> on_each_set_of_gpus(const Size& size, const Node& node, const Size& room) const;
  void charge(const Job& job, int64_t sign);

  std::shared_ptr<const config::Rulebook> rules_;
  std::vector<std::string> resources_{"cpu", "mem", "gres/gpu"};  // what each figure of a Size counts
  std::vector<Node> nodes_;
  std::map<GroupId, Group> groups_;
  std::map<ClaimId, Job> jobs_;
  std::unordered_map<std::string, Amount> held_;
};

}  // namespace allot::naive
