#include "negotiator/core/machine_actions.h"

#include "schema/base/text.h"
#include "schema/base/units.h"
#include "schema/wire/answer.h"

namespace allot::negotiator {
namespace {

constexpr Seconds kRollCallWait{2};

Status check_names(const PoolState& pool, const ActOnMachines& request) {
  if (request.names.empty()) return fail("name at least one machine");
  for (const std::string& name : request.names) {
    if (pool.fleet.is_listed(name)) continue;
    if (request.action != MachineAction::forget || !pool.submitters.is_listed(name)) {
      return fail("the pool has no machine named {}{}", name, suggestion(name, pool.fleet.kinds().names));
    }
    if (pool.submitters.session(name))
      return fail("submit daemon {} is connected; stop it before it is forgotten", name);
  }
  return {};
}

void forget_now(PoolState& pool, const std::vector<std::string>& names, const std::string& user,
                const Outbox::AfterWrite& finish) {
  for (const std::string& name : names) {
    const std::string why = fmt::format("{} had the pool forget {}", user, name);
    pool.outbox.log(why);
    if (pool.fleet.is_listed(name)) {
      pool.fleet.write_off(name, true);
      pool.claims.on_machine_lost(name, why);
    }
    if (pool.submitters.is_listed(name) && !pool.submitters.session(name)) {
      pool.submitters.forget(name, [](const Status&) {});
      pool.directory.forget(name);
      pool.counts.reset(name, {}, pool.now.wall);
    }
  }
  pool.fleet.flush(finish);
}

// To forget is to say that nothing runs there, which an agent that still answers for its jobs shows to be false.
void forget(PoolState& pool, const std::vector<std::string>& names, const std::string& user,
            const Outbox::AfterWrite& finish) {
  std::vector<std::string> busy;
  for (const std::string& name : names) {
    if (!pool.fleet.is_synced(name) || pool.claims.alive_on(name).empty()) continue;
    busy.push_back(name);
    pool.send_settings(name);
  }
  pool.roll_call.start(
      busy, pool.now.boot + kRollCallWait, [&pool, names, user, finish](const std::optional<std::string>& alive) {
        if (!alive) return forget_now(pool, names, user, finish);
        finish(fail("{0} still answers and runs jobs; `allot drain {0}`, and forget it once they have ended", *alive));
      });
}

// Setting a machine down cannot stop jobs that it does not hear of.
std::vector<std::string> silent_machine_warnings(const PoolState& pool, const std::vector<std::string>& names) {
  std::vector<std::string> warnings;
  for (const std::string& name : names) {
    const size_t jobs = pool.claims.alive_on(name).size();
    if (jobs == 0 || !pool.fleet.silent().contains(name)) continue;
    const std::optional<BootTime> end = pool.fleet.lease_end(name);
    const std::string or_else =
        end ? ", or its lease runs out in " + format_brief_duration(std::chrono::ceil<Seconds>(*end - pool.now.boot))
            : "";
    warnings.push_back(fmt::format(
        "{0} is silent, so its {1} as running until it answers{2}. If you know that it is off, `allot forget {0}` "
        "requeues {3} and frees {4} tokens at once; if it is not, a job may then run twice",
        name, jobs == 1 ? "1 job counts" : fmt::format("{} jobs count", jobs), or_else, jobs == 1 ? "it" : "them",
        jobs == 1 ? "its" : "their"));
  }
  return warnings;
}

// Whom the change is recorded for.
Result<std::string> changing_user(const PoolState& pool, const Caller& caller, const ActOnMachines& request) {
  if (pool.rules->is_operator(caller)) return caller.user;
  if (caller.root_of.empty()) return fail("{} may not change machines: only an admin or operator may", caller.user);
  const bool drains_or_resumes = request.action == MachineAction::drain || request.action == MachineAction::resume;
  if (drains_or_resumes && request.names == std::vector{caller.root_of}) return "root@" + caller.root_of;
  return fail("root on {0} may only drain and resume {0}; do this on a login node or the head", caller.root_of);
}

}  // namespace

void act_on_machines(PoolState& pool, const ReplyTo& reply_to, const Caller& caller, const ActOnMachines& request) {
  const auto finish = [&pool, reply_to, request](const Status& status) {
    Answer answer = status ? make_answer(Done{}) : refuse(status.error());
    if (status && request.action == MachineAction::down) answer.warnings = silent_machine_warnings(pool, request.names);
    pool.reply(reply_to, std::move(answer));
  };
  const Result<std::string> user = changing_user(pool, caller, request);
  if (!user) return finish(user.error());
  if (const Status known = check_names(pool, request); !known) return finish(known);
  if (request.action == MachineAction::forget) return forget(pool, request.names, *user, finish);
  if (request.action == MachineAction::cancel_reboot) return pool.fleet.cancel_reboot(request.names, finish);
  if (request.action == MachineAction::reboot) {
    if (pool.policy().settings.hooks.reboot.empty()) return finish(fail("the configuration has no RebootProgram"));
    pool.outbox.log(fmt::format("{} asked to reboot {}", *user, join(request.names)));
    return pool.fleet.request_reboot(request.names, request.reason.empty() ? "Reboot ASAP" : request.reason, *user,
                                     request.drained_after_reboot, finish);
  }

  const bool resumes = request.action == MachineAction::resume;
  pool.outbox.log(fmt::format("{} {} {}", *user, resumes ? "resumed" : "drained", join(request.names)));
  const std::string reason = request.reason.empty() ? "drained by " + *user : request.reason;
  const auto after = [&pool, request, reason, finish](const Status& status) {
    for (const std::string& name : request.names) {
      if (!status || request.action != MachineAction::down) break;
      pool.claims.stop_all_on(name, EndCause::evicted, fmt::format("{} was set down: {}", name, reason));
    }
    finish(status);
  };
  pool.fleet.set_drain(request.names, resumes ? std::nullopt : std::optional(reason), *user, after);
}

}  // namespace allot::negotiator
