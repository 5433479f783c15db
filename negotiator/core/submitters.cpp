#include "negotiator/core/submitters.h"

#include <algorithm>

namespace allot::negotiator {

void Submitters::restore(const std::string& name, const StoredSubmitter& stored) {
  members_[name] = {.stored = stored, .serial_on_disk = stored.usage_serial, .on_disk = true};
}

void Submitters::on_opened(const std::string& name) {
  Member& member = members_[name];
  member.session = Session{SessionId{++last_session_}};
  outbox_.to_submitter(name, {UsageStored{member.serial_on_disk}});
}

void Submitters::on_closed(const std::string& name) {
  scheduler_.remove_groups_of(name);
  recorder_.waits.on_closed(name);
  members_.at(name).session.reset();
}

bool Submitters::on_synced(const std::string& name, const std::string& address) {
  Member& member = members_.at(name);
  member.session->synced = true;
  const bool moved = std::exchange(member.stored.address, address) != address;
  member.dirty = member.dirty || moved || !member.on_disk;
  if (!member.on_disk) flush();
  return moved;
}

int64_t Submitters::unoffered(const GroupKey& group, int64_t count) {
  const auto& unanswered = session_of(group.submitter).unanswered;
  const auto offers = unanswered.find(group.group);
  return offers == unanswered.end() ? count : std::max<int64_t>(0, count - offers->second);
}

void Submitters::on_demand(const std::string& name, const Demand& demand) {
  const GroupKey group{name, demand.group};
  scheduler_.set_demand(name, demand);
  if (const int64_t left = unoffered(group, demand.count); left != demand.count) scheduler_.set_count(group, left);
  recorder_.waits.on_count(group);
}

void Submitters::on_count(const std::string& name, const DemandCount& change) {
  const GroupKey group{name, change.group};
  change.count > 0 ? scheduler_.set_count(group, unoffered(group, change.count)) : scheduler_.remove_group(group);
  recorder_.waits.on_count(group);
}

void Submitters::on_offered(const GroupKey& group) {
  ++session_of(group.submitter).unanswered[group.group];
  recorder_.waits.on_count(group);
}

void Submitters::on_answered(const GroupKey& group, bool accepted) {
  auto& unanswered = session_of(group.submitter).unanswered;
  if (--unanswered.at(group.group) == 0) unanswered.erase(group.group);
  if (accepted) return;
  scheduler_.set_count(group, 0);
  recorder_.waits.on_count(group);
}

void Submitters::on_usage(const std::string& name, const UsageRecord& record) {
  Member& member = members_.at(name);
  if (record.serial <= member.stored.usage_serial) return;
  member.stored.usage_serial = record.serial;
  member.dirty = true;
  UsageTotal total = scheduler_.add_usage(record);
  recorder_.holdings.on_usage(record);
  const JobFacts key = total.facts;
  changed_usage_.insert_or_assign(key, std::move(total));
}

void Submitters::on_policy_stored(const std::string& name, int64_t version) {
  // The first of a session follows all the usage that it had kept.
  if (std::exchange(session_of(name).policy_version, version) == 0) recorder_.holdings.drop_unlisted(name);
  members_.at(name).reported = true;
}

void Submitters::forget(const std::string& name, Outbox::AfterWrite after) {
  members_.erase(name);
  recorder_.holdings.expect_listing(name);
  recorder_.holdings.drop_unlisted(name);
  outbox_.write({{Table::submitters, name, std::nullopt}}, std::move(after));
}

void Submitters::flush() {
  // With two writes under way, the second could commit a serial whose totals failed with the first.
  if (flushing_ || !dirty()) return;
  flushing_ = true;
  std::vector<StoredRow> rows;
  Flushed flushed{.totals = std::exchange(changed_usage_, {}), .resets = resets_};
  for (auto& [name, member] : members_) {
    if (!std::exchange(member.dirty, false)) continue;
    rows.push_back({Table::submitters, name, wire::encode(member.stored)});
    flushed.serials[name] = member.stored.usage_serial;
  }
  for (const auto& [facts, total] : flushed.totals)
    rows.push_back({Table::usage, wire::encode(facts), wire::encode(total)});
  recorder_.add_rows(rows);
  outbox_.write(std::move(rows), [this, sent = std::move(flushed)](const Status& status) { on_flushed(sent, status); });
}

void Submitters::on_flushed(const Flushed& flushed, const Status& status) {
  flushing_ = false;
  recorder_.on_stored(status.has_value());
  if (status) resets_on_disk_ = flushed.resets;
  if (!status) changed_usage_.insert(flushed.totals.begin(), flushed.totals.end());
  for (const auto& [name, serial] : flushed.serials) {
    const auto found = members_.find(name);
    if (found == members_.end()) continue;
    Member& member = found->second;
    if (!status) {
      member.dirty = true;
      continue;
    }
    member.on_disk = true;
    const bool advanced = std::exchange(member.serial_on_disk, serial) != serial;
    if (advanced && member.session) outbox_.to_submitter(name, {UsageStored{serial}});
  }
  if (status && (!all_on_disk() || has_unstored_resets())) flush();
}

void Submitters::store_resets() {
  const std::vector<UsageTotal> totals = scheduler_.take_reset_totals();
  if (totals.empty()) return;
  for (const UsageTotal& total : totals) changed_usage_.insert_or_assign(total.facts, total);
  ++resets_;
  flush();
}

bool Submitters::dirty() const {
  return has_unstored_resets() || recorder_.dirty() ||
         std::any_of(members_.begin(), members_.end(), [](const auto& entry) { return entry.second.dirty; });
}

std::optional<SessionId> Submitters::session(const std::string& name) const {
  const auto found = members_.find(name);
  if (found == members_.end() || !found->second.session) return std::nullopt;
  return found->second.session->id;
}

bool Submitters::is_synced(const std::string& name) const {
  return session(name) && members_.at(name).session->synced;
}

bool Submitters::has_reported(const std::string& name) const {
  return is_synced(name) || (is_listed(name) && members_.at(name).reported);
}

std::vector<std::string> Submitters::awaited() const {
  std::vector<std::string> names;
  for (const auto& [name, member] : members_) {
    if (member.on_disk && !member.reported) names.push_back(name);
  }
  return names;
}

bool Submitters::all_on_disk() const {
  return std::all_of(members_.begin(), members_.end(), [](const auto& entry) {
    const Member& member = entry.second;
    return member.on_disk || !member.session || !member.session->synced;
  });
}

std::vector<std::string> Submitters::connected() const {
  std::vector<std::string> names;
  for (const auto& [name, member] : members_) {
    if (member.session) names.push_back(name);
  }
  return names;
}

std::vector<std::string> Submitters::absent() const {
  std::vector<std::string> names;
  for (const auto& [name, member] : members_) {
    if (!member.session && member.on_disk) names.push_back(name);
  }
  return names;
}

std::vector<std::string> Submitters::lacking_policy(int64_t version) const {
  std::vector<std::string> names = connected();
  std::erase_if(names, [&](const std::string& name) { return members_.at(name).session->policy_version >= version; });
  return names;
}

SubmitterAddresses Submitters::addresses() const {
  SubmitterAddresses all;
  for (const auto& [name, member] : members_) {
    if (!member.stored.address.empty()) all.by_name[name] = member.stored.address;
  }
  return all;
}

}  // namespace allot::negotiator
