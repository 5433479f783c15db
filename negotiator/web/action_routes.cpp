#include "negotiator/web/action_routes.h"

#include "config/accounts/tree.h"
#include "negotiator/web/job_requests.h"
#include "schema/base/host_list.h"
#include "schema/base/text.h"
#include "schema/jobs/job_summary.h"

namespace allot::web {
namespace {

void send_acted(const Exchange& exchange, JobAction action, const Acted& acted) {
  Json fields;
  fields["changed"] = acted.changed;
  fields["denied"] = acted.denied;
  fields["wrong_state"] = acted.wrong_state;
  fields["warnings"] = exchange.warnings;
  if (acted.changed > 0) return exchange.send(fields);
  const char* unsuited = action == JobAction::requeue
                             ? "only a running job, or a Slurm batch job that has ended, can be requeued"
                         : action == JobAction::release ? "only a held job can be released"
                                                        : "none of those jobs is in a state for that";
  fields["error"] = acted.denied > 0        ? "you may not do that to another user's job, or undo an admin's hold"
                    : acted.wrong_state > 0 ? unsuited
                                            : "no such job is in the queue";
  exchange.send(fields, acted.denied > 0 ? 403 : acted.wrong_state > 0 ? 409 : 404);
}

}  // namespace

Status submit_jobs(const ExchangePtr& exchange) {
  ALLOT_ASSIGN(ForSubmitter<Submit> submission, parse_submission(exchange->request.body, exchange->site->clock()));
  const std::optional<Credential>& credential = exchange->visitor.credential;
  // The user's files are likeliest to be where the credential was made.
  if (submission.submitter.empty() && credential) submission.submitter = credential->submitter;
  exchange->act<Submitted>(submission.submitter, submission.request, [exchange](const Submitted& submitted) {
    Json fields;
    fields["cluster"] = submitted.cluster;
    fields["ids"] = describe_jobs(submitted.cluster, {0, submitted.count, 1});
    fields["count"] = submitted.count;
    fields["submitter"] = submitted.submitter;
    fields["warnings"] = exchange->warnings;
    exchange->send(fields, 201);
  });
  return {};
}

Status act_on_jobs(const ExchangePtr& exchange, JobAction action) {
  ALLOT_ASSIGN(const ForSubmitter<ActOnJobs> parsed, parse_action(exchange->request.body, action));
  exchange->act<Acted>(
      parsed.submitter, parsed.request, [=](const Acted& acted) { send_acted(*exchange, action, acted); }, 409);
  return {};
}

Status act_on_machines(const ExchangePtr& exchange, MachineAction action) {
  ALLOT_ASSIGN(const Json body, parse_body(exchange->request.body, {"machines", "reason"}));
  ActOnMachines request{.action = action};
  ALLOT_ASSIGN(const std::vector<std::string> ranges, list_field(body, "machines"));
  ALLOT_ASSIGN(request.names, expand_host_list(join(ranges, ",")));
  ALLOT_ASSIGN(request.reason, text_field(body, "reason"));
  const bool is_plain_user =
      config::admin_level(exchange->site->pool.policy(), exchange->visitor.caller) == AdminLevel::none;
  exchange->ask<Done>(
      request,
      [=](const Done&) {
        exchange->send(Json::object({{"changed", request.names.size()}}));
      },
      is_plain_user ? 403 : 400);
  return {};
}

}  // namespace allot::web
