#include "negotiator/web/job_routes.h"

#include <bit>

#include "negotiator/web/job_query.h"
#include "schema/classad/meter.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_ranking.h"
#include "schema/jobs/job_summary.h"
#include "schema/json/reports.h"
#include "schema/proto/pool_calls.h"

namespace allot::web {
namespace {

constexpr int64_t kOutputTailBytes = 32 << 10;

// One ListJobs, put to the submit daemon that the request names or else to all at once.
struct Canvass {
  std::function<void(JobList&)> on_list;
  std::function<void(std::vector<std::string> problems)> on_done;
  std::vector<std::string> problems;
  size_t awaited = 0;
};

// Calls `then` with the submit daemons that a request is about, and what is to be said of those that are away.
void with_submitters(const ExchangePtr& exchange,
                     const std::function<void(std::vector<std::string>, std::vector<std::string>)>& then) {
  exchange->ask<PoolHealth>(GetHealth{}, [exchange, then](const PoolHealth& health) {
    const std::string named = exchange->request.parameter("submitter");
    std::vector<std::string> problems;
    for (const std::string& name : health.absent_submitters) {
      if (name == named) return exchange->refuse(503, fail("submit daemon {} is away", name));
      if (named.empty()) problems.push_back(fmt::format("submit daemon {} is away, so its jobs are left out", name));
    }
    if (named.empty()) return then(health.submitters, problems);
    if (contains(health.submitters, named)) return then({named}, problems);
    exchange->refuse(404, fail("no submit daemon named {} is connected", named));
  });
}

void canvass(const ExchangePtr& exchange, const std::vector<std::string>& submitters, const ListJobs& query,
             Canvass handlers) {
  const auto state = std::make_shared<Canvass>(std::move(handlers));
  state->awaited = submitters.size();
  if (submitters.empty()) return state->on_done(state->problems);
  for (const std::string& submitter : submitters) {
    exchange->site->pool.ask(submitter, exchange->visitor.caller, make_call(query), [=](const Answer& answer) {
      Result<JobList> list = read_answer<JobList>(answer);
      list ? state->on_list(*list) : state->problems.push_back(submitter + ": " + list.error().message);
      for (const std::string& warning : answer.warnings) state->problems.push_back(submitter + ": " + warning);
      if (!answer.more && --state->awaited == 0) state->on_done(state->problems);
    });
  }
}

// What cannot be parsed is left out, and so shows as empty cells.
classad::Ad ad_of(const RankedJobs& jobs) {
  classad::Ad ad;
  for (const AdText* text : {jobs.cluster_ad.get(), &jobs.block.ad}) {
    for (const auto& [name, expression] : *text) (void)ad.set_text(name, expression);
  }
  ad.set(attr::kClusterId, jobs.cluster);
  ad.set(attr::kProcId, jobs.block.procs.first);
  return ad;
}

Json row_json(const RankedJobs& jobs, const classad::Ad& ad, WallTime now) {
  const JobSummary job = summarise_job(ad, now);
  Json row;
  row["submitter"] = jobs.submitter;
  row["ids"] = describe_jobs(jobs.cluster, jobs.block.procs);
  row["first"] = to_string(JobId{jobs.cluster, jobs.block.procs.first});
  row["count"] = jobs.block.procs.count;
  row["user"] = job.user;
  row["state"] = job.state;
  row["name"] = job.name;
  row["needs"] = job.needs;
  row["limits"] = job.limits;
  row["partition"] = job.partition;
  row["qos"] = job.qos;
  row["account"] = job.account;
  row["machines"] = job.machines;
  row["reason"] = job.reason;
  row["submitted"] = job.submitted;
  row["ended"] = job.ended ? Json(*job.ended) : Json();
  row["run_time"] = job.run_time.count();
  return row;
}

// Merges the submit daemons' pages. One of release 0.1.0 sends all its jobs and no totals, and so is searched here.
class MergedPage {
 public:
  MergedPage(JobRanking ranking, JobSearch search) : ranking_(std::move(ranking)), search_(std::move(search)) {}

  // With one submit daemon, the rows before the page need not cross the link.
  JobSearch question_for(size_t submitters) {
    JobSearch search = search_;
    if (submitters > 1) search.rows += std::exchange(search.skip, 0);
    skipped_there_ = search.skip;
    return search;
  }

  void add(JobList& list) {
    const JobTotals before = ranking_.totals();
    for (ClusterJobs& cluster : list.clusters) {
      for (JobBlock& block : cluster.blocks)
        ranking_.add(
            list.submitter, cluster.cluster, [&] { return cluster.ad; }, std::move(block));
    }
    JobTotals& totals = totals_[list.submitter];
    if (list.totals) {
      totals = *list.totals;
      search_.skip -= std::exchange(skipped_there_, 0);
      return;
    }
    totals.rows += ranking_.totals().rows - before.rows;
    for (const auto& [state, count] : ranking_.totals().jobs) totals.jobs[state] += count;
    for (const auto& [state, count] : before.jobs) totals.jobs[state] -= count;
  }

