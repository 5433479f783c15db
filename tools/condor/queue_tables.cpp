#include "tools/condor/queue_tables.h"

#include <algorithm>
#include <array>
#include <map>

#include "schema/jobs/job_id.h"
#include "schema/jobs/job_state.h"
#include "tools/condor/job_cells.h"

namespace allot::tools::condor {
namespace {

struct StatusCounts {
  std::array<int64_t, 6> by_status{};
  int64_t all = 0;

  void add(const ListedJobs& jobs) {
    by_status[static_cast<int>(status_of(*jobs.ad))] += jobs.procs.count;
    all += jobs.procs.count;
  }
  int64_t operator[](JobStatus status) const { return by_status[static_cast<int>(status)]; }
};

struct BatchRow {
  std::string owner;
  std::string name;
  std::string submitted;
  JobId first;
  JobId last;
  StatusCounts counts;
  std::map<int64_t, int64_t> submitted_by_cluster;

  std::string ids() const {
    if (first == last) return to_string(first);
    if (first.cluster == last.cluster) return fmt::format("{}-{}", to_string(first), last.proc);
    return fmt::format("{} ... {}", to_string(first), to_string(last));
  }
};

std::vector<BatchRow> batch_rows(const std::vector<ListedJobs>& listing) {
  std::vector<BatchRow> rows;
  std::map<std::pair<std::string, std::string>, size_t> places;
  for (const ListedJobs& jobs : listing) {
    const std::string owner = text_cell(*jobs.ad, attr::kOwner);
    std::string name = text_cell(*jobs.ad, attr::kJobBatchName);
    if (name.empty()) name = fmt::format("ID: {}", jobs.cluster);
    const JobId first{jobs.cluster, jobs.procs.first};
    const auto [place, is_new] = places.try_emplace({owner, name}, rows.size());
    if (is_new) rows.push_back({owner, name, date_cell(*jobs.ad, attr::kQDate), first, first});
    BatchRow& row = rows[place->second];
    row.first = std::min(row.first, first);
    row.last = std::max(row.last, JobId{jobs.cluster, last_proc(jobs.procs)});
    row.counts.add(jobs);
    row.submitted_by_cluster[jobs.cluster] = jobs.ad->get_integer("TotalSubmitProcs").value_or(0);
  }
  return rows;
}

std::string count_or_blank(int64_t count) {
  return count > 0 ? std::to_string(count) : "_";
}

}  // namespace

void print_batches(const std::vector<ListedJobs>& listing) {
  const std::vector<BatchRow> rows = batch_rows(listing);
  size_t owner_width = 5;
  size_t name_width = 12;
  for (const BatchRow& row : rows) {
    owner_width = std::max(owner_width, row.owner.size());
    name_width = std::max(name_width, std::min<size_t>(row.name.size(), 40));
  }
  fmt::print("{:{}} {:{}}  SUBMITTED    DONE    RUN   IDLE   HOLD  TOTAL JOB_IDS\n", "OWNER", owner_width, "BATCH_NAME",
             name_width);
  for (const BatchRow& row : rows) {
    int64_t total = 0;
    for (const auto& [cluster, submitted] : row.submitted_by_cluster) total += submitted;
    total = std::max(total, row.counts.all);
    const int64_t running = row.counts[JobStatus::running];
    const int64_t idle = row.counts[JobStatus::idle];
    const int64_t held = row.counts[JobStatus::held];
    fmt::print("{:{}} {:{}} {} {:>6} {:>6} {:>6} {:>6} {:>6} {}\n", row.owner, owner_width, row.name, name_width,
               row.submitted, count_or_blank(total - running - idle - held), count_or_blank(running),
               count_or_blank(idle), count_or_blank(held), total, row.ids());
  }
}

void print_jobs(const std::vector<ListedJobs>& listing, bool node_names) {
  fmt::print(" ID      {:14}   SUBMITTED     RUN_TIME ST PRI SIZE CMD\n", node_names ? "OWNER/NODENAME" : "OWNER");
  for (const ListedJobs& jobs : listing) {
    print_job_rows(jobs, [&](const classad::Ad& job) {
      const std::string node = node_names ? text_cell(job, "DAGNodeName") : "";
      return fmt::format("{:14} {} {} {}  {:<3} {:4.1f} {}", node.empty() ? text_cell(job, attr::kOwner) : "|-" + node,
                         date_cell(job, attr::kQDate), run_time_cell(job), status_letter(job),
                         job.get_integer(attr::kJobPrio).value_or(0), job.get_real(attr::kMemoryUsage).value_or(0),
                         command_cell(job));
    });
  }
}

void print_held_jobs(const std::vector<ListedJobs>& listing) {
  fmt::print(" ID      OWNER          HELD_SINCE  CODE/SUB HOLD_REASON\n");
  for (const ListedJobs& jobs : listing) {
    print_job_rows(jobs, [](const classad::Ad& job) {
      return fmt::format("{:14} {} {:4}/{:<3} {}", text_cell(job, attr::kOwner),
                         date_cell(job, attr::kEnteredCurrentStatus),
                         job.get_integer(attr::kHoldReasonCode).value_or(0),
                         job.get_integer(attr::kHoldReasonSubCode).value_or(0), text_cell(job, attr::kHoldReason));
    });
  }
}

void print_running_jobs(const std::vector<ListedJobs>& listing) {
  fmt::print(" ID      OWNER            SUBMITTED     RUN_TIME HOST(S)\n");
  for (const ListedJobs& jobs : listing) {
    print_job_rows(jobs, [](const classad::Ad& job) {
      return fmt::format("{:14} {} {} {}", text_cell(job, attr::kOwner), date_cell(job, attr::kQDate),
                         run_time_cell(job), text_cell(job, attr::kRemoteHost));
    });
  }
}

std::string totals_line(const std::vector<ListedJobs>& listing) {
  StatusCounts counts;
  for (const ListedJobs& jobs : listing) counts.add(jobs);
  return fmt::format("{} jobs; {} completed, {} removed, {} idle, {} running, {} held, 0 suspended", counts.all,
                     counts[JobStatus::completed], counts[JobStatus::removed], counts[JobStatus::idle],
                     counts[JobStatus::running], counts[JobStatus::held]);
}

}  // namespace allot::tools::condor
