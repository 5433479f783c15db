// The cells that condor_q and condor_history share.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "tools/cli/command.h"
#include "tools/client/job_listing.h"

namespace allot::tools::condor {

// The attributes that the tables read.
std::vector<std::string> table_attributes();

JobStatus status_of(const classad::Ad& job);
char status_letter(const classad::Ad& job);
// An attribute's text, safe for a terminal. Empty if it is not a string.
std::string text_cell(const classad::Ad& job, std::string_view name);
std::string date_cell(const classad::Ad& job, std::string_view name);
std::string run_time_cell(const classad::Ad& job);
// The program's name and its arguments.
std::string command_cell(const classad::Ad& job);

// Prints a line for each job: its id, then what `rest` makes of the ad that they share.
void print_job_rows(const ListedJobs& jobs, const std::function<std::string(const classad::Ad&)>& rest);

// The value of an option that is a count, if it was given.
Result<std::optional<int64_t>> count_option(const Arguments& arguments, std::string_view name);

}  // namespace allot::tools::condor
