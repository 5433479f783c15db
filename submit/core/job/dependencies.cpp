#include "submit/core/job/dependencies.h"

#include <algorithm>
#include <array>

#include "schema/base/text.h"
#include "schema/jobs/index_list.h"
#include "schema/jobs/job_id.h"
#include "submit/core/base/proc_ranges.h"

namespace allot::submit {
namespace {

// In the order of DependencyKind.
constexpr std::array<std::string_view, 6> kKindWords{"after",      "afterany",  "afterok",
                                                     "afternotok", "aftercorr", "singleton"};
constexpr int64_t kMostNamedTasks = 100'000;
constexpr size_t kLongestTarget = 40;
constexpr int64_t kLongestDelayMinutes = int64_t{10} * 366 * 24 * 60;

Result<DependencyTerm> parse_target(DependencyKind kind, std::string_view text) {
  DependencyTerm term{.kind = kind};
  std::string_view id = text.substr(0, text.find('+'));
  if (id.size() < text.size()) {
    const auto minutes = parse_integer(text.substr(id.size() + 1));
    if (kind != DependencyKind::after || !minutes || *minutes < 0 || *minutes > kLongestDelayMinutes) {
      return fail("'{}': only `after` takes a delay, as in after:12+30 for 30 minutes", text);
    }
    term.delay = Seconds(*minutes * 60);
  }
  if (id.ends_with("_*")) id.remove_suffix(2);
  const auto name = parse_job_name(id);
  if (!name) return fail("'{}' is not a job id", text);
  term.cluster = name->cluster;
  term.proc = name->proc;
  return term;
}

// Writes 7_[1-3,5] as 7_1:7_2:7_3:7_5, each with the delay that follows it.
Result<std::string> with_tasks_written_out(std::string_view text) {
  std::string written;
  int64_t tasks = 0;
  for (size_t open = text.find("_["); open != std::string_view::npos; open = text.find("_[")) {
    const size_t close = text.find(']', open);
    if (close == std::string_view::npos) return fail("dependency '{}': the '[' is not closed", text);
    const size_t start = text.find_last_of(":,?", open) + 1;
    const size_t end = std::min(text.find_first_of(":,?", close), text.size());
    const std::string_view indexes = text.substr(open + 2, std::min(close, text.find('%', open)) - open - 2);
    if (end - start - (close - open) > kLongestTarget)
      return fail("'{}' is not a job id", text.substr(start, end - start));
    written += text.substr(0, start);
    if (start == 0 || text[start - 1] != ':') written += "afterany:";
    ALLOT_ASSIGN(const std::vector<ProcRange> ranges, parse_indexes(indexes));
    for (const ProcRange& range : ranges) {
      if ((tasks += range.count) > kMostNamedTasks)
        return fail("a dependency may name {} tasks in brackets; to wait for all, name the array", kMostNamedTasks);
      for (int64_t proc = range.first; proc <= last_proc(range); proc += range.step)
        written +=
            fmt::format("{}_{}{}:", text.substr(start, open - start), proc, text.substr(close + 1, end - close - 1));
    }
    written.pop_back();
    text.remove_prefix(end);
  }
  return written += text;
}

Status parse_clause(std::string_view clause, std::vector<DependencyTerm>& terms) {
  const auto words = split_exact(clause, ':');
  // Nothing is staged out of a burst buffer, so that is over when the job is.
  const std::string word = iequals(words.front(), "afterburstbuffer") ? "afterany" : to_lower(words.front());
  const auto* const known = std::find(kKindWords.begin(), kKindWords.end(), word);
  if (known == kKindWords.end()) {
    if (!parse_target(DependencyKind::after_any, words.front())) {
      return fail("'{}' is not after, afterany, afterok, afternotok, aftercorr or singleton", words.front());
    }
    return parse_clause(fmt::format("afterany:{}", clause), terms);
  }
  const auto kind = static_cast<DependencyKind>(known - kKindWords.begin());
  if (kind == DependencyKind::singleton) {
    if (words.size() > 1) return fail("'{}': singleton takes no job id", clause);
    terms.push_back({.kind = kind});
    return {};
  }
  if (words.size() == 1) return fail("'{0}' needs a job id, as in {0}:12", clause);
  for (size_t i = 1; i < words.size(); ++i) {
    ALLOT_ASSIGN(const DependencyTerm term, parse_target(kind, words[i]));
    terms.push_back(term);
  }
  return {};
}

DependencyState state_after(DependencyKind kind, const TargetState& target) {
  using enum DependencyState;
  switch (kind) {
    case DependencyKind::after:
      return target.started ? met : open;
    case DependencyKind::after_ok:
    case DependencyKind::after_corresponding:
      if (target.failed) return failed;
      return target.left ? met : open;
    case DependencyKind::after_not_ok:
      if (!target.left) return open;
      return target.failed ? met : failed;
    default:
      return target.left ? met : open;
  }
}

}  // namespace

Result<Dependencies> parse_dependencies(std::string_view typed) {
  if (trim(typed) == "0") return Dependencies{};  // Slurm's way to say none
  ALLOT_ASSIGN(const std::string text, with_tasks_written_out(typed));
  Dependencies dependencies{.any = text.find('?') != std::string_view::npos};
  if (dependencies.any && text.find(',') != std::string_view::npos) {
    return fail("dependency '{}' mixes ',' (all of them) with '?' (any of them)", typed);
  }
  for (const std::string& clause : split_list(text, ",?")) {
    if (auto read = parse_clause(clause, dependencies.terms); !read) return located("dependency", read.error());
  }
  return dependencies;
}

std::string to_string(const DependencyTerm& term) {
  const std::string_view word = kKindWords.at(static_cast<size_t>(term.kind));
  if (term.kind == DependencyKind::singleton) return std::string(word);
  return fmt::format("{}:{}{}", word, term.cluster, term.proc ? fmt::format(".{}", *term.proc) : "");
}

std::string unmet_terms(const Dependencies& dependencies, WallTime now) {
  std::vector<std::string> unmet;
  for (const DependencyTerm& term : dependencies.terms) {
    if (term.state == DependencyState::met && term.met_from <= now) continue;
    std::string text = to_string(term);
    std::replace(text.begin(), text.end(), '.', '_');
    if (term.delay > Seconds{}) text += fmt::format("+{}", term.delay.count() / 60);
    unmet.push_back(text + (term.state == DependencyState::failed ? "(failed)" : "(unfulfilled)"));
  }
  return join(unmet, dependencies.any ? "?" : ",");
}

TargetState target_in(const ClusterState& cluster, std::optional<int64_t> proc, WallTime now) {
  if (cluster.cluster == 0) return {now, true, true};
  TargetState target{.left = proc ? !has_proc(cluster.queued, *proc) : cluster.queued.empty(),
                     .failed = proc ? has_proc(cluster.failed, *proc) : !cluster.failed.empty()};
  if (target.left) {
    target.started = now;
  } else if (proc) {
    const auto job = std::ranges::lower_bound(cluster.running, *proc, {}, &StartedJob::proc);
    if (job != cluster.running.end() && job->proc == *proc) target.started = job->started;
  } else {
    int64_t queued = 0;
    for (const ProcRange& procs : cluster.queued) queued += procs.count;
    if (queued == std::ssize(cluster.running))
      target.started = std::ranges::max(cluster.running, {}, &StartedJob::started).started;
  }
  return target;
}

bool judge(DependencyTerm& term, const TargetState& target) {
  if (term.state != DependencyState::open) return false;
  term.state = state_after(term.kind, target);
  if (term.delay > Seconds{} && target.started) term.met_from = *target.started + term.delay;
  return term.state != DependencyState::open;
}

bool has_singleton(const Dependencies& dependencies) {
  return std::ranges::count(dependencies.terms, DependencyKind::singleton, &DependencyTerm::kind) > 0;
}

DependencyVerdict verdict_of(const Dependencies& dependencies) {
  size_t met = 0;
  size_t failed = 0;
  WallTime earliest = WallTime::max();
  WallTime latest{};
  for (const DependencyTerm& term : dependencies.terms) {
    failed += term.state == DependencyState::failed ? 1 : 0;
    if (term.state != DependencyState::met) continue;
    ++met;
    earliest = std::min(earliest, term.met_from);
    latest = std::max(latest, term.met_from);
  }
  const size_t all = dependencies.terms.size();
  if (dependencies.any ? met > 0 : met == all) return {DependencyState::met, dependencies.any ? earliest : latest};
  return {(dependencies.any ? failed == all : failed > 0) ? DependencyState::failed : DependencyState::open};
}

}  // namespace allot::submit
