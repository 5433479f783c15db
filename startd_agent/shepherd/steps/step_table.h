// The steps of one job on this machine. The job's first machine numbers and places them, and keeps their records.
#pragma once

#include <list>
#include <optional>
#include <vector>

#include "startd_agent/shepherd/steps/step.h"
#include "startd_agent/shepherd/steps/step_placement.h"
#include "startd_agent/shepherd/steps/step_records.h"

namespace allot::agent {

class StepTable {
 public:
  explicit StepTable(const StepContext& context) : context_(context) {}

  // Makes a step, or gives a known one its tool back.
  void open(OpenStream request, Link link, Now now);
  // Steps wait until this is called.
  void allow_starts() { may_start_ = true; }
  bool on_exit(int pid, int status, const rusage& usage, Now now);
  void signal(int number, std::optional<int> step);
  void on_job_stopping(const Outcome& reason);
  void on_job_over(Now now);

  void watch(PollSet& polls) const;
  void serve(const PollSet& polls, Now now);

  // With the use of this machine's tasks in the steps that run. A machine that is not the first has only those steps.
  std::vector<StepRecord> records_so_far(const std::map<int, Measured>& by_session) const;
  bool has_tasks() const;
  // No tool that is still there has more to be told.
  bool all_delivered() const;
  const std::vector<StepRecord>& records() const { return records_.all(); }
  // Whether the records have changed since this was last asked.
  bool take_news() { return std::exchange(news_, false); }

 private:
  struct Entry {
    Entry(const StepContext& context, OpenStream request)
        : given_place(request.place), step(context, std::move(request)) {}

    std::optional<StepPlace> given_place;  // by the job's first machine
    Step step;
    bool end_recorded = false;
  };

  void start_if_possible(Entry& entry, Now now);
  Result<std::optional<StepPlace>> find_place(const Entry& entry) const;
  CpuUsers cpu_users() const;
  void keep_records();

  const StepContext& context_;
  std::list<Entry> entries_;
  StepRecords records_;
  std::optional<Outcome> stopping_;
  bool may_start_ = false;
  bool news_ = false;
};

}  // namespace allot::agent
