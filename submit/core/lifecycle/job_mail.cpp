#include "submit/core/lifecycle/job_mail.h"

#include "schema/base/units.h"
#include "submit/core/launch/job_environment.h"

namespace allot::submit {

void send_mail(Context& context, const Jobs& jobs, MailOccasion occasion) {
  const std::string& program = context.pool.settings().hooks.mail;
  if (program.empty()) return;
  const Ad& ad = jobs.ad;
  const Cluster& cluster = *jobs.cluster;
  const std::vector<std::string> events = split_list(to_upper(text_of(ad, attr::kMailEvents)));
  const bool is_array = given(ad, attr::kArrayTasks) != nullptr;
  const bool as_whole = is_array && !contains(events, "ARRAY_TASKS");

  std::string state;
  std::string type;
  std::string details;
  if (occasion == MailOccasion::began) {
    if (!contains(events, "BEGIN") || (as_whole && cluster.begun)) return;
    type = "Began";
    state = "RUNNING";
    const Seconds queued(number_of(ad, attr::kJobCurrentStartDate) - number_of(ad, attr::kQDate));
    details = "Queued time " + format_duration(std::max(queued, Seconds{}));
  } else {
    if (occasion == MailOccasion::requeued) {
      if (!contains(events, "REQUEUE")) return;
      type = "Requeued";
      state = "PENDING";
    } else {
      if (as_whole && cluster.queued > jobs.procs.count) return;
      EndState end = end_state_of(ad).value_or(EndState::failed);
      if (as_whole && end == EndState::completed && !cluster.failures.empty()) end = EndState::failed;
      state = end_state_name(end);
      const bool failed = end != EndState::completed && end != EndState::cancelled;
      const bool timed_out = end == EndState::timeout && contains(events, "TIME_LIMIT");
      if (!contains(events, "END") && !(failed && contains(events, "FAIL")) && !timed_out) return;
      type = failed ? "Failed" : "Ended";
    }
    const bool others_failed = as_whole && type == "Failed" && end_state_of(ad) == EndState::completed;
    details = fmt::format(
        "Run time {}, {}, {}", format_duration(Seconds(number_of(ad, attr::kRemoteWallClockTime))), state,
        others_failed ? "as some tasks did not succeed" : fmt::format("ExitCode {}", number_of(ad, attr::kExitCode)));
  }

  std::string id = std::to_string(cluster.number);
  if (is_array) id += as_whole ? "_*" : fmt::format("_{}", jobs.procs.first);
  if (dialect_of(ad) != JobDialect::slurm) id = to_string(jobs.first());
  const std::string name = printable(text_of(ad, attr::kJobBatchName));
  const std::string recipient = text_of(ad, attr::kMailUser);
  context.effects.mail.push_back(
      {*cluster.owner,
       program,
       recipient.empty() ? cluster.owner->user : recipient,
       fmt::format("Allot Job_id={} Name={} {}, {}", id, name, type, details),
       {"ALLOT_JOB_ID=" + to_string(jobs.first()), fmt::format("SLURM_JOB_ID={}", slurm_job_id(jobs)),
        "SLURM_JOB_NAME=" + name, "SLURM_JOB_USER=" + cluster.owner->user, "SLURM_JOB_MAIL_TYPE=" + type,
        "SLURM_JOB_STATE=" + state}});
}

}  // namespace allot::submit
