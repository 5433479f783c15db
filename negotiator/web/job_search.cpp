#include "negotiator/web/job_search.h"

#include <array>
#include <cctype>

#include "schema/classad/meter.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_state.h"

namespace allot::web {
namespace {

constexpr size_t kMostSearchWords = 16;

std::string mentions_word(std::string_view word) {
  std::string pattern;
  for (const char c : word) {
    if (std::ispunct(static_cast<unsigned char>(c)) != 0) pattern += '\\';
    pattern += c;
  }
  std::vector<std::string> texts;
  texts.reserve(attr::names_with(attr::kSearched).size());
  for (const std::string_view name : attr::names_with(attr::kSearched))
    texts.push_back(fmt::format("(isString({0}) ? {0} : \"\")", name));
  return fmt::format("regexp({}, strcat({}), \"i\")", classad::quote(pattern), join(texts, ", \" \", "));
}

Result<std::string> state_clause(const std::string& state) {
  if (state.empty() || state == "ended") return std::string();
  for (const auto& [word, status] :
       {std::pair("waiting", JobStatus::idle), {"running", JobStatus::running}, {"held", JobStatus::held}}) {
    if (state == word) return fmt::format("{} == {}", attr::kJobStatus, static_cast<int>(status));
  }
  return fail("state: '{}' is not one of waiting, running, held, ended", state);
}

ListJobs with_clause(ListJobs search, const std::string& clause) {
  search.filter.constraint = search.filter.constraint.empty() ? clause : clause + " && " + search.filter.constraint;
  return search;
}

// A constraint on ProcId is tested job by job, so the rest of the first cluster is asked for by its ids.
Result<std::vector<ListJobs>> starting_from(const ListJobs& search, const std::string& from) {
  if (from.empty()) return std::vector{search};
  const std::optional<JobName> job = parse_job_name(from);
  if (!job) return fail("from: '{}' is not a job's id", from);
  if (!search.filter.ids.empty()) return fail("from: it cannot go with a search for ids");
  ListJobs first_cluster = search;
  first_cluster.filter.ids = {{job->cluster, {{job->proc.value_or(0), kProcLimit - job->proc.value_or(0), 1}}}};
  return std::vector{first_cluster, with_clause(search, fmt::format("ClusterId > {}", job->cluster))};
}

}  // namespace

Result<std::vector<ListJobs>> job_searches_of(const HttpRequest& request) {
  const std::string limit = request.parameter("limit");
  const int64_t rows = limit.empty() ? 100 : parse_integer(limit).value_or(0);
  if (rows < 1 || rows > kMostJobRows) return fail("limit: '{}' is not a number from 1 to {}", limit, kMostJobRows);
  const bool ended = request.parameter("state") == "ended";
  ListJobs search = {.queued = !ended, .ended = ended, .attributes = summary_attributes()};
  search.block_limit = rows + 1;

  ALLOT_ASSIGN(const std::string in_state, state_clause(request.parameter("state")));
  std::vector<std::string> clauses = {in_state};

  const std::vector<std::string> words = split_list(request.parameter("search"), " \t");
  if (words.size() > kMostSearchWords) return fail("search: give at most {} words", kMostSearchWords);
  for (const std::string& word : words) {
    if (const std::optional<JobName> job = parse_job_name(word)) {
      JobSelector& selector = search.filter.ids.emplace_back(JobSelector{job->cluster});
      if (job->proc) selector.procs = {{*job->proc, 1, 1}};
    } else {
      clauses.push_back(mentions_word(word));
    }
  }
  std::erase(clauses, "");
  search.filter.constraint = join(clauses, " && ");
  return starting_from(search, request.parameter("from"));
}

Status add_job_rows(JobRows& found, const JobList& list, size_t most, WallTime now) {
  // This is the negotiator's own loop, so all the rows share what one job may cost.
  const classad::Meter meter(classad::kJobAllowance);
  for (const ClusterJobs& cluster : list.clusters) {
    ALLOT_ASSIGN(classad::Ad shared, classad::Ad::from_text(cluster.ad));
    const auto parent = std::make_shared<const classad::Ad>(std::move(shared));
    for (const JobBlock& block : cluster.blocks) {
      found.more = found.more || found.rows.size() >= most;
      if (found.more) break;
      ALLOT_ASSIGN(const classad::Ad ad, classad::Ad::from_text(block.ad, parent));
      found.rows.push_back({list.submitter, cluster.cluster, block.procs, summarise_job(ad, now)});
    }
    if (found.more) break;
  }
  if (meter.overrun()) return fail("some cells are left empty: {}", meter.complaint());
  return {};
}

}  // namespace allot::web
