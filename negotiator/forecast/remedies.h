// Finds what would let a waiting job start, by trying each change on a projection.
#pragma once

#include "negotiator/forecast/job_changes.h"
#include "negotiator/forecast/projection.h"

namespace allot::negotiator::forecast {

// A remedy, with all that it was tried with.
struct TriedRemedy {
  Remedy remedy;
  std::optional<Request> request;
  std::shared_ptr<const config::Rulebook> rules;
};

// The user's own come first. `explanation` has the job's blockers and its estimates.
std::vector<TriedRemedy> find_remedies(const Backlog& backlog, BatchJob job, const ExplainDemand& query,
                                       const Explanation& explanation, const WorkClock& clock);

// Fills in all of an explanation that needs the copy: the place, the starts and the remedies.
void complete_explanation(const Backlog& backlog, const std::string& submitter, const ExplainDemand& query,
                          const WorkClock& clock, Explanation& explanation);

}  // namespace allot::negotiator::forecast
