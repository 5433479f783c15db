#include "negotiator/web/job_query.h"

#include <algorithm>

#include "schema/jobs/job_ranking.h"
#include "schema/jobs/job_summary.h"

namespace allot::web {
namespace {

constexpr int64_t kMostJobRows = 1000;

Status choose_states(ListJobs& query, JobSearch& search, const std::string& given) {
  const std::vector<std::string> queued = {"waiting", "running", "held"};
  const std::vector<std::string> ended = {"completed", "failed",    "timeout",  "out_of_memory",
                                          "removed",   "preempted", "node_fail"};
  if (given.empty() || given == "all" || given == "queued" || given == "ended") {
    // Whoever gives an id wants that job, wherever it is.
    const bool has_id =
        std::ranges::any_of(search.words, [](const auto& word) { return parse_job_range(word).has_value(); });
    query.queued = given != "ended";
    query.ended = given.empty() ? has_id : given != "queued";
    return {};
  }
  for (std::string state : split_list(given, ",")) {
    std::ranges::replace(state, ' ', '_');
    if (state == "cancelled") state = "removed";
    if (!contains(queued, state) && !contains(ended, state))
      return fail("state: '{}' is not all, queued or ended, nor a list of {}, {}", given, join(queued, ", "),
                  join(ended, ", "));
    // A job stays in the queue until its processes are gone, or for as long as it asks to.
    query.queued = true;
    query.ended = query.ended || contains(ended, state);
    std::ranges::replace(state, '_', ' ');
    search.states.push_back(std::move(state));
  }
  return {};
}

Status choose_order(JobSearch& search, std::string_view given) {
  const std::vector<std::string> orders = {"id", "submitted", "ended", "user", "name", "state", "run_time"};
  search.descending = given.starts_with('-');
  const auto found = std::ranges::find(orders, given.substr(search.descending ? 1 : 0));
  if (found == orders.end())
    return fail("sort: '{}' is not one of {}, or one of them after a minus", given, join(orders, ", "));
  search.order = static_cast<JobOrder>(found - orders.begin());
  return {};
}

}  // namespace

Result<ListJobs> job_query_of(const Exchange& exchange) {
  const HttpRequest& request = exchange.request;
  ListJobs query{.attributes = summary_attributes()};
  JobSearch search{.words = split_list(request.parameter("search"), " \t"),
                   .account = request.parameter("account"),
                   .partition = request.parameter("partition"),
                   .qos = request.parameter("qos"),
                   .token = request.parameter("uses"),
                   .machine = request.parameter("machine")};
  query.filter.users = split_list(request.parameter("user"), ",");
  ALLOT_ASSIGN(search.rows, exchange.number("limit", 100, 1, kMostJobRows));
  ALLOT_ASSIGN(search.skip, exchange.number("offset", 0, 0, kMostRankedRows - kMostJobRows));
  ALLOT_ASSIGN(search.submitted_from, exchange.date("since"));
  ALLOT_ASSIGN(search.submitted_before, exchange.date("before"));
  query.ended_since = search.submitted_from;
  ALLOT_TRY(choose_states(query, search, request.parameter("state")));
  const std::string sort = request.parameter("sort");
  ALLOT_TRY(choose_order(search, !sort.empty() ? sort : query.queued ? "id" : "-ended"));
  if (const std::string from = request.parameter("from"); !from.empty()) {
    const std::optional<JobName> job = parse_job_name(from);
    if (!job) return fail("from: '{}' is not a job's id", from);
    search.lowest_id = JobId{job->cluster, job->proc.value_or(0)};
  }
  query.search = std::move(search);
  return query;
}

std::vector<std::string> unread_job_parameters(const HttpRequest& request) {
  const std::vector<std::string> known = {"search",  "state",     "limit",  "from", "submitter", "user",
                                          "account", "partition", "qos",    "uses", "machine",   "since",
                                          "before",  "sort",      "offset", "token"};
  std::vector<std::string> notes;
  for (auto each = request.query.begin(); each != request.query.end(); each = request.query.upper_bound(each->first)) {
    if (!contains(known, each->first)) {
      notes.push_back(fmt::format("there is no parameter '{}', so it is ignored", printable(each->first)));
    } else if (request.query.count(each->first) > 1) {
      notes.push_back(fmt::format("{} is given more than once, and only the first is read", each->first));
    }
  }
  return notes;
}

}  // namespace allot::web
