// The conversions that say when a job runs, and as whom.
#include <map>

#include "schema/jobs/job_attributes.h"
#include "schema/jobs/job_state.h"
#include "schema/posix/users.h"
#include "schema/resources/limit_list.h"
#include "tools/submit_file/conversions.h"

namespace allot::tools::convert {

Status universe(const Keyword& keyword, const std::string& value, JobDraft& job) {
  const std::string name = to_lower(value);
  if (name == "vanilla" || name == "5") return {};
  if (name == "local" || name == "scheduler") {
    job.ad.set(keyword.attribute, name == "local" ? 12 : 7);
    job.warn(fmt::format("{} has no effect: the job waits for a slot on any machine, as others do", name));
    return {};
  }
  if (name == "docker" || name == "container") {
    ALLOT_ASSIGN(const std::string docker, job.value_of("docker_image"));
    ALLOT_ASSIGN(const std::string other, job.value_of("container_image"));
    if (docker.empty() && other.empty()) return fail("the {0} universe needs {0}_image", name);
    return {};
  }
  if (contains({"parallel", "mpi", "grid", "java", "vm", "standard"}, name)) {
    return fail("the {} universe is not offered; use vanilla", name);
  }
  return fail("there is no universe '{}'{}", printable(value), suggestion(name, {"vanilla", "local", "scheduler"}));
}

Status machine_count(const Keyword& /*keyword*/, const std::string& value, JobDraft& job) {
  if (value != "1") job.warn("has no effect: a vanilla job runs on one machine; for several, use sbatch --nodes");
  return {};
}

Status limits(const Keyword& keyword, const std::string& value, JobDraft& job) {
  ALLOT_ASSIGN(const std::string computed, job.value_of("concurrency_limits_expr"));
  if (!computed.empty()) return fail("cannot be given with concurrency_limits_expr");
  ALLOT_ASSIGN(const std::string list, normalise_limit_list(value));
  for (const std::string& item : split_list(list, ",")) {
    const std::string name = item.substr(0, item.find(':'));
    if (name.find_first_of("-+@") != std::string::npos || (name[0] >= '0' && name[0] <= '9')) {
      return fail("'{}' is not a limit's name: it starts with a letter, and has only letters, digits, _ and .", name);
    }
  }
  if (!list.empty()) job.ad.set(keyword.attribute, list);
  return {};
}

Status accounting(const Keyword& /*keyword*/, const std::string& value, JobDraft& job) {
  if (value.find_first_of(" \t") != std::string::npos) return fail("'{}' must be one word", printable(value));
  ALLOT_ASSIGN(const std::string given_group, job.value_of("accounting_group"));
  ALLOT_ASSIGN(const std::string given_user, job.value_of("accounting_group_user"));
  const std::string group(unquoted(given_group));
  const std::string user = given_user.empty() ? posix::current_user().name : std::string(unquoted(given_user));
  if (!group.empty()) job.ad.set(attr::kAcctGroup, group);
  job.ad.set(attr::kAcctGroupUser, user);
  job.ad.set(attr::kAccountingGroup, group.empty() ? user : group + "." + user);
  return {};
}

Status hold(const Keyword& /*keyword*/, const std::string& value, JobDraft& job) {
  ALLOT_ASSIGN(const bool held, read_boolean(value));
  if (!held) return {};
  job.ad.set(attr::kJobStatus, static_cast<int>(JobStatus::held));
  job.ad.set(attr::kHoldReason, "submitted on hold at user's request");
  job.ad.set(attr::kHoldReasonCode, static_cast<int>(kHeldAtSubmission));
  return {};
}

Status retry_rule(const Keyword& keyword, const std::string& value, JobDraft& job) {
  constexpr int kDefaultRetries = 2;
  ALLOT_ASSIGN(const std::string retries, job.value_of("max_retries"));
  if (retries.empty()) job.ad.set(attr::kJobMaxRetries, kDefaultRetries);
  if (keyword.attribute == attr::kJobSuccessExitCode) return integer(keyword, value, job);
  return expression(keyword, parse_integer(value) ? "ExitCode =?= " + value : value, job);
}

Status notification(const Keyword& keyword, const std::string& value, JobDraft& job) {
  struct Level {
    std::string_view name;
    int number;
    std::string_view events;
  };
  static constexpr Level kLevels[] = {{"Never", 0, ""},
                                      {"Always", 1, "END,FAIL,REQUEUE"},
                                      {"Complete", 2, "END,FAIL"},
                                      {"Error", 3, "FAIL"},
                                      {"Start", 4, "BEGIN"}};
  for (const Level& level : kLevels) {
    if (!iequals(level.name, value)) continue;
    job.ad.set(keyword.attribute, level.number);
    if (!level.events.empty()) job.ad.set(attr::kMailEvents, level.events);
    return {};
  }
  return fail("'{}' is not one of Never, Always, Complete, Error, Start", printable(value));
}

}  // namespace allot::tools::convert
