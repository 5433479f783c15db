#include <set>

#include <doctest/doctest.h>

#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"

namespace allot {
namespace {

TEST_CASE("a job makes only the moves of the table") {
  const auto moves_from = [](JobStatus from) {
    std::string letters;
    for (int to = 0; to <= 6; ++to) {
      if (is_allowed_move(from, static_cast<JobStatus>(to))) letters += "?IRXCH?"[to];
    }
    return letters;
  };
  CHECK_EQ(moves_from(JobStatus::idle), "RXH");
  CHECK_EQ(moves_from(JobStatus::running), "IXCH");
  CHECK_EQ(moves_from(JobStatus::held), "IX");
  CHECK_EQ(moves_from(JobStatus::completed), "I");
  CHECK_EQ(moves_from(JobStatus::removed), "I");
}

TEST_CASE("end states are read by the names that are stored") {
  classad::Ad job;
  CHECK_FALSE(end_state_of(job));
  for (const std::string& name :
       split_list("COMPLETED FAILED CANCELLED TIMEOUT OUT_OF_MEMORY PREEMPTED NODE_FAIL REQUEUED")) {
    job.set(attr::kEndState, name);
    CHECK_EQ(std::string(end_state_name(end_state_of(job).value())), name);
  }
  job.set(attr::kEndState, "OF_A_LATER_RELEASE");
  CHECK(end_state_of(job) == EndState::failed);
}

TEST_CASE("the rows of the table of attributes agree with themselves") {
  std::set<std::string> names;
  for (const attr::Description& row : attr::all()) {
    CAPTURE(std::string(row.name));
    CHECK(names.insert(to_lower(row.name)).second);
    CHECK(&attr::description_of(to_upper(row.name)) == &row);
    if (row.setter == attr::Setter::daemon) CHECK(row.editable == attr::Editable::never);
    if (row.has(attr::kTyped)) CHECK((row.type == attr::Type::integer || row.type == attr::Type::string));
    if (row.has(attr::kMacros) || row.has(attr::kBareWord)) CHECK(row.type == attr::Type::string);
    // These are shown to anyone. A command line may hold a secret, so sacct leaves that column blank for others.
    if (row.has(attr::kSummary) || row.has(attr::kSlurmRow) || row.has(attr::kCondorRow))
      CHECK(row.has(attr::kPrivate) == (row.name == attr::kSubmitLine));
  }
}

TEST_CASE("the table of attributes says what is private, and what an edit may change") {
  const auto joined = [](const std::vector<attr::Name>& names) { return join({names.begin(), names.end()}, " "); };
  CHECK_EQ(join(attr::list_of(attr::kPrivate), " "), "Environment Env BatchScript MatchValues SubmitLine");
  CHECK(attr::has_trait("ENVIRONMENT", attr::kPrivate));
  CHECK_EQ(joined(attr::names_where([](const attr::Description& row) {
             return row.setter == attr::Setter::user && row.editable == attr::Editable::never;
           })),
           "JobStatus HoldReason Dialect Attached ThrottleGroup ArrayTasks");
  CHECK_EQ(joined(attr::names_where(
               [](const attr::Description& row) { return row.editable == attr::Editable::until_started; })),
           "Partition QOS Account AcctGroup AccountingGroup ResourcePool JobTemplate Reservation");
  const attr::Description& own = attr::description_of("Colour");
  CHECK((own.setter == attr::Setter::user && own.editable == attr::Editable::always && own.traits == attr::kPlain));
}

}  // namespace
}  // namespace allot
