#include "tools/condor/dag_rescue.h"

#include <algorithm>
#include <cstdio>

#include <fcntl.h>
#include <unistd.h>

#include "config/language/source.h"
#include "schema/base/clock.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "schema/posix/descriptor.h"
#include "schema/posix/files.h"
#include "tools/client/job_listing.h"
#include "tools/condor/dag_jobs.h"

namespace allot::tools::condor {
namespace {

constexpr int kDagLockFormat = 1;

std::string rescue_path(const std::string& file, int64_t number) {
  return fmt::format("{}.rescue{:03}", file, number);
}

// In rising order.
Result<std::vector<int64_t>> rescue_numbers(const std::string& file) {
  const std::string prefix = file.substr(file.rfind('/') + 1) + ".rescue";
  ALLOT_ASSIGN(const std::vector<std::string> names, posix::list_folder(posix::parent_folder(file)));
  std::vector<int64_t> numbers;
  for (const std::string& name : names) {
    const int64_t number = name.starts_with(prefix) ? parse_integer(name.substr(prefix.size())).value_or(0) : 0;
    if (number > 0 && number < INT32_MAX && name.size() >= prefix.size() + 3) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

// Returns the nodes that failed.
Result<std::vector<std::string>> mark_from_history(Client& client, const std::string& file, DagLock lock, Dag& dag) {
  const ListJobs request{
      .filter = {.constraint = fmt::format("{} == {} && {} =?= {} && {}", dag_attr::kId, lock.id, dag_attr::kFile,
                                           classad::quote(file), dag_attr::kDecides)},
      .queued = true,  // leave_in_queue keeps some there
      .ended = true,
      .attributes = {std::string(dag_attr::kNode), std::string(attr::kEndState), std::string(attr::kNumJobStarts)},
      .ended_since = from_unix_seconds(lock.since - 1)};
  ALLOT_ASSIGN(const std::vector<ListedJobs> listing, list_jobs(client, request));
  struct Seen {
    bool any = false;
    bool started = false;
    bool all_succeeded = true;
    bool a_child_started = false;
  };
  std::vector<Seen> seen(dag.nodes.size());
  for (const ListedJobs& jobs : listing) {
    const auto found = dag.by_name.find(jobs.ad->get_string(dag_attr::kNode).value_or(""));
    if (found == dag.by_name.end()) continue;
    Seen& node = seen[found->second];
    node.any = true;
    node.started |= jobs.ad->get_integer(attr::kNumJobStarts) > 0;
    node.all_succeeded &= end_state_of(*jobs.ad) == EndState::completed;
  }
  std::vector<std::string> failed;
  for (size_t place = dag.order.size(); place-- > 0;) {
    DagNode& node = dag.nodes[dag.order[place]];
    const Seen& own = seen[dag.order[place]];
    if (node.done) continue;
    // The history is bounded, and may have dropped a node. If a child of it started, it succeeded all the same.
    node.done = own.any ? own.all_succeeded : own.a_child_started;
    if (own.started && !node.done) failed.insert(failed.begin(), node.name);
    for (const size_t parent : node.parents) seen[parent].a_child_started |= own.started || node.done;
  }
  return failed;
}

}  // namespace

Result<std::optional<DagLock>> read_dag_lock(const std::string& file) {
  if (!posix::exists(file + ".lock")) return std::optional<DagLock>();
  ALLOT_ASSIGN(const std::string text, posix::read_file(file + ".lock"));
  const std::vector<std::string> words = split_list(text, " \n");
  if (words.size() != 6 || words[0] != "format" || parse_integer(words[1]) != kDagLockFormat) {
    return fail("{}.lock was not written by this version; remove it if the workflow is not running", file);
  }
  return std::optional(DagLock{parse_integer(words[3]).value_or(0), parse_integer(words[5]).value_or(0)});
}

Status take_dag_lock(const std::string& file, DagLock lock) {
  ALLOT_ASSIGN(const posix::Descriptor held, posix::open_file(file + ".lock", O_WRONLY | O_CREAT | O_EXCL, 0644));
  return posix::write_all(held.get(),
                          fmt::format("format {}\ncluster {}\nsince {}\n", kDagLockFormat, lock.id, lock.since));
}

void drop_dag_lock(const std::string& file) {
  unlink((file + ".lock").c_str());
}

Result<std::string> apply_rescue_file(const std::string& file, Dag& dag) {
  ALLOT_ASSIGN(const std::vector<int64_t> numbers, rescue_numbers(file));
  if (numbers.empty()) return std::string();
  std::string path = rescue_path(file, numbers.back());
  ALLOT_ASSIGN(const std::string text, config::read_source_file(path));
  for (const std::string& line : split_list(text, "\n")) {
    const std::vector<std::string> words = split_list(line, " \t");
    if (words.size() != 2 || !iequals(words[0], "DONE")) continue;
    // A node may have been taken out of the workflow since.
    if (const auto found = dag.by_name.find(words[1]); found != dag.by_name.end()) dag.nodes[found->second].done = true;
  }
  return path;
}

Status retire_rescue_files(const std::string& file) {
  ALLOT_ASSIGN(const std::vector<int64_t> numbers, rescue_numbers(file));
  for (const int64_t number : numbers) {
    const std::string path = rescue_path(file, number);
    if (std::rename(path.c_str(), (path + ".old").c_str()) != 0) return system_failure(path);
  }
  return {};
}

Result<DagOutcome> close_dag_run(Client& client, const std::string& file, DagLock lock, Dag& dag) {
  DagOutcome outcome;
  ALLOT_TRY(apply_rescue_file(file, dag));
  ALLOT_ASSIGN(outcome.failed, mark_from_history(client, file, lock, dag));
  std::string done_lines;
  for (const DagNode& node : dag.nodes) {
    if (!node.done) continue;
    done_lines += "DONE " + node.name + "\n";
    ++outcome.done;
  }
  if (outcome.done == dag.nodes.size()) {
    ALLOT_TRY(retire_rescue_files(file));
  } else {
    ALLOT_ASSIGN(const std::vector<int64_t> numbers, rescue_numbers(file));
    outcome.rescue_file = rescue_path(file, numbers.empty() ? 1 : numbers.back() + 1);
    const std::string heading = fmt::format(
        "# Workflow {} left {} of {} nodes done. Submit it again to run the rest.\n# Nodes that failed: {}\n\n",
        lock.id, outcome.done, dag.nodes.size(), join(outcome.failed, " "));
    ALLOT_TRY(posix::write_file_atomically(outcome.rescue_file, heading + done_lines, 0644));
  }
  drop_dag_lock(file);
  return outcome;
}

}  // namespace allot::tools::condor
