// One line of a listing: a job, or those tasks of an array that are alike.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "tools/client/job_listing.h"

namespace allot::tools::slurm {

struct JobState {
  std::string_view name;
  std::string_view code;
  std::string constraint;  // chooses the jobs in this state
  bool ended = false;
};

// In the order that squeue lists them.
std::span<const JobState> job_states();

struct JobRow {
  std::shared_ptr<const classad::Ad> ad;
  std::string submitter;
  int64_t cluster = 0;
  std::vector<ProcRange> procs;
  bool in_array = false;
  bool bracketed = false;  // shown as 7_[1-3], not as 7_1
  const JobState* state = nullptr;
  std::vector<StepRecord> steps;
  int64_t now = 0;
  std::optional<int64_t> priority;        // see add_priorities()
  std::optional<int64_t> expected_start;  // see add_expected_starts()
  bool sizes_in_mib = false;              // --noconvert
  std::optional<int64_t> cut_start;       // these two are set by sacct --truncate
  std::optional<int64_t> cut_end;

  std::string text(attr::Name name) const { return ad->get_string(name).value_or(""); }
  std::optional<int64_t> number(attr::Name name) const { return ad->get_integer(name); }
  JobId first_job() const { return {cluster, procs.front().first}; }

  bool pending() const { return state->code == "PD"; }
  bool running() const { return state->code == "R"; }
  bool held() const { return number(attr::kJobStatus) == static_cast<int>(JobStatus::held); }

  std::string id() const;       // "7", "7_1" or "7_[1-3%2]"
  std::string raw_id() const;   // its SLURM_JOB_ID
  std::string indexes() const;  // "1" or "1-3%2"
  std::string name() const;
  std::string partition() const;
  // The one that it names, or the magnetic one that it started in.
  std::string reservation() const {
    return ad->get_string(attr::kMagneticReservation).value_or(text(attr::kReservation));
  }
  std::string reason() const;
  // What it may still wait for, or nothing.
  std::string dependency() const { return text(attr::kUnmetDependency); }
  // A requeued job counts the start that it waits for.
  int64_t restarts() const;
  std::vector<std::string> nodes() const;
  std::string node_list() const;

  // Dates are Unix seconds, and of its latest attempt.
  std::optional<int64_t> start() const;
  std::optional<int64_t> end() const;
  // Or else when its time limit would end it.
  std::optional<int64_t> expected_end() const;
  int64_t elapsed() const;

  Tres requested() const;
  // Empty until it starts.
  Tres allocated() const;
  Tres allocated_or_requested() const;
  int64_t count_of(std::string_view resource) const;
  // Those that it has, or else the fewest that it could take.
  int64_t machines() const;
  // "2-4" while it waits for a range.
  std::string machine_range() const;
  int64_t tasks() const;
  // For each CPU if it asked so, else on each machine. MiB.
  int64_t least_memory() const;
  // "gres:gpu:2", or nothing.
  std::string gres_per_node() const;
  // "cpu=2,gres/gpu=1" and "gres:gpu:2", or nothing.
  std::string tres_per_task() const;
  std::string tres_per_job() const;
  // "CODE:SIGNAL".
  std::string exit_code() const;
  int64_t shown_priority() const;
  // Whether it runs a command of its own, and is not a bare allocation.
  bool is_batch() const;
  // Of its last attempt, once that has ended.
  std::optional<int64_t> joules() const;
  // In, Out or Err as a path, with what is known of its % patterns filled in.
  std::string stream_path(attr::Name name) const;
};

// The attributes that rows read.
std::vector<std::string> row_attributes();

// What a command shows of a row.
using ShownText = std::function<std::string(const JobRow&)>;
// For a command that shows every attribute.
std::string own_attributes_of(const JobRow& row);

// In order of id. A task that has started gets a row of its own. Those that have not share one where they wait alike
// and would be shown alike.
std::vector<JobRow> rows_of(std::vector<ListedJobs> listing, int64_t now, const ShownText& shown = {});

// The worst of its steps', as "CODE:SIGNAL".
std::string derived_exit_code(const JobRow& job);
std::string step_exit_code(const StepRecord& step);
std::string_view step_state(const StepRecord& step, const JobRow& job);
// Of a step that may not have ended.
int64_t step_elapsed(const JobRow& job, const StepRecord& step);
// Its script, as the step "batch", and then each srun.
std::vector<StepRecord> steps_of(const JobRow& job);
std::string step_id(const std::string& job_id, const StepRecord& step);

}  // namespace allot::tools::slurm
