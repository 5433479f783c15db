#include "tools/client/job_listing.h"

#include <algorithm>
#include <tuple>

#include "schema/classad/old_syntax.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/job_ranking.h"

namespace allot::tools {
namespace {

// Each submit daemon has put its own jobs in order, and has kept to the limits by itself.
void merge_queues(std::vector<ListedJobs>& listing, const ListJobs& request) {
  const auto is_anothers = [&](const ListedJobs& jobs) { return jobs.submitter != listing.front().submitter; };
  if (std::ranges::none_of(listing, is_anothers)) return;
  std::ranges::stable_sort(listing, {}, [](const ListedJobs& jobs) {
    return std::tuple(jobs.left_queue.has_value(), jobs.left_queue ? -*jobs.left_queue : jobs.cluster,
                      std::string_view(jobs.submitter));
  });
  if (request.block_limit && std::ssize(listing) > *request.block_limit) listing.resize(*request.block_limit);
  int64_t room = request.limit.value_or(INT64_MAX);
  for (ListedJobs& jobs : listing) {
    jobs.procs.count = std::min(jobs.procs.count, room);
    room -= jobs.procs.count;
  }
  std::erase_if(listing, [](const ListedJobs& jobs) { return jobs.procs.count == 0; });
}

}  // namespace

bool ListedJobs::has(const JobName& name) const {
  if (name.cluster == cluster) return !name.proc || contains(procs, *name.proc);
  const std::optional<int64_t> base = ad->get_integer(attr::kArrayBaseId);
  return base && name.cluster >= kFirstTaskId && contains(procs, name.cluster - *base);
}

classad::Ad ListedJobs::job(int64_t proc) const {
  classad::Ad whole(ad);
  whole.set(attr::kProcId, proc);
  whole.set(attr::kGlobalJobId, fmt::format("{}#{}.{}", submitter, cluster, proc));
  return whole;
}

Result<std::vector<ListedJobs>> read_job_list(const JobList& list) {
  std::vector<ListedJobs> listing;
  std::shared_ptr<const classad::Ad> last_whole;
  for (const ClusterJobs& jobs : list.clusters) {
    ALLOT_ASSIGN(classad::Ad common, classad::Ad::from_text(jobs.ad, jobs.over_last_whole ? last_whole : nullptr));
    common.set(attr::kClusterId, jobs.cluster);
    const auto shared = std::make_shared<const classad::Ad>(std::move(common));
    if (!jobs.over_last_whole) last_whole = shared;
    for (const JobBlock& block : jobs.blocks) {
      ALLOT_ASSIGN(classad::Ad own, classad::Ad::from_text(block.ad, shared));
      listing.push_back({list.submitter, jobs.cluster, block.procs, std::make_shared<const classad::Ad>(std::move(own)),
                         block.steps, block.left_queue});
    }
  }
  return listing;
}

Result<std::vector<ListedJobs>> list_jobs(Client& client, ListJobs request) {
  request.takes_differences = true;
  std::vector<ListedJobs> listing;
  ALLOT_ASSIGN(Answer answer, client.exchange(make_call(request)));
  while (true) {
    Client::print_warnings(answer);
    ALLOT_ASSIGN(const JobList list, read_answer<JobList>(answer));
    ALLOT_ASSIGN(std::vector<ListedJobs> part, read_job_list(list));
    listing.insert(listing.end(), std::make_move_iterator(part.begin()), std::make_move_iterator(part.end()));
    if (!answer.more) break;
    ALLOT_ASSIGN(answer, client.next_answer());
  }
  merge_queues(listing, request);
  return listing;
}

int64_t count_jobs(const std::vector<ListedJobs>& listing) {
  int64_t count = 0;
  for (const ListedJobs& jobs : listing) count += jobs.procs.count;
  return count;
}

void for_each_job(const std::vector<ListedJobs>& listing, const std::function<void(const classad::Ad&)>& visit) {
  for (const ListedJobs& jobs : listing) {
    for (int64_t i = 0; i < jobs.procs.count; ++i) visit(jobs.job(jobs.procs.first + i * jobs.procs.step));
  }
}

Result<JobFilter> job_filter(const std::vector<std::string>& operands, const std::vector<std::string>& constraints) {
  JobFilter filter;
  for (const std::string& operand : operands) {
    if (std::optional<JobSelector> jobs = parse_job_range(operand)) {
      filter.ids.push_back(*std::move(jobs));
    } else if (operand.find_first_not_of("0123456789._-, ") == std::string::npos ||
               operand.find_first_of(" =<>()") != std::string::npos) {
      return fail("'{}' is neither a job, such as 12 or 12.3, nor a user", printable(operand));
    } else {
      filter.users.push_back(operand);
    }
  }
  std::vector<std::string> clauses;
  for (const std::string& constraint : constraints) {
    const Result<classad::Expr> expr = classad::parse_typed(constraint);
    if (!expr) return located(fmt::format("the constraint '{}'", printable(constraint)), expr.error());
    clauses.push_back("(" + expr->unparse() + ")");
  }
  filter.constraint = join(clauses, " && ");
  return filter;
}

Result<std::vector<std::string>> ids_not_in_queue(Client& client, const JobFilter& filter,
                                                  const std::vector<std::string>& operands) {
  std::vector<std::string> missing;
  if (operands.size() < 2 || filter.ids.empty()) return missing;
  const ListJobs request = {
      .filter = {.ids = filter.ids}, .queued = true, .attributes = {std::string(attr::kArrayBaseId)}};
  ALLOT_ASSIGN(const std::vector<ListedJobs> listing, list_jobs(client, request));
  for (const std::string& word : operands) {
    const std::optional<JobName> name = parse_job_name(word);
    const auto has_it = [&](const ListedJobs& jobs) { return name && jobs.has(*name); };
    if (name && std::none_of(listing.begin(), listing.end(), has_it)) missing.push_back(word);
  }
  return missing;
}

}  // namespace allot::tools
