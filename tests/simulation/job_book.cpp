#include "tests/simulation/job_book.h"

#include <algorithm>

namespace allot::faults {
namespace {

// Adds to `result` what the edit makes of the job's terms.
void add_edited(std::vector<Terms>& result, const JobEdit& edit, int64_t proc, const std::vector<Terms>& before) {
  for (Terms terms : before) {
    if (edit.proc.value_or(proc) == proc) edit.change(terms);
    if (std::ranges::find(result, terms) == result.end()) result.push_back(std::move(terms));
  }
}

}  // namespace

size_t JobBook::add(Submission submission) {
  std::vector<JobRecord> jobs(submission.count, JobRecord{{submission.terms}});
  entries_.push_back({std::move(submission), std::move(jobs)});
  return entries_.size() - 1;
}

int JobBook::starts(size_t index) const {
  int total = 0;
  for (const JobRecord& job : jobs(index)) total += job.starts;
  return total;
}

std::vector<Terms> JobBook::possible_terms(size_t index, int64_t proc) const {
  const std::vector<Terms>& before = jobs(index).at(proc).terms;
  std::vector<Terms> possible = before;
  if (const auto& edit = (*this)[index].unanswered_edit) add_edited(possible, *edit, proc, before);
  return possible;
}

void JobBook::on_edit_answered(size_t index, EditFate fate) {
  const std::optional<JobEdit> edit = std::exchange((*this)[index].unanswered_edit, std::nullopt);
  if (!edit || fate == EditFate::refused) return;
  int64_t proc = 0;
  for (JobRecord& job : jobs(index)) {
    const std::vector<Terms> before = job.terms;
    if (fate == EditFate::applied) job.terms.clear();
    add_edited(job.terms, *edit, proc++, before);
  }
}

void JobBook::on_start_stored(const std::string& submitter, JobId job) {
  for (Entry& entry : entries_) {
    if (entry.asked.submitter == submitter && entry.asked.cluster == job.cluster)
      entry.jobs.at(job.proc).accepted = true;
  }
}

bool JobBook::may_be_met(const Dependency& dependency) const {
  const std::vector<JobRecord>& targets = jobs(dependency.submission);
  const bool removed = (*this)[dependency.submission].may_be_removed;
  const bool reported = std::ranges::all_of(targets, &JobRecord::reported);
  if (dependency.kind == "after") return removed || std::ranges::all_of(targets, &JobRecord::accepted);
  if (dependency.kind == "afterok") return reported && std::ranges::all_of(targets, &JobRecord::has_completed);
  return removed ||
         (reported && (dependency.kind == "afterany" || std::ranges::any_of(targets, &JobRecord::has_failed)));
}

bool JobBook::may_have_failed(const Dependency& dependency) const {
  Dependency opposite = dependency;
  if (dependency.kind == "afternotok") {
    opposite.kind = "afterok";
    return may_be_met(opposite);
  }
  return dependency.kind == "afterok" && ((*this)[dependency.submission].may_be_removed ||
                                          std::ranges::any_of(jobs(dependency.submission), &JobRecord::has_failed));
}

}  // namespace allot::faults
