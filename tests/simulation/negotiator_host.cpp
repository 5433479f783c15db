#include "tests/simulation/negotiator_host.h"

#include "negotiator/store/limit_reports.h"
#include "negotiator/store/limit_tables.h"
#include "negotiator/store/negotiator_store.h"
#include "schema/proto/pool_calls.h"
#include "schema/wire/answer.h"

namespace allot::faults {

using negotiator::Table;

// So that even a short run has changes that are summed, and some that come too late for that.
constexpr int64_t kFewBytesOfChanges = 300;

NegotiatorHost::NegotiatorHost(Timeline& timeline, Checker& checker, Settings settings, const Accounts& accounts)
    : Host(timeline, "negotiator"),
      checker_(checker),
      settings_(std::move(settings)),
      disk_(negotiator::open_store(":memory:", {}, log_.for_new_copy()).value()) {
  negotiator::write_rows(disk_, {{Table::accounts, "", wire::encode(accounts)}}).value();
  checker_.seat_time.clock = [this] { return clock(); };
}

void NegotiatorHost::on_start() {
  negotiator::Startup startup{settings_, ++incarnation_, negotiator::load_rows(disk_).value(),
                              negotiator::load_limit_levels(disk_).value()};
  checker_.seat_time.watch_clock();
  core_.emplace(negotiator::NegotiatorCore::create(std::move(startup), clock()).value());
}

void NegotiatorHost::on_crash() {
  core_.reset();
  checker_.seat_time.watch_clock();
  checker_.seat_time.on_crash();
  submitters_.clear();
  agents_.clear();
  writes_.clear();
  committing_ = false;
}

void NegotiatorHost::accept(Role role, const std::string& peer, Socket* socket) {
  const bool is_agent = role == Role::agent;
  if (Socket* earlier = std::exchange((is_agent ? agents_ : submitters_)[peer], socket)) earlier->close();
  socket->on_frame = [this, is_agent, peer](const std::string& frame) {
    if (is_agent) {
      core_->on_agent_message(peer, wire::decode<FromAgent>(frame).value(), clock());
    } else {
      timeline_.count_happening();
      FromSubmitter message = wire::decode<FromSubmitter>(frame).value();
      checker_.seat_time.on_heard(message);
      core_->on_submitter_message(peer, std::move(message), clock());
    }
    wake();
  };
  socket->on_closed = [this, is_agent, peer] {
    is_agent ? core_->on_agent_closed(peer, clock()) : core_->on_submitter_closed(peer, clock());
    wake();
  };
  is_agent ? core_->on_agent_opened(peer, clock()) : core_->on_submitter_opened(peer, clock());
  wake();
}

void NegotiatorHost::stop_cleanly() {
  if (!is_up() || is_frozen()) return;
  timeline_.note("the negotiator is asked to stop");
  core_->on_shutdown(clock());
  wake();
}

void NegotiatorHost::move_to_standby() {
  disk_ = negotiator::open_store(":memory:", {}, log_.for_new_copy()).value();
  disk_full = false;
}

void NegotiatorHost::run_power_off(const std::string& machine) {
  later(timeline_.millis(1, 3000), [this, machine] {
    const Status outcome = power_off(machine) ? Status() : fail("exited with 1");
    later(timeline_.millis(1, 3000), [this, machine, outcome] {
      core_->on_power_off(machine, outcome, clock());
      wake();
    });
  });
}

void NegotiatorHost::reconfigure(Settings settings) {
  settings_ = std::move(settings);
  if (!is_up() || is_frozen()) return;
  // First, so that every offer is checked against the policy that it was made under.
  take_turn();
  core_->on_settings({}, {settings_}, false, clock());
  wake();
}

void NegotiatorHost::call(const Call& call) {
  if (!is_up() || is_frozen()) return;
  core_->on_local_call(CallId{1}, "", {.user = "root", .owner = true}, call, clock());
  wake();
}

std::set<std::string> NegotiatorHost::drained_machines() {
  take_turn();
  call(make_call(ListMachines{}));
  take_turn();
  const MachineList list = read_answer<MachineList>(last_answer_).value();
  std::set<std::string> names;
  for (const MachineStatus& status : list.machines) {
    if (status.record.drain_reason) names.insert(status.record.machine.name);
  }
  return names;
}

LimitHistory NegotiatorHost::limit_history() {
  take_turn();
  call(make_call(GetLimitHistory{.with_parties = true}));
  take_turn();
  return read_answer<LimitHistory>(last_answer_).value();
}

void NegotiatorHost::take_turn() {
  checker_.seat_time.watch_clock();
  negotiator::Effects effects = core_->turn(clock());
  for (const std::string& line : effects.log) timeline_.note("negotiator: {}", line);
  for (const auto& [peer, message] : effects.to_submitters) {
    if (const auto* offer = std::get_if<Offer>(&message.body)) {
      timeline_.note("{} is offered claim {:x}", peer, static_cast<uint64_t>(offer->claim.id));
      checker_.on_offer(offer->claim, core_->policy(), clock().wall);
    } else if (const auto* ended = std::get_if<ClaimEnded>(&message.body)) {
      timeline_.note("{} is told that claim {:x} is over: cause {}", peer, static_cast<uint64_t>(ended->claim),
                     static_cast<int>(ended->outcome.cause));
      checker_.on_end_reported(ended->claim, ended->outcome);
    } else if (const auto* want = std::get_if<WantAnswered>(&message.body); want && !want->refusal && !want->recorded) {
      timeline_.note("claim {:x} is granted more tokens", static_cast<uint64_t>(want->claim));
      checker_.on_grant(core_->policy());
    }
    timeline_.count_happening();
    submitters_.at(peer)->send(message);
  }
  for (const auto& [peer, message] : effects.to_agents) agents_.at(peer)->send(message);
  for (const std::string& peer : effects.close_submitters) submitters_.at(peer)->close();
  for (const std::string& peer : effects.close_agents) agents_.at(peer)->close();
  for (const ForwardedAnswer& local : effects.local_answers) {
    if (local.answer.refusal) timeline_.note("the admin is refused: {}", local.answer.refusal->message);
    last_answer_ = local.answer;
  }
  for (const negotiator::ServiceCall& asked : effects.service_calls) {
    const auto query = wire::decode<GetLimitHistory>(asked.call.body);
    last_answer_ = make_answer(negotiator::read_limit_history(disk_, query.value(), asked.unwritten.value()).value());
  }
  for (const std::string& machine : effects.power_offs) run_power_off(machine);
  for (negotiator::Write& write : effects.writes) writes_.emplace_back(std::move(write), clock().boot);
  commit_next();
  if (core_->has_shut_down()) later(Millis{100}, [this] { crash(); });
  if (const auto due = core_->next_deadline()) wake(until(*due));
}

void NegotiatorHost::commit_next() {
  if (writes_.empty() || std::exchange(committing_, true)) return;
  later(timeline_.millis(1, slowest_commit.count()), [this] {
    const bool stored = !disk_full;
    if (stored) {
      const auto& [write, made] = writes_.front();
      negotiator::write_rows(disk_, write.rows).value();
      negotiator::sum_limit_changes(disk_, kFewBytesOfChanges).value();
      if (std::ranges::count(write.rows, Table::record_mark, &negotiator::StoredRow::table) > 0)
        checker_.seat_time.on_stored(made);
    }
    // It may die between the commit and hearing of it.
    later(timeline_.millis(0, 2), [this, stored] {
      take_turn();
      // A failure takes with it every write that was queued before the core heard.
      for (size_t count = stored ? 1 : writes_.size(); count > 0; --count) {
        const uint64_t serial = writes_.front().first.serial;
        writes_.pop_front();
        core_->on_stored(serial, stored ? Status{} : Error{"the disk is full", true}, clock());
      }
      committing_ = false;
      wake();
    });
  });
}

double NegotiatorHost::stored_usage_seconds() {
  double total = 0;
  const std::vector<negotiator::StoredRow> rows = negotiator::load_rows(disk_).value();
  for (const negotiator::StoredRow& row : rows) {
    if (row.table == Table::usage)
      total += wire::decode<UsageTotal>(row.value.value()).value().spending[""].tres_seconds["wall"];
  }
  return total;
}

void DiallingHost::dial() {
  session_ = nullptr;
  later(timeline_.millis(10, 400), [this] {
    if (is_cut_off() || !negotiator_.is_healthy()) return dial();
    const auto [near, far] = link_to(negotiator_);
    timeline_.note("{} connects", name());
    session_ = near;
    near->on_frame = [this](const std::string& frame) { on_frame(frame); };
    near->on_closed = [this] {
      dial();
      on_disconnected();
    };
    negotiator_.accept(role_, name(), far);
    on_connected();
  });
}

void DiallingHost::hang_up() {
  if (session_ == nullptr) return;
  session_->close();
  dial();
}

}  // namespace allot::faults
