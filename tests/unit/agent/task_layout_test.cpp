#include <random>

#include <doctest/doctest.h>

#include "schema/base/text.h"
#include "schema/jobs/step_layout.h"
#include "startd_agent/shepherd/steps/step_placement.h"
#include "startd_agent/shepherd/steps/task_binding.h"
#include "startd_agent/shepherd/tasks/task_hooks.h"

namespace allot::agent {
namespace {

ClaimPart part_with(const std::string& machine, int cpus, int tasks, int gpus = 0) {
  ClaimPart part{.machine = machine, .resources = {{"cpu", Amount::whole(cpus)}}, .tasks = tasks};
  for (int i = 0; i < gpus; ++i) part.devices.push_back({"gres/gpu", i % 2 == 0 ? "a100" : "v100", std::to_string(i)});
  return part;
}

// Two sockets of two cores. Threads 0 and 4 share a core.
const std::vector<CpuPlace> kEightThreads = {{0, 0, 0, 0}, {4, 0, 0, 0}, {1, 1, 0, 0}, {5, 1, 0, 0},
                                             {2, 2, 1, 1}, {6, 2, 1, 1}, {3, 3, 1, 1}, {7, 3, 1, 1}};

std::string cpu_masks(BindTo to, int tasks, int each, const CpuUsers& users = {}) {
  const ByTask bound = bind_cpus({.cpus_per_task = each, .cpu_binding = {to}}, tasks, kEightThreads, users).value();
  std::vector<std::string> masks;
  for (const std::vector<int>& cpus : bound) masks.push_back(mask_text(cpus));
  return join(masks, " ");
}

TEST_CASE("tasks follow the claim on machines that hold unequal numbers of them") {
  const Claim claim{.parts = {part_with("n1", 8, 4), part_with("n2", 8, 1), part_with("n3", 2, 2)}};
  const auto machines = [&](const StepLaunch& step) {
    return shares_by_rank({0, place_step(claim, 7, step, {}).value()});
  };
  CHECK(machines({}) == std::vector{0, 0, 0, 0, 1, 2, 2});
  CHECK(machines({.plane = 1}) == std::vector{0, 1, 2, 0, 2, 0, 0});
  CHECK(machines({.plane = 2}) == std::vector{0, 0, 1, 2, 2, 0, 0});
  CHECK(machines({.tasks = 3}) == std::vector{0, 1, 2});
  CHECK(machines({.cpus_per_task = 2}) == std::vector{0, 0, 0, 1, 1, 1, 2});
}

TEST_CASE("steps that run together never hold one GPU twice, and every place is one that other machines accept") {
  std::mt19937 chance(20);
  const auto below = [&](int limit) { return static_cast<int>(chance() % limit); };
  int started = 0;
  for (int round = 0; round < 300; ++round) {
    const Claim claim{
        .parts = {part_with("n1", 1 + below(8), 0, below(5)), part_with("n2", 1 + below(8), 0, below(5))}};
    BusyGpus busy;
    for (int i = 0; i < 4; ++i) {
      StepLaunch step{
          .tasks = 1 + below(4), .machines = below(3), .plane = below(3), .gpu_type = below(3) == 0 ? "v100" : ""};
      const int count = 1 + below(3), way = below(3);
      (way == 0 ? step.gpus_per_task : way == 1 ? step.gpus_in_all : step.gpus_per_machine.emplace()) = count;
      const auto shares = place_step(claim, 0, step, {}, busy);
      CHECK(static_cast<bool>(shares) == static_cast<bool>(place_step(claim, 0, step, {})));
      if (!shares || shares->empty()) continue;
      ++started;
      CHECK(is_sound_place(claim, step, {0, *shares}));
      int64_t total = 0;
      for (const StepShare& share : *shares) {
        for (const int gpu : share.gpus)
          CHECK((busy[share.machine].insert(gpu).second && (step.gpu_type.empty() || gpu % 2 == 1)));
        total += std::ssize(share.gpus);
      }
      CHECK(total == count * (way == 0 ? step.tasks : way == 1 ? 1 : std::ssize(*shares)));
    }
  }
  CHECK(started > 200);
}

TEST_CASE("a place that a tool has made up is refused") {
  const Claim claim{.parts = {part_with("n1", 2, 0, 1), part_with("n2", 2, 0, 1)}};
  const auto is_sound = [&](const StepShare& second) { return is_sound_place(claim, {}, {0, {{"n1", 0, 1}, second}}); };
  CHECK(is_sound({"n2", 1, 2, {2, 1}, {0}}));
  for (const StepShare& share : std::vector<StepShare>{{"n2", 1, 3},
                                                       {"n2", 1, -1},
                                                       {"n9", 1, 1},
                                                       {"n1", 1, 1},
                                                       {"n2", 1, 1, {0}},
                                                       {"n2", 1, 1, {5}},
                                                       {"n2", INT32_MAX, 2},
                                                       {"n2", 1, 1, {}, {1}}})
    CHECK(!is_sound(share));
}

TEST_CASE("a task is bound to whole cores where there are enough, and never to another task's thread") {
  CHECK(cpu_masks(BindTo::cores, 4, 1) == "0x11 0x22 0x44 0x88");
  CHECK(cpu_masks(BindTo::cores, 5, 1) == "0x1 0x10 0x2 0x20 0x44");
  CHECK(cpu_masks(BindTo::cores, 4, 2) == "0x11 0x22 0x44 0x88");
  CHECK(cpu_masks(BindTo::threads, 2, 1) == "0x1 0x10");
  CHECK(cpu_masks(BindTo::sockets, 2, 4) == "0x33 0xcc");
  CHECK(cpu_masks(BindTo::cores, 1, 1, {{0, 1}, {4, 1}}) == "0x22");
}

TEST_CASE("a task prolog's lines change the environment") {
  Variables variables({"OLD=1"});
  CHECK(apply_prolog_output("export A=b=c d\r\n  unset OLD\nexport =x\nexport\nnoise\nprint  two", variables) ==
        " two\n");
  CHECK(variables.take() == std::vector<std::string>{"A=b=c d"});
}

}  // namespace
}  // namespace allot::agent
