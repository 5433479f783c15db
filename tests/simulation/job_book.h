// What the users have asked for, and what has become of each job.
#pragma once

#include <deque>
#include <set>

#include "tests/simulation/submission.h"

namespace allot::faults {

struct JobRecord {
  std::vector<Terms> terms;  // several, if the answer to an edit was lost
  bool accepted = false;     // its queue has taken an offer for it
  int starts = 0;
  std::set<std::string> ends;      // how its processes ended by themselves: COMPLETED, FAILED or TIMEOUT
  bool reported = false;           // its queue has been told of one of those
  bool blamed = false;             // a launch failed, and the job had nowhere else to go
  bool interrupted = false;        // something has happened since its last start that allows another
  bool had_several_parts = false;  // in its last attempt, since an uneven job may take fewer the next time

  bool has_completed() const { return ends.contains("COMPLETED"); }
  bool has_failed() const { return ends.contains("FAILED") || ends.contains("TIMEOUT"); }
};

enum class EditFate { applied, refused, unknown };

class JobBook {
 public:
  // Returns its index.
  size_t add(Submission submission);
  size_t size() const { return entries_.size(); }
  Submission& operator[](size_t index) { return entries_.at(index).asked; }
  const Submission& operator[](size_t index) const { return entries_.at(index).asked; }
  std::vector<JobRecord>& jobs(size_t index) { return entries_.at(index).jobs; }
  const std::vector<JobRecord>& jobs(size_t index) const { return entries_.at(index).jobs; }
  int starts(size_t index) const;

  // All that its queue may now hold the job to ask for.
  std::vector<Terms> possible_terms(size_t index, int64_t proc) const;
  void on_edit_answered(size_t index, EditFate fate);

  // A queue counts a job as started from its commit, also if the session closed before the answer could be sent.
  void on_start_stored(const std::string& submitter, JobId job);

  bool may_be_met(const Dependency& dependency) const;
  bool may_have_failed(const Dependency& dependency) const;

 private:
  struct Entry {
    Submission asked;
    std::vector<JobRecord> jobs;
  };

  std::deque<Entry> entries_;
};

}  // namespace allot::faults
