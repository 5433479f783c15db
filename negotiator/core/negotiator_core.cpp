#include "negotiator/core/negotiator_core.h"

#include "config/accounts/edit.h"
#include "negotiator/core/agent_sessions.h"
#include "negotiator/core/pool_calls.h"
#include "negotiator/core/submitter_sessions.h"

namespace allot::negotiator {
namespace {

// Usage, machine records and the past of limits wait this long for the disk, so that no job ever does.
constexpr Seconds kLazyWriteDelay{1};

Status restore_row(PoolState& pool, const StoredRow& row) {
  if (row.table == Table::machines) {
    ALLOT_ASSIGN(StoredMachine machine, read_row<StoredMachine>(row));
    pool.fleet.restore(row.key, std::move(machine));
  } else if (row.table == Table::submitters) {
    ALLOT_ASSIGN(const StoredSubmitter submitter, read_row<StoredSubmitter>(row));
    pool.submitters.restore(row.key, submitter);
  } else if (row.table == Table::queues) {
    ALLOT_ASSIGN(const QueueDirectory directory, read_row<QueueDirectory>(row));
    pool.directory.restore(directory);
  } else if (row.table == Table::usage) {
    ALLOT_ASSIGN(const UsageTotal total, read_row<UsageTotal>(row));
    pool.scheduler.restore_usage(total);
  }
  return {};
}

}  // namespace

struct NegotiatorCore::Parts {
  Parts(Policy policy, StoredAccounts stored, uint64_t incarnation, Now now)
      : pool(std::move(policy), incarnation, now), policy_changes(pool, stored) {}

