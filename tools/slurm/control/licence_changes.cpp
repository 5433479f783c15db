#include "tools/slurm/control/licence_changes.h"

#include "schema/jobs/job_id.h"
#include "schema/jobs/token_holders.h"
#include "schema/resources/limit_list.h"
#include "tools/cli/command.h"
#include "tools/client/job_tokens.h"

namespace allot::tools::slurm {
namespace {

Result<Tres> licences_in(const std::string& expression) {
  classad::Ad ad;
  ALLOT_TRY(ad.set_text(attr::kConcurrencyLimits, expression));
  const std::string list = ad.get_string(attr::kConcurrencyLimits).value_or("");
  if (list.find('|') != std::string::npos) return fail("a job that is running cannot be given alternatives");
  return parse_limit_list(list);
}

Status borrow_licences(Client& client, JobId job, uint64_t key, const std::string& expression) {
  TakeTokens request{.job = job, .key = key, .holder = loan_holder(key), .only_what_it_lacks = true};
  ALLOT_ASSIGN(request.tokens, licences_in(expression));
  ALLOT_ASSIGN(const Answer answer, client.exchange(make_call(request)));
  const Result<Done> taken = read_answer<Done>(answer);
  if (taken) return {};
  if (taken.error().cause != RefusalCause::old_submit_daemon) return taken.error();
  warn(fmt::format("the submit daemon is of release 0.1.0, so job {} keeps its licences until its next attempt",
                   to_string(job)));
  return {};
}

}  // namespace

Status edit_with_licences(Client& client, const std::vector<const JobRow*>& jobs, const AdText& edits,
                          const std::function<Status(ActOnJobs)>& send) {
  const auto licences = edits.find(attr::kConcurrencyLimits);
  if (licences == edits.end()) return send({.action = JobAction::edit, .edits = edits});
  const uint64_t key = fresh_token_key();
  std::vector<JobId> borrowers;
  Status done;
  for (const JobRow* job : jobs) {
    if (!done || !job->running()) continue;
    done = borrow_licences(client, borrowers.emplace_back(job->first_job()), key, licences->second);
    if (!done) done = located("Licenses of job " + job->id(), done.error());
  }
  if (done)
    done = send({.action = JobAction::edit, .edits = edits, .holder = loan_holder(key), .tokens_at_once = true});
  // This does nothing to a job that the edit reached.
  for (const JobId job : borrowers) (void)client.exchange(make_call(end_of_loan(job, key)));
  return done;
}

}  // namespace allot::tools::slurm
