#include "tools/slurm/submit/option_values.h"

#include <algorithm>
#include <csignal>
#include <set>

#include "config/accounts/tree.h"
#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "schema/base/units.h"
#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "schema/posix/files.h"
#include "schema/resources/features.h"
#include "schema/resources/limit_list.h"
#include "tools/slurm/job_names.h"
#include "tools/slurm/submit/burst_buffer.h"
#include "tools/slurm/submit/gres_options.h"

namespace allot::tools::slurm {

Result<int64_t> parse_count(const std::string& text) {
  const auto count = parse_integer(text);
  if (!count || *count < 1 || *count > INT32_MAX)
    return fail("'{}' is not a whole number from 1 to {}", text, INT32_MAX);
  return *count;
}

Result<int64_t> parse_slurm_size(const std::string& text) {
  ALLOT_ASSIGN(const int64_t mib, parse_size(text, SizeUnit::mib));
  const std::string unit = to_upper(text.substr(std::min(text.find_first_not_of("0123456789"), text.size())));
  if (unit.empty() || (unit.find_first_of("KMGTP") == 0 && (unit.size() == 1 || unit.substr(1) == "B"))) return mib;
  return fail("'{}' is not a whole number with K, M, G or T: write {}", text, format_size(mib, SizeUnit::mib));
}

Result<std::string> parse_licences(const std::string& text) {
  std::vector<std::string> items;
  for (const std::string& item : split_list(text, ",;")) {
    std::vector<std::string> alternatives;
    bool needs_one = true;
    for (const std::string_view spaced : split_exact(item, '|')) {
      const std::string_view alternative = trim(spaced);
      const size_t mark = alternative.find_first_of(":*");
      const std::string name = to_lower(alternative.substr(0, mark));
      const auto count = mark == std::string::npos ? 1 : parse_integer(alternative.substr(mark + 1));
      if (!count || *count < 0 || !is_token_name(name))
        return fail("Invalid license specification '{}': write NAME or NAME:COUNT", item);
      needs_one = needs_one && *count > 0;
      alternatives.push_back(mark == std::string::npos ? name : fmt::format("{}:{}", name, *count));
    }
    if (needs_one) items.push_back(join(alternatives, "|"));
  }
  return join(items);
}

Result<std::vector<std::string>> parse_node_names(const std::string& text) {
  std::string list = text;
  if (text.find('/') != std::string::npos) {
    ALLOT_ASSIGN(const std::string contents, posix::read_file(text));
    list = join(split_list(contents, "\r\n"));
  }
  ALLOT_ASSIGN(std::vector<std::string> names, expand_host_list(list));
  std::set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

Status read_array(JobRequest& request, const std::string& text) {
  const size_t percent = text.find('%');
  std::string indexes = text.substr(0, percent);
  if (indexes.starts_with('[') && indexes.ends_with(']')) indexes = indexes.substr(1, indexes.size() - 2);
  Result<std::vector<ProcRange>> ranges = parse_indexes(indexes);
  if (!ranges) return located("Invalid job array specification", ranges.error());
  const auto at_once = percent == std::string::npos ? 0 : parse_integer(text.substr(percent + 1));
  if (!at_once || *at_once < 0) return fail("Invalid job array specification '{}': a number must follow the %", text);
  request.array = *std::move(ranges);
  request.ad.set(attr::kArrayTasks, indexes);
  request.ad.erase(attr::kMaxRunning);
  if (*at_once > 0) request.ad.set(attr::kMaxRunning, *at_once);
  return {};
}

Status read_begin(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(const WallTime time, parse_timestamp(text, read_clocks().wall));
  request.ad.set(attr::kDeferralTime, unix_seconds(time));
  return {};
}

Status read_constraint(JobRequest& request, const std::string& text) {
  if (const auto names = feature_names(text); !names) return located("Invalid feature specification", names.error());
  request.ad.set(attr::kFeatures, text);
  return {};
}

Status read_deadline(JobRequest& request, const std::string& text) {
  const WallTime now = read_clocks().wall;
  ALLOT_ASSIGN(const WallTime time, parse_timestamp(text, now));
  if (time <= now) return fail("'{}' has passed", text);
  request.ad.set(attr::kDeadline, unix_seconds(time));
  return request.ad.set_text(
      attr::kPeriodicRemove,
      fmt::format("time() > {} - ifThenElse(JobStatus == 2 || isUndefined(TimeLimit), 0, TimeLimit)",
                  unix_seconds(time)));
}

Status read_excluded_nodes(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(const std::vector<std::string> names, parse_node_names(text));
  request.ad.set(attr::kExcludedNodes, join(names));
  return {};
}

Status read_exclusive(JobRequest& request, const std::string& text) {
  if (!text.empty() && text != "user" && text != "mcs" && text != "topo")
    return fail("'{}' is not user, mcs or topo", text);
  if (!text.empty())
    request.warnings.push_back(fmt::format("--exclusive={} takes whole machines, as a plain --exclusive does", text));
  request.ad.set(attr::kExclusive, true);
  return {};
}

Status read_immediate(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(const int64_t seconds, parse_count(text.empty() || text == "0" ? "1" : text));
  request.patience = Seconds{seconds};
  return {};
}

Status read_kill_command(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(request.kill_command, parse_signal(text.empty() ? "TERM" : text));
  return {};
}

Status read_kill_on_invalid(JobRequest& request, const std::string& text) {
  const std::optional<bool> kill = parse_boolean(text);
  if (!kill) return fail("'{}' is neither yes nor no", text);
  request.ad.set(attr::kKillOnInvalidDependency, *kill);
  return {};
}

// Allot only counts the space, so it has no use for the other words.
Status read_burst_buffer(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(const BurstBufferRequest asked, parse_burst_buffer(text));
  request.warnings.insert(request.warnings.end(), asked.warnings.begin(), asked.warnings.end());
  request.ad.set(attr::kBurstBufferSize, asked.mib);
  return {};
}

Status read_tres_per_task(JobRequest& request, const std::string& text) {
  std::vector<std::string> gpus;
  for (std::string item : split_list(to_lower(text), ",")) {
    std::replace(item.begin(), item.end(), '=', ':');
    if (item.starts_with("cpu:")) {
      ALLOT_ASSIGN(request.shape.cpus_per_task, parse_count(item.substr(4)));
      request.shape.cpus_per_gpu.reset();
    } else if (item.starts_with("gres/gpu:") || item.starts_with("gres:gpu:")) {
      gpus.push_back(item.substr(9));
    } else {
      return fail("'{}' is not cpu=N or gres/gpu[:TYPE]=N; ask for others with --gres or --licenses",
                  item.substr(0, item.find(':')));
    }
  }
  if (gpus.empty()) return {};
  ALLOT_ASSIGN(request.shape.gpus_per_task, parse_gpus(join(gpus)));
  return {};
}

Status read_priority(JobRequest& request, const std::string& text) {
  constexpr int64_t kTopPriority = 4'294'967'293;
  if (const auto number = iequals(text, "TOP") ? kTopPriority : parse_integer(text)) {
    if (*number < 0 || *number > kTopPriority) return fail("'{}' is not from 0 to {}", text, kTopPriority);
    if (*number == 0) request.ad.set(attr::kJobStatus, static_cast<int>(JobStatus::held));
    if (*number > 0) request.ad.set(attr::kFixedPriority, *number);
    return {};
  }
  ALLOT_ASSIGN(const int32_t level, config::parse_priority_level(text));
  request.ad.set(attr::kPriorityLevel, config::priority_level_name(level));
  return {};
}

Status read_licences(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(const std::string limits, parse_licences(text));
  request.ad.erase(attr::kConcurrencyLimits);
  if (!limits.empty()) request.ad.set(attr::kConcurrencyLimits, limits);
  return {};
}

// Several --mail-type options add up.
Status read_mail_type(JobRequest& request, const std::string& text) {
  const std::vector<std::string> sent = {"BEGIN", "END", "FAIL", "REQUEUE", "TIME_LIMIT", "ARRAY_TASKS"};
  const std::vector<std::string> unsent = {"TIME_LIMIT_50", "TIME_LIMIT_80", "TIME_LIMIT_90", "INVALID_DEPEND",
                                           "STAGE_OUT"};
  std::vector<std::string> events = split_list(request.ad.get_string(attr::kMailEvents).value_or(""));
  const std::vector<std::string> types = split_list(to_upper(text));
  const auto known = [&](const std::string& type) {
    return type == "ALL" || type == "NONE" || contains(sent, type) || contains(unsent, type);
  };
  if (std::none_of(types.begin(), types.end(), known))
    return fail("'{}' is not a type of mail: write ALL, NONE or any of {}", text, join(sent, ", "));
  for (const std::string& type : types) {
    if (type == "NONE") {
      events.clear();
    } else if (type != "ALL" && !contains(sent, type)) {
      request.warnings.push_back(fmt::format("--mail-type: no mail is sent for {}", type));
    }
    for (size_t i = 0; i < sent.size(); ++i) {
      if ((sent[i] == type || (type == "ALL" && i < 4)) && !contains(events, sent[i])) events.push_back(sent[i]);
    }
  }
  request.ad.set(attr::kMailEvents, join(events));
  return {};
}

Status read_nice(JobRequest& request, const std::string& text) {
  const auto nice = text.empty() ? 100 : parse_integer(text);
  if (!nice || *nice < -INT32_MAX || *nice > INT32_MAX) return fail("'{}' is not a whole number", text);
  request.ad.set(attr::kNice, *nice);
  return {};
}

Status read_node_count(JobRequest& request, const std::string& text) {
  const size_t dash = text.find('-');
  const Result<int64_t> least = parse_count(text.substr(0, dash));
  const Result<int64_t> most = dash == std::string::npos ? least : parse_count(text.substr(dash + 1));
  if (!least || !most || *most < *least) return fail("'{}' is not a number of nodes: write 2, or 2-4", text);
  request.shape.min_nodes = *least;
  request.shape.max_nodes = *most;
  return {};
}

Status read_open_mode(JobRequest& request, const std::string& text) {
  const bool append = istarts_with("append", text);
  if (append == istarts_with("truncate", text)) return fail("'{}' is neither append nor truncate", text);
  request.ad.set(attr::kAppendOutput, append);
  return {};
}

Status read_required_nodes(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(const std::vector<std::string> names, parse_node_names(text));
  request.ad.set(attr::kRequiredNodes, join(names));
  request.shape.named_nodes = static_cast<int64_t>(names.size());
  return {};
}

Status read_signal(JobRequest& request, const std::string& text) {
  const size_t colon = text.find(':');
  const std::string prefix = colon == std::string::npos ? "" : to_upper(text.substr(0, colon));
  const std::string rest = colon == std::string::npos ? text : text.substr(colon + 1);
  const size_t at = rest.find('@');
  const auto lead = at == std::string::npos ? 60 : parse_integer(rest.substr(at + 1));
  if (!lead || *lead < 0 || *lead > 65535 || prefix.find_first_not_of("BR") != std::string::npos)
    return fail("'{}' is not of the form [B:]SIGNAL[@SECONDS]", text);
  ALLOT_ASSIGN(const int number, parse_signal(rest.substr(0, at)));
  if (prefix.find('R') != std::string::npos) request.warnings.emplace_back("--signal: R: has no effect");
  request.ad.set(attr::kWarningSignal,
                 fmt::format("{}{}@{}", prefix.find('B') == std::string::npos ? "" : "B:", number, *lead));
  return {};
}

Status read_time_limit(JobRequest& request, const std::string& text) {
  const Result<std::optional<Seconds>> limit = parse_time_limit(text, BareTime::minutes);
  if (!limit) return fail("'{}' is not a time limit: write M, M:S, H:M:S, D-H, D-H:M or D-H:M:S", text);
  const int64_t seconds = limit->value_or(Seconds{0}).count();
  if (seconds > 0 && text.find_first_not_of("0123456789:-") != std::string::npos)
    return fail("'{}' has a unit, which a time limit does not take: write {}", text, format_duration(Seconds{seconds}));
  request.unlimited_time = seconds == 0;
  request.ad.erase(attr::kTimeLimit);
  if (seconds > 0) request.ad.set(attr::kTimeLimit, seconds);
  return {};
}

Status read_tmp(JobRequest& request, const std::string& text) {
  ALLOT_ASSIGN(const int64_t mib, parse_slurm_size(text));
  request.ad.set(attr::kRequestDisk, mib * 1024);
  return {};
}

}  // namespace allot::tools::slurm