  PoolState pool;
  PolicyChanges policy_changes;
  SubmitterSessions submitter_sessions{pool, policy_changes};
  AgentSessions agents{pool};
  std::optional<BootTime> lazy_write_at;
  bool unfinished = false;
};

Result<NegotiatorCore> NegotiatorCore::create(Startup startup, Now now) {
  Policy policy{static_cast<int64_t>(startup.incarnation << 32), std::move(startup.settings)};
  StoredAccounts stored_accounts;
  ALLOT_ASSIGN(policy.accounts, stored_accounts.load(startup.rows));
  ALLOT_ASSIGN(const std::vector<std::string> warnings, config::check_settings(policy.settings, policy.accounts));
  auto parts = std::make_unique<Parts>(std::move(policy), stored_accounts, startup.incarnation, now);
  for (const StoredRow& row : startup.rows) ALLOT_TRY(restore_row(parts->pool, row));
  parts->pool.put_in_force(parts->pool.rules);
  parts->pool.measure_policy();
  ALLOT_TRY(parts->pool.recorder.start(startup.rows, startup.limit_levels));
  for (const std::string& warning : warnings) parts->pool.outbox.log(warning);
  return NegotiatorCore(std::move(parts));
}

NegotiatorCore::NegotiatorCore(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
NegotiatorCore::NegotiatorCore(NegotiatorCore&&) noexcept = default;
NegotiatorCore::~NegotiatorCore() = default;

NegotiatorCore::Parts& NegotiatorCore::at(Now now) {
  parts_->pool.now = now;
  parts_->pool.scheduler.follow_clock(now);
  parts_->pool.recorder.follow_clock();
  return *parts_;
}

void NegotiatorCore::on_submitter_opened(const std::string& name, Now now) {
  at(now).submitter_sessions.on_opened(name);
}

void NegotiatorCore::on_submitter_message(const std::string& name, FromSubmitter message, Now now) {
  at(now).submitter_sessions.on_message(name, std::move(message));
}

void NegotiatorCore::on_submitter_closed(const std::string& name, Now now) {
  at(now).submitter_sessions.on_closed(name);
}

void NegotiatorCore::on_agent_opened(const std::string& name, Now now) {
  at(now).agents.on_opened(name);
}

void NegotiatorCore::on_agent_message(const std::string& name, FromAgent message, Now now) {
  at(now).agents.on_message(name, std::move(message));
}

void NegotiatorCore::on_agent_closed(const std::string& name, Now now) {
  at(now).agents.on_closed(name);
}

void NegotiatorCore::on_stored(uint64_t serial, const Status& status, Now now) {
  PoolState& pool = at(now).pool;
  const std::string problem = status ? "" : "the negotiator cannot write its database: " + status.error().message;
  if (std::exchange(pool.disk_problem, problem) != problem) {
    pool.outbox.log(status ? "the negotiator can write its database again" : problem);
  }
  pool.outbox.on_stored(serial, status);
}

void NegotiatorCore::on_probe(const RunProbe& run, const ProbeAnswers& answers, Now now) {
  PoolState& pool = at(now).pool;
  pool.probes.on_finished(run.serial, answers, pool.policy().settings);
  pool.recorder.review_tokens();
}

void NegotiatorCore::on_forecast_done(Now now) {
  at(now).pool.forecaster.on_work_done();
}

void NegotiatorCore::on_power_off(const std::string& machine, const Status& outcome, Now now) {
  at(now).pool.power_offs.on_finished(machine, outcome);
}

void NegotiatorCore::on_local_call(CallId id, const std::string& submitter, const Caller& caller, const Call& call,
                                   Now now) {
  Parts& parts = at(now);
  if (submitter.empty()) return answer_call(parts.pool, parts.policy_changes, {.id = id}, caller, call);
  parts.submitter_sessions.ask(submitter, {.id = id}, caller, call);
}

void NegotiatorCore::on_service_answer(const ReplyTo& reply_to, Answer answer, Now now) {
  at(now).pool.reply(reply_to, std::move(answer));
}

void NegotiatorCore::on_settings(const ReplyTo& reply_to, config::LoadedSettings loaded, bool dry_run, Now now) {
  at(now).policy_changes.reload(reply_to, std::move(loaded), dry_run);
}

void NegotiatorCore::set_web_address(std::string address, std::string token) {
  parts_->pool.web_address = std::move(address);
  parts_->pool.web_token = std::move(token);
}

void NegotiatorCore::set_head_problems(std::vector<std::string> problems) {
  parts_->pool.head_problems = std::move(problems);
}

void NegotiatorCore::on_shutdown(Now now) {
  PoolState& pool = at(now).pool;
  if (std::exchange(pool.stopping, true)) return;
  pool.fleet.extend_leases();
  pool.recorder.catch_up();
  pool.submitters.flush();
}

bool NegotiatorCore::has_shut_down() const {
  return parts_->pool.stopping && !parts_->pool.outbox.writing();
}

Effects NegotiatorCore::turn(Now now) {
  Parts& parts = at(now);
  PoolState& pool = parts.pool;
  parts.agents.on_timer();
  pool.power_offs.take_turn(pool.policy().settings.power_off);
  parts.submitter_sessions.on_timer();
  parts.unfinished = pool.decide();
  // Until then the pool's own checkouts could not be told from the others.
  if (pool.resynchronised) pool.probes.start_due();
  pool.submitters.store_resets();
  parts.policy_changes.take_turn();
  pool.recorder.take_turn();
  pool.forecaster.take_turn([&](const std::string& submitter, CallId id, Call call) {
    parts.submitter_sessions.ask(submitter, {.id = id}, {.uid = UINT32_MAX, .gid = UINT32_MAX, .relayed = true},
                                 std::move(call));
  });
  if (parts.lazy_write_at && *parts.lazy_write_at <= now.boot) {
    parts.lazy_write_at.reset();
    pool.fleet.flush();
    pool.directory.flush();
    pool.submitters.flush();
  }
  if (!parts.lazy_write_at && (pool.fleet.dirty() || pool.submitters.dirty() || pool.directory.dirty()))
    parts.lazy_write_at = now.boot + kLazyWriteDelay;
  if (pool.directory.publish()) pool.tell_addresses();
  parts.submitter_sessions.pace_offers();
  return std::exchange(pool.outbox.effects(), {});
}

std::optional<BootTime> NegotiatorCore::next_deadline() const {
  const PoolState& pool = parts_->pool;
  if (parts_->unfinished) return pool.now.boot;
  std::optional<BootTime> next = parts_->lazy_write_at;
  const auto consider = [&](std::optional<BootTime> time) {
    if (time) next = std::min(next.value_or(*time), *time);
  };
  consider(pool.fleet.next_deadline());
  consider(pool.power_offs.next_deadline());
  consider(pool.roll_call.next_deadline());
  consider(pool.recorder.next_deadline());
  consider(pool.forecaster.next_deadline());
  consider(parts_->submitter_sessions.next_deadline());
  consider(parts_->policy_changes.next_deadline());
  if (pool.kinds_untold) consider(pool.kinds_due);
  if (pool.resynchronised) consider(pool.probes.next_deadline());
  if (const auto due = pool.scheduler.next_deadline(); due && !pool.why_not_granting()) {
    consider(pool.now.boot + (*due - pool.now.wall));
  }
  return next;
}

const Policy& NegotiatorCore::policy() const {
  return parts_->pool.policy();
}

void NegotiatorCore::check_invariants() const {
  parts_->pool.scheduler.check_invariants();
}

}  // namespace allot::negotiator
