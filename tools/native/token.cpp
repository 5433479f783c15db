// allot token acquire, release and run.
#include <cstdlib>

#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/jobs/job_id.h"
#include "schema/jobs/token_holders.h"
#include "schema/posix/process.h"
#include "schema/resources/limit_list.h"
#include "tools/client/job_listing.h"
#include "tools/client/job_tokens.h"
#include "tools/native/commands.h"
#include "tools/native/token_keeper.h"

namespace allot::tools::native {
namespace {

// The loans of the `allot token run` commands that a process is within.
constexpr const char* kLoansVariable = "ALLOT_TOKEN_LOANS";
constexpr size_t kMostEnclosingLoans = 32;
constexpr std::chrono::years kLongestTokenTimeout{100};

struct TokenCall {
  std::string id;
  JobId job;
  std::string list;
  std::string task;  // the holder that this process is, if it is a task of a step of the job
  std::vector<std::string> loans;
  std::optional<Seconds> timeout;
};

Result<TokenCall> read_token_call(const Arguments& arguments) {
  TokenCall call{.list = join({arguments.operands.begin() + 1, arguments.operands.end()})};
  const std::optional<std::string> own = posix::environment_value("ALLOT_JOB_ID");
  const std::optional<std::string> id = arguments.has("job") ? arguments.value("job") : own;
  if (!id) return fail("this is not inside a job; name one with --job ID");
  const std::optional<JobName> name = parse_job_name(*id);
  if (!name) return fail("'{}' is not a job's id, such as 12.3", printable(*id));
  call.id = *id;
  call.job = {name->cluster, name->proc.value_or(0)};
  if (const std::optional<std::string> timeout = arguments.value("timeout")) {
    const Result<std::optional<Seconds>> length = parse_time_limit(*timeout, BareTime::seconds);
    if (!length) return located("--timeout", length.error());
    if (*length && **length < kLongestTokenTimeout) call.timeout = *length;
  }
  // Only a job has reason to think that a daemon which it cannot reach will come back.
  if (id != own) {
    ALLOT_TRY(Client::connect());
    return call;
  }
  if (const auto step = posix::environment_value("SLURM_STEP_ID"))
    call.task = task_holder(*step, posix::environment_value("SLURM_PROCID").value_or("0"));
  call.loans = split_list(posix::environment_value(kLoansVariable).value_or(""), ",");
  if (call.loans.size() > kMostEnclosingLoans)
    call.loans.erase(call.loans.begin(), call.loans.end() - kMostEnclosingLoans);
  return call;
}

Result<TakeTokens> request_to_take(const TokenCall& call) {
  if (call.list.find('|') != std::string::npos)
    return fail("a running job asks for each token by its name; alternatives such as a|b are for a submission");
  TakeTokens request{.job = call.job, .key = fresh_token_key(), .holder = call.task, .within = call.loans};
  ALLOT_ASSIGN(request.tokens, parse_limit_list(call.list));
  if (request.tokens.empty()) return fail("name a limit, as in: allot token acquire matlab:2");
  if (!call.task.empty()) request.within.push_back(call.task);
  return request;
}

Status take_in_time(const TakeTokens& request, std::optional<Seconds> timeout) {
  Status taken = take_tokens(request, timeout);
  if (taken || !taken.error().retry_may_help) return taken;
  const Seconds waited = timeout.value_or(Seconds{});
  return located(fmt::format("did not get {} {}", format_limit_list(request.tokens),
                             waited == Seconds{} ? "at once" : "within " + format_brief_duration(waited)),
                 taken.error());
}

Result<int> acquire_tokens(const TokenCall& call) {
  ALLOT_ASSIGN(const TakeTokens request, request_to_take(call));
  ALLOT_TRY(take_in_time(request, call.timeout));
  return 0;
}

Result<int> release_named_tokens(const TokenCall& call, bool force) {
  ALLOT_ASSIGN(const Tres tokens, parse_limit_list(call.list));
  if (tokens.size() != 1) return fail("give back the tokens of one limit at a time");
  ActOnJobs request{.action = JobAction::release_token,
                    .token = to_lower(call.list),
                    .force = force,
                    .key = fresh_token_key(),
                    .holder = call.task};
  ALLOT_ASSIGN(request.filter, job_filter({call.id}));
  const Result<Acted> acted = give_tokens_back(request, call.timeout);
  // Release 0.1.0 gives no cause, and takes the amount for a part of the name.
  if (!acted && request.token.find(':') != std::string::npos &&
      acted.error().message.find("does not hold " + request.token) != std::string::npos)
    return fail("the job's submit daemon is of release 0.1.0, so all of a limit's tokens must go back at once");
  if (!acted) return acted.error();
  if (acted->changed > 0) return 0;
  if (acted->denied > 0) return fail("job {} is not yours to change", call.id);
  return acted->wrong_state > 0 ? fail("job {} is not running with a token of {}", call.id, request.token)
                                : fail("job {} is not in the queue", call.id);
}

Result<int> run_with_tokens(TokenCall call, const std::vector<std::string>& command) {
  ALLOT_ASSIGN(TakeTokens request, request_to_take(call));
  request.holder = call.loans.emplace_back(loan_holder(request.key));
  setenv(kLoansVariable, join(call.loans).c_str(), 1);
  const auto give_back = [&](int exit_code, std::optional<Seconds> patience) {
    const Result<Acted> acted = give_tokens_back(end_of_loan(call.job, request.key, exit_code), patience);
    if (!acted) warn(fmt::format("the job keeps {} until it ends: {}", call.list, acted.error().message));
  };
  return run_with_loan({[&] { return take_in_time(request, call.timeout); }, give_back}, command);
}

Result<int> token_main(const Arguments& arguments) {
  const std::vector<std::string> verbs{"acquire", "release", "run"};
  const std::string verb = arguments.operands.empty() ? "" : arguments.operands.front();
  if (!contains(verbs, verb)) return fail("say acquire, release or run{}", suggestion(verb, verbs));
  const bool runs = verb == "run";
  const bool has_command = arguments.after_dashes && !arguments.after_dashes->empty();
  if (arguments.operands.size() != 2 || has_command != runs)
    return fail("write: allot token {} NAME[:N]{}", verb, runs ? " -- COMMAND" : "");
  if (arguments.has("force") && verb != "release") return fail("--force is only for release");
  if (runs && (arguments.has("job") || !posix::environment_value("ALLOT_JOB_ID")))
    return fail(
        "run works only inside a job, since its command must end when the job does; outside, use `allot run --limit`");
  ALLOT_ASSIGN(TokenCall call, read_token_call(arguments));
  if (runs) return run_with_tokens(std::move(call), arguments.after_dashes.value_or(std::vector<std::string>{}));
  return verb == "acquire" ? acquire_tokens(call) : release_named_tokens(call, arguments.has("force"));
}

}  // namespace

Command token_command() {
  return {
      .name = "token",
      .summary = "Take or give back tokens while a job runs",
      .usage = "run [options] NAME[:N] -- COMMAND...\nacquire [options] NAME[:N]\nrelease [options] NAME[:N]",
      .options =
          {
              {"timeout", 't', Takes::value, "TIME", "give up, with exit code 75, after so long; 0 does not wait"},
              {"job", 0, Takes::value, "ID", "the job (the one that this command runs in)"},
              {"force", 0, Takes::nothing, "", "release even what is held for the command of a `run`"},
          },
      .notes =
          "`run` takes the tokens, runs the command, gives them back when that and all that it started are dead, and\n"
          "exits as the command did. `run` and `acquire` take a list, such as vcs:2,db, all or none. They go before "
          "jobs\n"
          "that have not started, and are refused if they can never be met or would close a circle of waiting jobs.\n"
          "`release` without :N gives back all of that limit.",
      .examples =
          "./compile && allot token run vcs -- ./simulate\nallot token acquire --timeout 10m matlab:2\n"
          "./licensed-phase && allot token release matlab && ./the-rest",
      .run = token_main,
  };
}

}  // namespace allot::tools::native
