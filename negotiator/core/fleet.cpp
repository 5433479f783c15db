#include "negotiator/core/fleet.h"

#include <algorithm>

#include "schema/resources/amount.h"

namespace allot::negotiator {
namespace {

constexpr Millis kSlowestBeat = Seconds{10};
constexpr Seconds kUserExpected{10};
constexpr int kMissedBeats = 3;
constexpr size_t kOutagesKept = 200;
constexpr std::string_view kByConfiguration = "the configuration";
constexpr std::string_view kByShortage = "a shortage";
constexpr std::string_view kByFailureGuard = "the negotiator";
constexpr Millis kShortestShortagePause = Seconds{5};
constexpr Millis kLongestShortagePause = Seconds{300};

Millis beat_for(LeaseLength lease) {
  return lease ? std::clamp(*lease / (kMissedBeats + 1), Millis{10}, kSlowestBeat) : kSlowestBeat;
}

bool has_description(const StoredMachine& stored) {
  return !stored.forgotten && !stored.record.machine.name.empty();
}

// An absent reason resumes.
void note_drain(MachineRecord& record, const std::optional<std::string>& reason, std::string_view by, WallTime at) {
  record.drain_reason = reason;
  record.drained_by = reason ? by : "";
  record.drained_at = reason ? at : WallTime{};
  if (!reason) record.reboot.reset();
  if (record.reboot) record.reboot->stays_drained = true;
}

void end_reboot(MachineRecord& record) {
  if (record.reboot && !record.reboot->stays_drained) note_drain(record, std::nullopt, "", {});
  record.reboot.reset();
}

// Returns whether the record changed.
bool note_outage(MachineRecord& record, bool out, WallTime now) {
  std::vector<Outage>& outages = record.outages;
  if (out == (!outages.empty() && !outages.back().until)) return false;
  if (out) {
    if (outages.size() == kOutagesKept) outages.erase(outages.begin());
    outages.push_back({now});
  } else {
    outages.back().until = now;
  }
  return true;
}

}  // namespace

Fleet::Fleet(Outbox& outbox, Scheduler& scheduler, const Now& now, uint64_t first_serial)
    : outbox_(outbox), scheduler_(scheduler), now_(now), last_serial_(first_serial) {}

void Fleet::restore(const std::string& name, StoredMachine stored) {
  Node& node = nodes_[name];
  node.stored = std::move(stored);
  node.on_disk = node.stored.longest_lease;
  if (node.on_disk != Millis{0}) {
    node.promises.add(0, node.on_disk, now_.boot);
    set_knowledge(node, Knowledge::none);
  }
  if (has_description(node.stored)) scheduler_.set_machine(node.stored.record.machine, false);
  review(name, node);
}

void Fleet::configure(const Settings& settings) {
  lease_ = settings.claim_lease;
  const auto before = std::exchange(configured_drains_, {});
  for (const NodeSpec& spec : settings.nodes) {
    if (spec.drain_reason) configured_drains_[spec.name] = *spec.drain_reason;
  }
  for (auto& [name, node] : nodes_) {
    // An admin's `resume` stands for as long as the line stays as it was.
    if (!has_description(node.stored) || (before.contains(name) && configured_drains_.contains(name))) continue;
    apply_configured_drain(name, node);
    review(name, node);
  }
}

void Fleet::apply_configured_drain(const std::string& name, Node& node) {
  MachineRecord& record = node.stored.record;
  const auto drain = configured_drains_.find(name);
  if (drain != configured_drains_.end() && (!record.drain_reason || record.drained_by == kByShortage)) {
    note_drain(record, drain->second, kByConfiguration, now_.wall);
    dirty_.insert(name);
  } else if (drain == configured_drains_.end() && record.drained_by == kByConfiguration) {
    note_drain(record, std::nullopt, "", now_.wall);
    dirty_.insert(name);
  }
}

Knowledge Fleet::knowledge(const std::string& name) {
  if (!nodes_.contains(name)) restore(name, {.longest_lease = lease_});
  return nodes_.at(name).knowledge;
}

void Fleet::set_knowledge(Node& node, Knowledge knowledge) {
  unaccounted_ += int{knowledge == Knowledge::none} - int{node.knowledge == Knowledge::none};
  node.knowledge = knowledge;
}

void Fleet::on_opened(const std::string& name) {
  nodes_[name].session = Session{};
}

void Fleet::on_closed(const std::string& name) {
  Node& node = nodes_.at(name);
  node.session.reset();
  review(name, node);
}

void Fleet::on_snapshot(const std::string& name) {
  Node& node = nodes_.at(name);
  node.session->synced = true;
  set_knowledge(node, Knowledge::reported);
  // It may be running jobs under a lease that has been written off. They too must come to an end if it goes silent.
  if (node.promises.empty()) node.promises.add(0, lease_, now_.boot);
  review(name, node);
}

void Fleet::on_machine(const std::string& name, Machine machine) {
  Node& node = nodes_.at(name);
  machine.name = name;
  node.session->described = true;
  MachineRecord& record = node.stored.record;
  if (!has_description(node.stored)) {
    record.first_seen = now_.wall;
    apply_configured_drain(name, node);
  }
  if (record.machine != machine) {
    record.machine = std::move(machine);
    node.stored.forgotten = false;
    scheduler_.set_machine(record.machine, node.open);
    dirty_.insert(name);
    reshaped_ = true;
  }
  review(name, node);
}

void Fleet::on_renew(const std::string& name, const RenewLease& request) {
  Node& node = nodes_.at(name);
  node.promises.acknowledge(request.held);
  node.heard = now_.boot;
  node.session->asked_at = request.sent;
  node.session->owed_lease = true;
  node.session->load = request.load;
  give_lease(name, node);
}

void Fleet::give_lease(const std::string& name, Node& node) {
  if (!node.session || !node.session->owed_lease) return;
  const LeaseLength length = stopping_ ? std::nullopt : lease_;
  if (outlasts(length, node.on_disk)) {
    if (node.stored.longest_lease != length) {
      node.stored.longest_lease = length;
      dirty_.insert(name);
      flush();
    }
    return;
  }
  node.promises.add(++last_serial_, length, node.heard);
  node.beat = beat_for(lease_);
  node.session->owed_lease = false;
  node.session->leased = true;
  outbox_.to_agent(name, {Lease{*node.session->asked_at, length, node.beat, last_serial_,
                                std::exchange(node.session->owed_reboot, false)}});
  if (const LeaseLength longest = node.promises.longest(); outlasts(node.stored.longest_lease, longest)) {
    node.stored.longest_lease = node.on_disk = longest;
    dirty_.insert(name);
  }
  review(name, node);
}

void Fleet::on_leaving(const std::string& name) {
  Node& node = nodes_.at(name);
  node.session->leaving = true;
  review(name, node);
}

void Fleet::expect_user(const std::string& name, const std::string& user) {
  std::optional<Session>& session = nodes_.at(name).session;
  if (!session || (session->expected_user == user && now_.boot < session->expected_until)) return;
  session->expected_user = user;
  session->expected_until = now_.boot + kUserExpected;
  outbox_.to_agent(name, {ExpectUser{user}});
}

void Fleet::drain_self(const std::string& name, const std::string& reason) {
  drain_unless_drained(name, reason, name);
}

void Fleet::drain_for_shortage(const std::string& name, const std::string& reason) {
  Node& node = nodes_.at(name);
  if (node.stored.record.drain_reason) return;
  if (now_.boot - node.shortage_ends > kLongestShortagePause) node.shortage_pause = {};
  node.shortage_pause = std::clamp(node.shortage_pause * 2, kShortestShortagePause, kLongestShortagePause);
  node.shortage_ends = now_.boot + node.shortage_pause;
  drain_unless_drained(name, reason, kByShortage);
}

void Fleet::drain_for_failures(const std::string& name, const std::string& reason) {
  if (!is_open(name)) return;
  if (2 * (open_ - 1) < responding_) {
    return outbox_.log(fmt::format("machine {} is left open, since too few others are, but {}", name, reason));
  }
  outbox_.log(fmt::format("draining machine {}: {}", name, reason));
  drain_unless_drained(name, reason, kByFailureGuard);
}

void Fleet::drain_unless_drained(const std::string& name, const std::string& reason, std::string_view by) {
  Node& node = nodes_.at(name);
  MachineRecord& record = node.stored.record;
  if (record.drain_reason && record.drained_by != kByShortage) return;
  note_drain(record, reason, by, now_.wall);
  dirty_.insert(name);
  review(name, node);
}

void Fleet::set_drain(const std::vector<std::string>& names, const std::optional<std::string>& reason,
                      const std::string& by, Outbox::AfterWrite after) {
  const auto change = [reason, by, at = now_.wall](MachineRecord& record) { note_drain(record, reason, by, at); };
  change_records(names, change, std::move(after));
}

void Fleet::request_reboot(const std::vector<std::string>& names, const std::string& reason, const std::string& by,
                           std::optional<bool> drained_after, Outbox::AfterWrite after) {
  const auto change = [reason, by, drained_after, at = now_.wall](MachineRecord& record) {
    const bool was_drained =
        record.reboot ? record.reboot->stays_drained : record.drain_reason && record.drained_by != kByShortage;
    const bool stays = drained_after.value_or(was_drained);
    note_drain(record, was_drained && stays ? record.drain_reason : reason, by, at);
    record.reboot = Reboot{stays};
  };
  change_records(names, change, std::move(after));
}

void Fleet::cancel_reboot(const std::vector<std::string>& names, Outbox::AfterWrite after) {
  change_records(names, end_reboot, std::move(after));
}

void Fleet::advance_reboot(const std::string& name, const RenewLease& request, bool idle) {
  Node& node = nodes_.at(name);
  MachineRecord& record = node.stored.record;
  if (!record.reboot) return;
  // An agent's clock counts from its machine's boot.
  if (request.sent.time_since_epoch() < now_.wall - record.drained_at) {
    outbox_.log(fmt::format("machine {} has rebooted", name));
    end_reboot(record);
  } else if (idle && request.load && !record.reboot->issued) {
    outbox_.log(fmt::format("rebooting machine {}", name));
    record.reboot->issued = node.session->owed_reboot = true;
  } else {
    return;
  }
  dirty_.insert(name);
}

void Fleet::change_records(const std::vector<std::string>& names, std::function<void(MachineRecord&)> change,
                           Outbox::AfterWrite after) {
  std::vector<StoredRow> rows;
  for (const std::string& name : names) {
    StoredMachine changed = nodes_.at(name).stored;
    change(changed.record);
    rows.push_back({Table::machines, name, wire::encode(changed)});
  }
  outbox_.write(std::move(rows),
                [this, names, change = std::move(change), after = std::move(after)](const Status& status) {
                  if (!status) return after(status);
                  for (const std::string& name : names) {
                    Node& node = nodes_.at(name);
                    change(node.stored.record);
                    dirty_.insert(name);  // a flush since the write above carried the old record
                    review(name, node);
                  }
                  flush(after);
                });
}

void Fleet::write_off(const std::string& name, bool forget) {
  Node& node = nodes_.at(name);
  if (node.session) outbox_.effects().close_agents.push_back(name);
  node.session.reset();
  node.promises.clear();
  node.stored.longest_lease = node.on_disk = Millis{0};
  set_knowledge(node, Knowledge::expired);
  review(name, node);
  if (forget) {
    if (has_description(node.stored)) scheduler_.remove_machine(name);
    node.stored = {.longest_lease = Millis{0}, .forgotten = true};
    review(name, node);
    reshaped_ = true;
  }
  dirty_.insert(name);
}

void Fleet::extend_leases() {
  stopping_ = true;
  for (auto& [name, node] : nodes_) {
    if (!node.session || !node.session->asked_at) continue;
    node.session->owed_lease = true;
    node.stored.longest_lease = std::nullopt;
    dirty_.insert(name);
  }
  flush();
}

void Fleet::flush(const Outbox::AfterWrite& after) {
  std::vector<StoredRow> rows;
  std::vector<std::pair<std::string, LeaseLength>> written;
  for (const std::string& name : std::exchange(dirty_, {})) {
    const StoredMachine& stored = nodes_.at(name).stored;
    rows.push_back({Table::machines, name, wire::encode(stored)});
    written.emplace_back(name, stored.longest_lease);
  }
  if (rows.empty() && !after) return;
  outbox_.write(std::move(rows), [this, written = std::move(written), after](const Status& status) {
    for (const auto& [name, length] : written) {
      Node& node = nodes_.at(name);
      if (!status) {
        dirty_.insert(name);
      } else if (length == node.stored.longest_lease) {
        node.on_disk = length;
        give_lease(name, node);
      }
    }
    if (after) after(status);
  });
}

void Fleet::review(const std::string& name, Node& node) {
  const BootTime silent_at = node.heard + node.beat * kMissedBeats;
  const std::optional<Session>& session = node.session;
  const bool responding = session && session->synced && session->described && session->leased && now_.boot < silent_at;
  responding_ += int{responding} - int{std::exchange(node.responding, responding)};
  if (responding || node.promises.empty()) {
    silent_.erase(name);
  } else {
    silent_.try_emplace(name, now_.boot);
  }
  const bool open = node.responding && !session->leaving && !node.stored.record.drain_reason;
  if (has_description(node.stored)) {
    if (open != node.open) scheduler_.set_machine_open(name, open);
    if (note_outage(node.stored.record, !open, now_.wall)) dirty_.insert(name);
  }
  open_ += int{open} - int{std::exchange(node.open, open)};

  if (node.timer) timers_.erase({*node.timer, name});
  node.timer = node.promises.expiry();
  if (node.responding) node.timer = std::min(node.timer.value_or(silent_at), silent_at);
  if (node.stored.record.drained_by == kByShortage) {
    node.timer = std::min(node.timer.value_or(node.shortage_ends), node.shortage_ends);
  }
  if (node.timer) timers_.emplace(*node.timer, name);
}

std::vector<std::string> Fleet::on_timer() {
  std::vector<std::string> expired;
  while (!timers_.empty() && timers_.begin()->first <= now_.boot) {
    const std::string name = timers_.begin()->second;
    Node& node = nodes_.at(name);
    if (const auto expiry = node.promises.expiry(); expiry && *expiry <= now_.boot) {
      write_off(name, false);
      expired.push_back(name);
    } else if (node.stored.record.drained_by == kByShortage && node.shortage_ends <= now_.boot) {
      note_drain(node.stored.record, std::nullopt, "", now_.wall);
      dirty_.insert(name);
      review(name, node);
    } else {
      outbox_.log(fmt::format("machine {} is silent: it gets no new jobs, and keeps its tokens", name));
      review(name, node);
    }
  }
  return expired;
}

std::optional<BootTime> Fleet::next_deadline() const {
  return timers_.empty() ? std::nullopt : std::optional(timers_.begin()->first);
}

bool Fleet::is_connected(const std::string& name) const {
  const auto found = nodes_.find(name);
  return found != nodes_.end() && found->second.session;
}

bool Fleet::is_synced(const std::string& name) const {
  return is_connected(name) && nodes_.at(name).session->synced;
}

bool Fleet::is_responding(const std::string& name) const {
  return is_connected(name) && nodes_.at(name).responding;
}

Fleet::Silence Fleet::silence_of(const std::string& name) const {
  const auto found = nodes_.find(name);
  if (found == nodes_.end()) return {};
  const Node& node = found->second;
  return {node.heard == BootTime{} ? std::nullopt : std::optional(node.heard), node.promises.expiry()};
}

bool Fleet::is_open(const std::string& name) const {
  return is_connected(name) && nodes_.at(name).open;
}

bool Fleet::is_listed(const std::string& name) const {
  const auto found = nodes_.find(name);
  return found != nodes_.end() && !found->second.stored.forgotten;
}

std::vector<std::string> Fleet::connected() const {
  std::vector<std::string> names;
  for (const auto& [name, node] : nodes_) {
    if (node.session) names.push_back(name);
  }
  return names;
}

std::vector<MachineStatus> Fleet::statuses() const {
  std::vector<MachineStatus> all;
  for (const auto& [name, node] : nodes_) {
    if (!has_description(node.stored)) continue;
    MachineStatus& status = all.emplace_back(MachineStatus{node.stored.record, node.responding});
    if (node.responding) status.load = node.session->load;
    for (const Slot& slot : status.record.machine.slots) add_to(status.capacity, slot.capacity);
  }
  return all;
}

std::vector<Machine> Fleet::machines() const {
  std::vector<Machine> all;
  for (const auto& [name, node] : nodes_) {
    if (has_description(node.stored)) all.push_back(node.stored.record.machine);
  }
  return all;
}

MachineKinds Fleet::kinds() const {
  MachineKinds kinds;
  std::map<std::string, int32_t> seen;
  for (const auto& [name, node] : nodes_) {
    if (!has_description(node.stored)) continue;
    const Machine& machine = node.stored.record.machine;
    kinds.names.push_back(name);
    Machine shape{.features = machine.features};
    for (const Slot& slot : machine.slots) shape.slots.push_back({slot.id, slot.partitionable, slot.capacity});
    const auto [kind, is_new] = seen.try_emplace(wire::encode(shape), static_cast<int32_t>(kinds.machines.size()));
    if (is_new) kinds.machines.push_back(machine);
    kinds.kind_of.push_back(kind->second);
  }
  return kinds;
}

}  // namespace allot::negotiator
