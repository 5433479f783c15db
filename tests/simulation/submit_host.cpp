#include "tests/simulation/submit_host.h"

namespace allot::faults {

SubmitHost::SubmitHost(Timeline& timeline, std::string name, NegotiatorHost& negotiator, Checker& checker)
    : DiallingHost(timeline, std::move(name), Role::submit, negotiator),
      checker_(checker),
      store_(submit::QueueStore::open(":memory:", {}, log_.for_new_copy()).value()) {}

void SubmitHost::build_core() {
  ++cores_built_;
  core_.emplace(submit::Identity{name(), fmt::format("{}:{}", name(), port_)}, store_.load().value(), clock());
  wake();
}

void SubmitHost::move_to_standby() {
  store_ = submit::QueueStore::open(":memory:", {}, log_.for_new_copy()).value();
  disk_full_ = false;
  ++port_;
}

void SubmitHost::drop_core() {
  core_.reset();
  committing_ = false;
  for (auto& [id, asked] : std::exchange(asked_, {})) timeline_.after({}, [done = std::move(asked.done)] { done({}); });
}

void SubmitHost::on_start() {
  build_core();
  dial();
}

void SubmitHost::on_crash() {
  drop_core();
}

void SubmitHost::on_connected() {
  core_->on_connected(clock());
  wake();
}

void SubmitHost::on_frame(const std::string& frame) {
  core_->on_message(wire::decode<ToSubmitter>(frame).value(), clock());
  wake();
}

void SubmitHost::on_disconnected() {
  core_->on_disconnected(clock());
  wake();
}

void SubmitHost::abandon(CallId id) {
  if (!asked_.contains(id)) return;
  asked_.at(id).done = [](const std::vector<Answer>&) {};
  later(timeline_.millis(0, slowest_link.count()), [this, id] {
    if (!asked_.contains(id)) return;
    core_->on_caller_gone(id);
    wake();
  });
}

CallId SubmitHost::call(const std::string& user, const Call& call, OnAnswers done) {
  const CallId id{++last_call_};
  if (!is_up() || is_frozen()) {
    timeline_.after({}, [unheard = std::move(done)] { unheard({}); });
    return id;
  }
  asked_[id] = {std::move(done)};
  const auto uid = user == "root" ? 0 : 1000 + static_cast<uint32_t>(user.front());
  core_->on_call(id, {user, uid, uid, {}, uid == 0}, call, clock());
  wake();
  return id;
}

void SubmitHost::take_turn() {
  if (committing_) return;
  if (const auto due = core_->next_deadline(); due && *due <= clock().wall) core_->on_time(clock());
  auto effects = std::make_shared<submit::Effects>(core_->take_effects());
  if (effects->changes.empty()) return carry_out(*effects, session_);
  committing_ = true;
  later(timeline_.millis(1, slowest_commit.count()), [this, effects, session = session_, core = cores_built_] {
    if (core != cores_built_) return;
    if (disk_full_) {
      timeline_.note("{} cannot commit", name());
      drop_core();
      hang_up();
      build_core();
      core_->on_disk_unwritable("the disk is full");
      return wait_for_room();
    }
    store_.commit(effects->changes).value();
    for (const UsageRecord& record : effects->changes.usage) checker_.on_usage(name(), record);
    for (const submit::BlockChange& block : effects->changes.blocks) {
      if (wire::decode<BlockRecord>(block.record).value().attempt)
        checker_.submissions.on_start_stored(name(), block.last);
    }
    for (const FromSubmitter& message : effects->to_negotiator) {
      if (const auto* accept = std::get_if<Accept>(&message.body)) checker_.on_accept(*accept);
    }
    later(timeline_.millis(0, 2), [this, effects, session, core] {
      if (core != cores_built_) return;
      committing_ = false;
      wake();
      carry_out(*effects, session);
    });
    if (after_commit) after_commit(*effects);
  });
}

void SubmitHost::wait_for_room() {
  later(Seconds{1}, [this, core = cores_built_] {
    if (core != cores_built_) return;
    if (disk_full_ || committing_) return wait_for_room();
    drop_core();
    hang_up();
    build_core();
  });
}

void SubmitHost::carry_out(const submit::Effects& effects, Socket* session) {
  for (const FromSubmitter& message : effects.to_negotiator) {
    if (session != nullptr) session->send(message);
  }
  for (const submit::HistoryQuery& query : effects.queries) {
    core_->on_history(store_.read(query), clock());
    wake();
  }
  for (const submit::Reply& reply : effects.replies) {
    Asked& asked = asked_.at(reply.call);
    asked.answers.push_back(reply.answer);
    if (reply.answer.more) {
      core_->on_reply_taken(reply.call, clock());
      wake();
      continue;
    }
    timeline_.after({}, [whole = std::move(asked)] { whole.done(whole.answers); });
    asked_.erase(reply.call);
    core_->on_caller_gone(reply.call);
  }
  if (const auto due = core_->next_deadline()) wake(until(clock().boot + (*due - clock().wall)));
}

}  // namespace allot::faults
