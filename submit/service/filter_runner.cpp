#include "submit/service/filter_runner.h"

#include <memory>

#include "schema/base/text.h"
#include "schema/daemon/log.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "schema/wire/fields.h"

namespace allot::submit {
namespace {

constexpr size_t kFilterRunsOfOneUser = 2;
constexpr Millis kFilterTimeForABlock{1};

Result<FilterVerdict> verdict_on(const FilterCall& call) {
  posix::Program program{{posix::program_folder() + "/allot-job-submit"}, {}, "/"};
  if (!posix::exists(program.words[0])) return fail("this build of Allot has no Lua");
  if (!call.policy.lua_user.empty() && posix::current_user().uid == 0) {
    const Result<posix::User> user = posix::find_user(call.policy.lua_user);
    if (!user) return located("SlurmUser", user.error());
    program.user = *user;
  }
  Millis timeout = call.policy.lua_timeout;
  for (const ClusterJobs& jobs : call.jobs) timeout += kFilterTimeForABlock * std::ssize(jobs.blocks);
  ALLOT_ASSIGN(const posix::Finished finished, posix::run_program(program, timeout, wire::encode(call)));
  if (finished.timed_out) return fail("it took more than {} s (JOB_SUBMIT_TIMEOUT)", call.policy.lua_timeout.count());
  if (!finished.succeeded()) return Error{"it " + printable(finished.failure())};
  auto verdict = wire::decode<FilterVerdict>(finished.output);
  if (!verdict || !verdict->finished) return fail("it ended without an answer");
  return *std::move(verdict);
}

FilterVerdict run_filter(const FilterCall& call) {
  Result<FilterVerdict> verdict = verdict_on(call);
  if (!verdict) {
    log::error("{}, for {}: {}", call.policy.lua_script, call.caller.user, verdict.error().message);
    return {Refusal{fmt::format("the site's filter {} failed, so tell an admin: {}", call.policy.lua_script,
                                verdict.error().message)}};
  }
  for (const std::string& line : verdict->log) log::info("job_submit.lua: {}", printable(line));
  return *std::move(verdict);
}

}  // namespace

FilterRunner::FilterRunner(net::EventLoop& loop) : runs_(loop, kFilterRunsOfOneUser) {}

void FilterRunner::run(FilterCall call, std::function<void(const FilterVerdict&)> done) {
  const auto verdict = std::make_shared<FilterVerdict>();
  const uint32_t uid = call.caller.uid;
  runs_.add(
      uid, [call = std::move(call), verdict] { *verdict = run_filter(call); },
      [done = std::move(done), verdict] { done(*verdict); });
}

}  // namespace allot::submit
