// Each waiting job's place in line, and its latest and likely starts.
#pragma once

#include "negotiator/forecast/projection.h"
#include "schema/proto/report.h"

namespace allot::negotiator::forecast {

Forecast make_forecast(const Backlog& backlog, const WorkClock& clock);
// The rows that were asked for.
Forecast select_rows(const Forecast& whole, const GetForecast& query);

// The job that a question is about. Absent if it has left the queue or started since.
std::optional<BatchJob> find_job(const Backlog& backlog, const std::string& submitter, const ExplainDemand& query);
// The same figures as make_forecast() gives the job, but it looks no further ahead than it must.
void add_estimates(const Backlog& backlog, BatchJob job, const WorkClock& clock, Explanation& explanation);

}  // namespace allot::negotiator::forecast
