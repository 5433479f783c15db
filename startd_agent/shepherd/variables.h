// The environments that a machine gives to jobs, tasks and hooks.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/proto/shepherd.h"

namespace allot::agent {

class Variables {
 public:
  explicit Variables(std::vector<std::string> entries = {}) : entries_(std::move(entries)) {}

  std::optional<std::string_view> get(std::string_view name) const;
  void set(std::string_view name, std::string_view value);
  void set(std::string_view name, int64_t value) { set(name, std::to_string(value)); }
  void set_if_absent(std::string_view name, std::string_view value);
  void erase(std::string_view name);
  std::vector<std::string> take() { return std::move(entries_); }

 private:
  std::vector<std::string> entries_;  // NAME=value
};

// What a shepherd has made ready for a job on this machine.
struct Surroundings {
  std::string scratch;
  bool devices_hidden = false;  // then the job's GPUs are numbered from 0
};

// The job's GPUs on this machine, as the pool names them.
std::vector<std::string> gpu_ids(const Order& order);
// The same, as its processes must name them.
std::vector<std::string> visible_gpus(const Order& order, const Surroundings& surroundings);
void show_gpus(Variables& variables, GpuRuntime runtime, const std::vector<std::string>& gpus);

// Adds what depends on the machine.
void add_machine_variables(Variables& variables, const Order& order, const Surroundings& surroundings);

// What all tasks of a step share on this machine, and what sets one apart.
Variables step_variables(const Order& order, const Surroundings& surroundings, const StepLaunch& step,
                         const StepPlace& place);
void add_task_variables(Variables& variables, const StepPlace& place, size_t share, int local_task);

// Hooks run with the agent's rights, so none of these is taken from the job's own environment.
Variables hook_variables(const Order& order);

// Expands Slurm's % patterns in the name of a task's file.
std::string task_file_name(std::string_view pattern, const Variables& task);

}  // namespace allot::agent
