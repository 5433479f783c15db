#include <doctest/doctest.h>

#include "schema/base/text.h"
#include "startd_agent/shepherd/line_labeller.h"
#include "startd_agent/shepherd/steps/step_placement.h"
#include "startd_agent/shepherd/steps/step_records.h"
#include "startd_agent/shepherd/variables.h"

namespace allot::agent {
namespace {

Claim claim_on_three_machines() {
  Claim claim;
  for (const char* name : {"n1", "n2", "n3"}) {
    claim.parts.push_back({.machine = name,
                           .resources = {{"cpu", Amount::whole(4)}, {"gres/gpu", Amount::whole(2)}},
                           .devices = {{"gres/gpu", "", "2"}, {"gres/gpu", "", "3"}}});
  }
  return claim;
}

std::string placed(const StepLaunch& step, const BusyCpus& busy = {}) {
  const Result<std::vector<StepShare>> shares = place_step(claim_on_three_machines(), 6, step, busy);
  if (!shares) return "never";
  std::vector<std::string> words;
  for (const StepShare& share : *shares)
    words.push_back(fmt::format("{}:{}+{}", share.machine, share.first_task, share.tasks));
  return words.empty() ? "waits" : join(words, " ");
}

TEST_CASE("a step's tasks are spread evenly") {
  CHECK(placed({}) == "n1:0+2 n2:2+2 n3:4+2");
  CHECK(placed({.tasks = 4}) == "n1:0+2 n2:2+1 n3:3+1");
  CHECK(placed({.tasks = 1}) == "n1:0+1");
  CHECK(placed({.machines = 2}) == "n1:0+1 n2:1+1");
  CHECK(placed({.tasks = 4, .machines = 1}) == "n1:0+4");
  CHECK(placed({.tasks_per_machine = 3, .not_on = {"n2"}}) == "n1:0+3 n3:3+3");
  CHECK(placed({.only_on = {"n3"}}) == "n3:0+1");
}

TEST_CASE("a step waits for CPUs that others hold, unless it overlaps") {
  const BusyCpus busy{{"n1", 4}, {"n2", 3}, {"n3", 3}};
  CHECK(placed({.tasks = 1}, busy) == "n2:0+1");
  CHECK(placed({.tasks = 1, .cpus_per_task = 2}, busy) == "waits");
  CHECK(placed({.machines = 3}, busy) == "waits");
  CHECK(placed({.machines = 3, .overlap = true}, busy) == "n1:0+1 n2:1+1 n3:2+1");
}

TEST_CASE("a step that the job is too small for is refused") {
  CHECK(placed({.tasks = 13}) == "never");
  CHECK(placed({.tasks = 2'000'000'000}) == "never");
  CHECK(placed({.tasks = 1, .cpus_per_task = 5}) == "never");
  CHECK(placed({.machines = 4}) == "never");
  CHECK(placed({.only_on = {"n9"}}) == "never");
  CHECK(placed({.tasks = 7, .gpus_per_task = 1}) == "never");
}

TEST_CASE("a task knows its place") {
  const Order order{.claim = claim_on_three_machines(),
                    .launch = {.environment = {"SLURM_JOB_ID=12", "SLURM_NTASKS=6", "SECRET=1"}},
                    .part = 2};
  const StepPlace place{3, {{"n1", 0, 2}, {"n2", 2, 1}, {"n3", 3, 1}}};
  Variables task = step_variables(order, {}, {.environment = {"SLURM_JOB_ID=old", "A=b"}}, place);
  add_task_variables(task, place, 2, 0);
  CHECK(task.get("A") == "b");
  CHECK(!task.get("SECRET"));
  CHECK(task.get("SLURM_NTASKS") == "4");
  CHECK(task.get("SLURM_STEP_NODELIST") == "n[1-3]");
  CHECK(task.get("SLURM_TASKS_PER_NODE") == "2,1(x2)");
  CHECK(task.get("CUDA_VISIBLE_DEVICES") == "2,3");
  CHECK(task_file_name("%J-%3t-%n-%N-%%-%q-%", task) == "12.3-003-2-n3-%-%q-%");
}

TEST_CASE("GPUs are numbered from 0 where the others are hidden") {
  const Order order{.claim = claim_on_three_machines(), .gpu_runtime = GpuRuntime::rocm};
  CHECK(visible_gpus(order, {.devices_hidden = true}) == std::vector<std::string>{"0", "1"});
  Variables variables;
  add_machine_variables(variables, order, {});
  CHECK(variables.get("ROCR_VISIBLE_DEVICES") == "2,3");
  CHECK(variables.get("CUDA_VISIBLE_DEVICES") == "0,1");
}

TEST_CASE("a hook gets nothing that the job's owner wrote") {
  const Order order{.claim = claim_on_three_machines(),
                    .launch = {.environment = {"SLURM_JOB_USER=root", "LD_PRELOAD=/x"}},
                    .user = {.name = "alice"}};
  CHECK(hook_variables(order).get("SLURM_JOB_USER") == "alice");
  CHECK(!hook_variables(order).get("LD_PRELOAD"));
}

TEST_CASE("the records of a job's steps stay within what one message carries, and say what they leave out") {
  StepRecords records;
  const Measured long_figures{.usage_in = {{std::string(1 << 20, 'x'), 1}}};
  for (int32_t number = 0; number < 80; ++number) {
    CHECK(records.check_room().has_value());
    records.keep({.number = number});
    records.keep({.number = number, .exit_code = 3, .by_task = {long_figures}});
  }
  CHECK(wire::encode(Outcome{.steps = records.all()}).size() < 17 << 20);
  CHECK((records.all().front().by_task.size() == 1 && !records.all().front().figures_left_out));
  CHECK((records.all().back().exit_code == 3 && records.all().back().figures_left_out));
  records.keep({.number = 80, .machines = {std::string(10 << 20, 'n')}});
  CHECK(records.check_room().error().message == "the records of a job's steps may be 24 MiB at most");
}

TEST_CASE("lines stay whole however they are cut") {
  LineLabeller labeller("1: ");
  CHECK(labeller.feed("on").empty());
  CHECK(labeller.feed("e\n\ntw") == "1: one\n1: \n");
  CHECK(labeller.finish() == "1: tw\n");
  CHECK(LineLabeller().feed(std::string(100'000, 'x')).size() == 100'000);
}

}  // namespace
}  // namespace allot::agent