  Json finish(int64_t offset, std::vector<std::string> problems, WallTime now) {
    Json fields = Json::object({{"jobs", Json::array()}, {"states", Json::object()}});
    // This is the negotiator's own loop, so all the rows share what one job may cost.
    const classad::Meter meter(classad::kJobAllowance);
    ranking_.drop_first(search_.skip);
    for (int64_t row = 0; row < search_.rows && !ranking_.empty(); ++row) {
      const RankedJobs jobs = ranking_.take_first();
      fields["jobs"].push_back(row_json(jobs, ad_of(jobs), now));
    }
    if (meter.overrun()) problems.push_back("some cells are left empty: " + meter.complaint());
    int64_t rows = 0;
    int64_t jobs = 0;
    for (const auto& [submitter, totals] : totals_) {
      rows += totals.rows;
      for (const auto& [state, count] : totals.jobs) {
        jobs += count;
        fields["states"][state] = fields["states"].value(state, int64_t{0}) + count;
      }
    }
    fields["total_rows"] = rows;
    fields["total_jobs"] = jobs;
    fields["more"] = offset + search_.rows < rows;
    fields["problems"] = problems;
    return fields;
  }

 private:
  JobRanking ranking_;
  JobSearch search_;
  int64_t skipped_there_ = 0;
  std::map<std::string, JobTotals> totals_;
};

Json step_json(const StepRecord& step) {
  Json row;
  row["number"] = step.number;
  row["name"] = step.name;
  row["tasks"] = step.tasks;
  row["cpus"] = step.cpus;
  row["machines"] = step.machines;
  row["started"] = date_json(step.started);
  row["ended"] = date_json(step.ended);
  row["exit_code"] = step.exit_code;
  row["signal"] = step.signal;
  row["cancelled"] = step.cancelled;
  return row;
}

Json job_json(const RankedJobs& job, WallTime now) {
  const classad::Meter meter(classad::kJobAllowance);
  const classad::Ad ad = ad_of(job);
  const auto text = [&](attr::Name name) { return ad.get_string(name).value_or(""); };
  const auto number = [&](attr::Name name) {
    const std::optional<int64_t> value = ad.get_integer(name);
    return value ? Json(*value) : Json();
  };
  Json fields = row_json(job, ad, now);
  fields["command"] = trim(text(attr::kCmd) + " " + text(attr::kArguments) + text(attr::kArgs));
  fields["folder"] = text(attr::kIwd);
  fields["eligible"] = number(attr::kEligibleDate);
  fields["started"] = number(attr::kJobCurrentStartDate);
  fields["time_limit"] = number(attr::kTimeLimit);
  fields["starts"] = number(attr::kNumJobStarts);
  fields["exit_code"] = number(attr::kExitCode);
  fields["steps"] = Json::array();
  for (const StepRecord& step : job.block.steps) fields["steps"].push_back(step_json(step));
  return fields;
}

std::string owner_of(const RankedJobs& job) {
  const classad::Meter meter(classad::kJobAllowance);
  return ad_of(job).get_string(attr::kOwner).value_or("");
}

// Without the part of a character that the cut left at its start, or that is still being written at its end.
std::string_view whole_characters(std::string_view text) {
  const auto leading_ones = [&](size_t at) {
    return static_cast<size_t>(std::countl_one(static_cast<uint8_t>(text[at])));
  };
  for (int dropped = 0; dropped < 3 && !text.empty() && leading_ones(0) == 1; ++dropped) text.remove_prefix(1);
  for (size_t have = 1; have <= std::min<size_t>(text.size(), 3); ++have) {
    const size_t length = leading_ones(text.size() - have);
    if (length != 1) return length > have ? text.substr(0, text.size() - have) : text;
  }
  return text;
}

Json output_json(const JobOutput& output) {
  Json fields;
  fields["path"] = output.path;
  fields["size"] = output.size;
  fields["text"] = whole_characters(output.bytes);
  fields["cut"] = output.offset > 0;
  return fields;
}

using OnFoundJob = std::function<void(const RankedJobs&)>;

// With `any_proc` another job of the cluster will do, since an array need have no task 0.
void find_job(const ExchangePtr& exchange, const JobSelector& wanted, bool any_proc, const OnFoundJob& then) {
  ListJobs query{.queued = true, .ended = true, .attributes = summary_attributes(), .limit = 1, .with_steps = true};
  query.filter.ids = {wanted};
  for (const attr::Name name : {attr::kIwd, attr::kEligibleDate, attr::kTimeLimit, attr::kNumJobStarts})
    query.attributes.emplace_back(name);

  const auto found = std::make_shared<std::vector<RankedJobs>>();
  const auto keep = [found](JobList& list) {
    for (ClusterJobs& cluster : list.clusters) {
      const auto ad = std::make_shared<const AdText>(std::move(cluster.ad));
      for (JobBlock& block : cluster.blocks) found->push_back({list.submitter, cluster.cluster, ad, std::move(block)});
    }
  };
  const auto finish = [=](const std::vector<std::string>& problems) {
    if (found->size() == 1) return then(found->front());
    std::vector<std::string> names;
    for (const RankedJobs& each : *found) names.push_back(each.submitter);
    if (!names.empty()) return exchange->refuse(400, fail("submitter: name one of {}", join(names, ", ")));
    if (any_proc) return find_job(exchange, {wanted.cluster}, false, then);
    const std::string job = to_string(JobId{wanted.cluster, wanted.procs.empty() ? 0 : wanted.procs.front().first});
    if (!problems.empty()) return exchange->refuse(503, fail("job {} is not found: {}", job, join(problems, "; ")));
    exchange->refuse(404, fail("there is no job {} in the queue or the history", job));
  };
  with_submitters(exchange, [=](const std::vector<std::string>& submitters, std::vector<std::string> problems) {
    canvass(exchange, submitters, query, {keep, finish, std::move(problems)});
  });
}

// Calls `then` with the one job that a request names, in whichever queue or history it is.
Status with_job(const ExchangePtr& exchange, const OnFoundJob& then) {
  const std::optional<JobName> name = parse_job_name(exchange->request.parameter("job"));
  if (!name) return fail("job: give a job's id, such as 12.0");
  find_job(exchange, {name->cluster, {{name->proc.value_or(0), 1, 1}}}, !name->proc, then);
  return {};
}

}  // namespace

Status send_jobs(const ExchangePtr& exchange) {
  ALLOT_ASSIGN(const ListJobs query, job_query_of(*exchange));
  const WallTime now = exchange->site->clock();
  const JobSearch search = query.search.value_or(JobSearch{});
  ALLOT_ASSIGN(JobRanking ranking, JobRanking::of(search, now));
  const auto page = std::make_shared<MergedPage>(std::move(ranking), search);
  with_submitters(exchange, [=](const std::vector<std::string>& submitters, std::vector<std::string> problems) {
    for (std::string& note : unread_job_parameters(exchange->request)) problems.push_back(std::move(note));
    ListJobs question = query;
    question.search = page->question_for(submitters.size());
    const auto finish = [=](std::vector<std::string> all) {
      exchange->send(page->finish(search.skip, std::move(all), now));
    };
    canvass(exchange, submitters, question, {[page](JobList& list) { page->add(list); }, finish, std::move(problems)});
  });
  return {};
}

Status send_job(const ExchangePtr& exchange) {
  return with_job(exchange,
                  [exchange](const RankedJobs& job) { exchange->send(job_json(job, exchange->site->clock())); });
}

Status send_explanation(const ExchangePtr& exchange) {
  return with_job(exchange, [exchange](const RankedJobs& found) {
    const JobId job{found.cluster, found.block.procs.first};
    exchange->site->pool.ask(found.submitter, exchange->visitor.caller, make_call(ExplainJob{job}),
                             [=](const Answer& answer) {
                               const Result<Explanation> explanation = read_answer<Explanation>(answer);
                               explanation ? exchange->respond({.body = to_json(*explanation, job)})
                                           : exchange->refuse(404, explanation.error());
                             });
  });
}

Status send_output(const ExchangePtr& exchange) {
  const std::string stream = exchange->request.parameter("stream");
  if (!stream.empty() && stream != "output" && stream != "error") return fail("stream: give output or error");
  return with_job(exchange, [=](const RankedJobs& found) {
    const JobId job{found.cluster, found.block.procs.first};
    // Root's commands can read any file anyway, but a secret that leaks should not open everyone's.
    if (const std::string owner = owner_of(found); owner != exchange->visitor.caller.user)
      return exchange->refuse(403,
                              fail("job {} is {}'s, and only its owner may read its output", to_string(job), owner));
    const ReadJobOutput request{.job = job, .errors = stream == "error", .most_bytes = kOutputTailBytes};
    exchange->act<JobOutput>(found.submitter, request, [exchange](const JobOutput& output) {
      output.missing.empty() ? exchange->send(output_json(output)) : exchange->refuse(404, Error{output.missing});
    });
  });
}

}  // namespace allot::web
