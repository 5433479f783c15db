#include "schema/head/election.h"

#include <algorithm>

#include "schema/base/clock.h"
#include "schema/pool/pool_folder.h"

namespace allot::head {
namespace {

constexpr Millis kRoundPause{250};
constexpr int kRenewalsInALease = 5;
constexpr Seconds kLongestDiskWait{30};
constexpr std::string_view kKnownHeads = "heads/known/";
constexpr std::string_view kReadyDaemons = "heads/ready/";

std::string known_key(const std::string& address) {
  return std::string(kKnownHeads) + address;
}

std::string ready_key(const std::string& address, Role role) {
  return fmt::format("{}{}/{}", kReadyDaemons, address, daemon_label(role, ""));
}

KeyRange only_key(const std::string& key) {
  return {key, key + '\0'};
}

const KeyValue* find_ready(const Roster& roster, const std::string& address, Role role) {
  const auto found = std::ranges::find(roster.ready, ready_key(address, role), &KeyValue::key);
  return found == roster.ready.end() ? nullptr : &*found;
}

}  // namespace

const HeadStatus* Roster::find(const std::string& address) const {
  const auto found = std::ranges::find(heads, address, &HeadStatus::address);
  return found == heads.end() ? nullptr : &*found;
}

bool Roster::has_other_ready_than(const std::string& address) const {
  return std::ranges::any_of(heads, [&](const HeadStatus& head) {
    return head.address != address && head.negotiator_ready && head.queue_ready;
  });
}

Result<Roster> read_roster(Etcd& etcd) {
  ALLOT_ASSIGN(const std::vector<KeyValue> keys, etcd.read(keys_beneath("heads"), 0));
  Roster roster;
  for (const KeyValue& each : keys) {
    if (each.key == kActiveKey) roster.active = each;
    if (each.key.starts_with(kReadyDaemons)) roster.ready.push_back(each);
    if (each.key.starts_with(kKnownHeads)) roster.heads.push_back({each.key.substr(kKnownHeads.size())});
  }
  for (HeadStatus& head : roster.heads) {
    head.active = roster.active && roster.active->value == head.address;
    head.negotiator_ready = find_ready(roster, head.address, Role::negotiator) != nullptr;
    head.queue_ready = find_ready(roster, head.address, Role::submit) != nullptr;
  }
  return roster;
}

Status forget_head(Etcd& etcd, const std::string& address) {
  ALLOT_TRY(etcd.commit({.erase = {only_key(known_key(address))}}));
  return {};
}

Election::Election(HeadFile head, Role role, std::function<void(std::string_view)> on_lost)
    : head_(std::move(head)),
      role_(role),
      on_lost_(std::move(on_lost)),
      etcd_(connect_etcd(head_.settings, Millis(head_.settings.timeout) / kRenewalsInALease)),
      thread_([this] { run(); }) {}

Election::~Election() {
  over_ = true;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
  if (lease_ != 0) (void)etcd_->revoke_lease(lease_);
}

Roster Election::roster() const {
  const std::lock_guard lock(mutex_);
  return roster_;
}

std::string Election::problem() const {
  const std::lock_guard lock(mutex_);
  return problem_;
}

bool Election::holds() const {
  return term_ != 0 && !over_ && read_clocks().boot < sure_until_.load();
}

void Election::abandon(std::string_view why) {
  const bool held = holds();
  over_ = true;
  if (held) (void)connect_etcd(head_.settings, kRoundPause)->revoke_lease(lease_);
  on_lost_(why);
}

void Election::set_writing(bool writing) {
  writing_since_ = writing ? read_clocks().boot : BootTime{};
}

void Election::run() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    lock.unlock();
    const Status round = take_round();
    if (term_ != 0 && !holds() && !over_)
      abandon(round ? "its lease in etcd was not renewed in time" : round.error().message);
    lock.lock();
    problem_ = round ? "" : round.error().message;
    if (!round && term_ == 0) roster_ = {};
    wake_.wait_for(lock, kRoundPause, [this] { return stopping_; });
  }
}

Status Election::take_round() {
  ALLOT_TRY(keep_lease());
  ALLOT_ASSIGN(const Roster roster, read_roster(*etcd_));
  // A member that is cut off may renew a lease for a moment, but it answers no read. The margin is for the clocks.
  sure_until_ = renewed_ + Millis(head_.settings.timeout) * 9 / 10;
  {
    const std::lock_guard lock(mutex_);
    roster_ = roster;
  }
  if (term_ != 0) check_term(roster);
  ALLOT_TRY(announce(roster));
  return term_ == 0 && ready_ ? stand(roster) : Status();
}

Status Election::keep_lease() {
  const BootTime now = read_clocks().boot;
  if (lease_ != 0) {
    if (now - renewed_ < Millis(head_.settings.timeout) / (2 * kRenewalsInALease)) return {};
    ALLOT_ASSIGN(const bool exists, etcd_->renew_lease(lease_));
    if (!exists && term_ != 0 && !over_) abandon("its lease in etcd has run out");
    if (!exists) lease_ = 0;
  }
  if (lease_ == 0) {
    ALLOT_ASSIGN(lease_, etcd_->grant_lease(head_.settings.timeout));
  }
  renewed_ = now;
  return {};
}

Status Election::announce(const Roster& roster) {
  const KeyValue* said = find_ready(roster, head_.address, role_);
  const std::string key = ready_key(head_.address, role_);
  if (ready_ && (said == nullptr || said->lease != lease_ || roster.find(head_.address) == nullptr)) {
    ALLOT_TRY(etcd_->commit({.put = {{.key = key, .lease = lease_}, {known_key(head_.address)}}}));
  } else if (!ready_ && said != nullptr) {
    ALLOT_TRY(etcd_->commit({.erase = {only_key(key)}}));
  }
  return {};
}

Status Election::stand(const Roster& roster) {
  const HeadStatus* own = roster.find(head_.address);
  if (own == nullptr) return {};
  if (roster.active) {
    queue_seen_ = read_clocks().boot;
    if (role_ == Role::negotiator ? roster.active->lease == lease_ : own->active) term_ = roster.active->created;
  } else if (role_ == Role::negotiator && own->queue_ready) {
    ALLOT_TRY(etcd_->commit(
        {.if_created = {{kActiveKey, 0}}, .put = {{.key = kActiveKey, .value = head_.address, .lease = lease_}}}));
    ALLOT_ASSIGN(const Roster after, read_roster(*etcd_));
    if (after.active) return stand(after);
  }
  return {};
}

void Election::check_term(const Roster& roster) {
  if (over_) return;
  if (!roster.active || roster.active->created != term_) return abandon("its term is over");
  const BootTime now = read_clocks().boot;
  if (find_ready(roster, head_.address, Role::submit) != nullptr) queue_seen_ = now;
  if (!roster.has_other_ready_than(head_.address)) return;
  if (now - queue_seen_ > head_.settings.timeout)
    return abandon("its submit daemon is away, and another head is ready");
  if (const BootTime since = writing_since_; since != BootTime{} && now - since > kLongestDiskWait)
    abandon("its disk does not answer, and another head is ready");
}

}  // namespace allot::head
