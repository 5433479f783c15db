#include <algorithm>

#include <poll.h>

#include "schema/base/clock.h"
#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_run.h"
#include "schema/jobs/job_state.h"
#include "schema/jobs/job_summary.h"
#include "tools/client/job_listing.h"
#include "tools/native/commands.h"

namespace allot::tools::native {
namespace {

constexpr Millis kBetweenLooksAtAwaited{2000};
constexpr Millis kBetweenTriesToWait{200};
constexpr int64_t kFailuresNamed = 10;

// It asks each new run of the submit daemon again.
class JobsAwaited {
 public:
  JobsAwaited(JobSelector jobs, BootTime give_up) : jobs_(std::move(jobs)), give_up_(give_up) {}

  Result<std::vector<ListedJobs>> until_ended() {
    for (bool first = true;; first = false) {
      Result<Client> client = Client::connect();
      if (!client && first) return client.error();
      const bool asked = client && client->send(make_call(WaitForJobs{jobs_}));
      while (asked && !is_readable(client->descriptor(), kBetweenLooksAtAwaited)) {
        if (auto kept = look()) return *std::move(kept);
        ALLOT_TRY(check_patience());
      }
      Result<std::vector<ListedJobs>> ended = asked ? read_ended(*client) : Error{"", true};
      if (ended || !ended.error().retry_may_help) return ended;
      say_once("the submit daemon is away; still waiting");
      is_readable(-1, kBetweenTriesToWait);
      ALLOT_TRY(check_patience());
    }
  }

  int64_t dropped() const { return dropped_; }

 private:
  bool is_readable(int descriptor, Millis time) const {
    pollfd polled{descriptor, POLLIN, 0};
    return poll(&polled, 1,
                static_cast<int>(std::clamp<Millis>(give_up_ - read_clocks().boot, Millis{50}, time).count())) > 0;
  }

  Status check_patience() const {
    if (read_clocks().boot < give_up_) return {};
    return Error{fmt::format("job {} has not ended in the time allowed", jobs_.cluster), true};
  }

  Result<std::vector<ListedJobs>> read_ended(Client& client) {
    std::vector<ListedJobs> all;
    for (bool more = true; more;) {
      const Result<Answer> answer = client.next_answer();
      if (!answer) return Error{answer.error().message, true};
      ALLOT_ASSIGN(const JobList list, read_answer<JobList>(*answer));
      ALLOT_ASSIGN(const std::vector<ListedJobs> part, read_job_list(list));
      all.insert(all.end(), part.begin(), part.end());
      dropped_ = list.dropped;
      more = answer->more;
    }
    return all;
  }

  // Tells of a job that will not end by itself. Gives the jobs if they have all ended, but are to stay in the queue.
  std::optional<std::vector<ListedJobs>> look() {
    Result<Client> client = Client::connect();
    if (!client) return std::nullopt;
    const auto unfinished = list_jobs(*client, {.filter = {.ids = {jobs_}, .constraint = "JobStatus != 4"},
                                                .queued = true,
                                                .attributes = summary_attributes(),
                                                .block_limit = 1});
    if (!unfinished) return std::nullopt;
    if (unfinished->empty()) {
      auto all = list_jobs(*client, {.filter = {.ids = {jobs_}}, .queued = true, .ended = true});
      return all && !all->empty() ? std::optional(*std::move(all)) : std::nullopt;
    }
    const ListedJobs& next = unfinished->front();
    const JobSummary job = summarise_job(*next.ad, read_clocks().wall);
    if (job.state == "held" || next.ad->get_string(attr::kPendingReason) == "DependencyNeverSatisfied") {
      say_once(fmt::format("job {} will not start by itself ({}: {}); still waiting",
                           describe_jobs(next.cluster, next.procs), job.state, job.reason));
    }
    return std::nullopt;
  }

  void say_once(const std::string& text) {
    if (std::exchange(last_said_, text) != text) warn(text);
  }

  JobSelector jobs_;
  BootTime give_up_;
  std::string last_said_;
  int64_t dropped_ = 0;
};

Result<int> wait_main(const Arguments& arguments) {
  ALLOT_ASSIGN(const JobFilter filter, job_filter(arguments.operands));
  if (!filter.users.empty()) return fail("'{}' is not a job's id, such as 12 or 12.3", printable(filter.users.front()));
  if (filter.ids.empty()) return fail("give the ids of the jobs to wait for, as in: allot wait 12");
  BootTime give_up = BootTime::max();
  if (const auto typed = arguments.value("timeout")) {
    const Result<Seconds> patience = parse_duration(*typed, BareTime::seconds);
    if (!patience) return located("--timeout", patience.error());
    give_up = read_clocks().boot + *patience;
  }
  int worst = 0;
  int64_t failures = 0;
  int64_t dropped = 0;
  for (size_t at = 0; at < filter.ids.size(); ++at) {
    JobsAwaited awaited(filter.ids[at], give_up);
    ALLOT_ASSIGN(const std::vector<ListedJobs> ended, awaited.until_ended());
    dropped += awaited.dropped();
    if (ended.empty()) return fail("there is no job {} in the queue or the history", arguments.operands[at]);
    for (auto jobs = ended.rbegin(); jobs != ended.rend(); ++jobs) {
      const int status = exit_status_of(*jobs->ad);
      worst = std::max(worst, status);
      if (status == 0 || ++failures > kFailuresNamed) continue;
      const JobSummary job = summarise_job(*jobs->ad, read_clocks().wall);
      fmt::print(stderr, "Job {} ({}): {}\n", describe_jobs(jobs->cluster, jobs->procs), job.state,
                 printable(job.reason));
    }
  }
  if (failures > kFailuresNamed)
    fmt::print(stderr, "Others failed too: see allot history {}\n", join(arguments.operands, " "));
  if (worst == 0 && dropped > 0)
    return fail("the history has dropped {} of these jobs, which may have failed", dropped);
  return worst;
}

}  // namespace

Command wait_command() {
  return {
      .name = "wait",
      .summary = "Wait for jobs to end, and exit as they did",
      .usage = "[options] ID...",
      .options = {{"timeout", 't', Takes::value, "TIME", "give up after 90s, 2h or the like, and exit with 75"}},
      .notes =
          "The exit code is the highest of the jobs': 128 + N for signal N, and at least 1 for a job that was\n"
          "removed or cut short. Ending this command leaves the jobs alone.",
      .examples = "allot wait 12 && allot logs 12\nallot wait --timeout 2h 12.3 13",
      .run = wait_main,
  };
}

}  // namespace allot::tools::native
