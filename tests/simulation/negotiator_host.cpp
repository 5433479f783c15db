#include "tests/simulation/negotiator_host.h"

#include "schema/proto/pool_calls.h"
#include "schema/wire/answer.h"

namespace allot::faults {

using negotiator::Table;

NegotiatorHost::NegotiatorHost(Timeline& timeline, Checker& checker, Settings settings, const Accounts& accounts)
    : Host(timeline, "negotiator"), checker_(checker), settings_(std::move(settings)) {
  disk_[{Table::accounts, ""}] = wire::encode(accounts);
}

void NegotiatorHost::on_start() {
  negotiator::Startup startup{settings_, ++incarnation_};
  for (const auto& [key, value] : disk_) startup.rows.push_back({key.first, key.second, value});
  core_.emplace(negotiator::NegotiatorCore::create(std::move(startup), clock()).value());
}

void NegotiatorHost::on_crash() {
  core_.reset();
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
      core_->on_submitter_message(peer, wire::decode<FromSubmitter>(frame).value(), clock());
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

void NegotiatorHost::take_turn() {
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
  writes_.insert(writes_.end(), effects.writes.begin(), effects.writes.end());
  commit_next();
  if (core_->has_shut_down()) later(Millis{100}, [this] { crash(); });
  if (const auto due = core_->next_deadline()) wake(until(*due));
}

void NegotiatorHost::commit_next() {
  if (writes_.empty() || std::exchange(committing_, true)) return;
  later(timeline_.millis(1, slowest_commit.count()), [this] {
    const bool stored = !disk_full;
    for (const negotiator::StoredRow& row : writes_.front().rows) {
      if (stored && row.value) disk_[{row.table, row.key}] = *row.value;
      if (stored && !row.value) disk_.erase({row.table, row.key});
    }
    // It may die between the commit and hearing of it.
    later(timeline_.millis(0, 2), [this, stored] {
      take_turn();
      // A failure takes with it every write that was queued before the core heard.
      for (size_t count = stored ? 1 : writes_.size(); count > 0; --count) {
        const uint64_t serial = writes_.front().serial;
        writes_.pop_front();
        core_->on_stored(serial, stored ? Status{} : Error{"the disk is full", true}, clock());
      }
      committing_ = false;
      wake();
    });
  });
}

double NegotiatorHost::stored_usage_seconds() const {
  double total = 0;
  for (const auto& [key, value] : disk_) {
    if (key.first == Table::usage) total += wire::decode<UsageTotal>(value).value().spending[""].tres_seconds["wall"];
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
