// What a pool's people do at random. The timeline's seed decides it all.
#pragma once

#include "tests/simulation/world.h"

namespace allot::faults {

class Users {
 public:
  explicit Users(World& world) : world_(world) {}

  void submit();
  // Changes one of the terms of a job or a submission, as its owner or as an admin.
  void edit();
  // Removes, holds, releases or requeues a running job.
  void meddle();
  // Has a few running jobs take tokens, or give back some that they started with.
  void use_tokens();
  // Makes, changes or deletes a reservation of one machine.
  void reserve();

 private:
  std::vector<std::string> some_partitions(int64_t machines);
  int64_t some_cpus(int64_t machines);
  Gpus some_gpus(int64_t machines);
  std::map<std::string, int64_t> some_tokens();
  std::optional<Dependency> some_dependency(size_t before);
  JobEdit some_edit(size_t submission);

  World& world_;
  Timeline& time_ = world_.timeline;
  JobBook& book_ = world_.checker.submissions;
  std::vector<std::string> reservations_;
};

}  // namespace allot::faults
