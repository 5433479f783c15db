#include "startd_agent/service/shepherds.h"

#include <algorithm>
#include <cerrno>

#include <unistd.h>

#include "schema/base/clock.h"
#include "schema/daemon/log.h"
#include "schema/posix/files.h"
#include "schema/posix/frames.h"
#include "startd_agent/containment/cgroup_place.h"
#include "startd_agent/containment/process_tree.h"
#include "startd_agent/service/orphans.h"

namespace allot::agent {
namespace {

constexpr Seconds kIdlePatience{10};
constexpr Seconds kBetweenReconnections{1};

// The bytes of a record that the job's owner chooses.
size_t bulk_of(const Launch& launch) {
  size_t bytes = launch.script.size();
  for (const std::string& variable : launch.environment) bytes += variable.size();
  return bytes;
}

}  // namespace

Shepherds::Shepherds(net::EventLoop& loop, const Site& site, std::string spool, LeaseFile& lease, Handlers handlers)
    : loop_(loop),
      site_(site),
      spool_(std::move(spool)),
      lease_(lease),
      handlers_(std::move(handlers)),
      spawner_(spool_, site.log_file),
      thinner_(loop) {}

Result<std::vector<RecordedClaim>> Shepherds::recover() {
  ALLOT_ASSIGN(const std::vector<std::string> names, posix::list_folder(spool_));
  std::vector<RecordedClaim> found;
  for (const std::string& name : names) {
    if (const std::optional<int> number = record_number(name)) ALLOT_TRY(recover_record(*number, found));
  }
  if (found.size() < lease_.claim_count()) {
    log::warning("the records of {} claims are missing from {}", lease_.claim_count() - found.size(), spool_);
    lease_.note_lost_records();
  }
  lease_.set_claim_count(found.size());
  for (const int number : cgroup_numbers(site_.cgroups)) {
    last_number_ = std::max(last_number_, number);
    if (!members_.contains(number)) clear_unrecorded_cgroup(site_.cgroups, number);
  }
  ALLOT_TRY(spawner_.start());
  return found;
}

Status Shepherds::recover_record(int number, std::vector<RecordedClaim>& found) {
  last_number_ = std::max(last_number_, number);
  ALLOT_ASSIGN(ClaimRecord record, ClaimRecord::open(spool_ + "/" + record_name(number)));
  Result<std::optional<RecordedClaim>> read = record.read();
  if (!read && posix::connect_unix(socket_path(number))) return read.error();
  if (!read) log::warning("{}; it is dropped", read.error().message);
  std::optional<RecordedClaim> claim = read ? *std::move(read) : std::nullopt;
  Member& member = members_.emplace(number, Member{std::move(record), net::Timer(loop_)}).first->second;
  if (!claim) {
    retire(number);
    return {};
  }
  member.tenant = Tenant{claim->order.claim.id, claim->order.user.uid};
  member.ended = claim->ended.has_value();
  member.reusable = false;
  by_claim_[claim->order.claim.id] = number;
  if (!member.ended) on_link_lost(number);
  found.push_back(*std::move(claim));
  return {};
}

void Shepherds::start(Order order) {
  const ClaimId claim = order.claim.id;
  RunEnded ended;
  if (std::optional<LaunchFailure> too_large = check_fit(bulk_of(order.launch), spool_, site_.name)) {
    ended = {{claim, outcome_of(*std::move(too_large), order.launch, site_.name)}};
  } else if (const std::optional<LaunchFailure> failure = hand_over(std::move(order))) {
    ended = {{claim, {.cause = EndCause::never_started, .detail = failure->detail}},
             failure->detail,
             failure->blame != Blame::machine};
  } else {
    return;
  }
  ended.ended.outcome.ended = read_clocks().wall;
  loop_.post([this, ended] { handlers_.on_ended(ended); });
}

std::optional<LaunchFailure> Shepherds::hand_over(Order order) {
  const auto failure_of = [this](const Error& error) {
    return LaunchFailure{blame_for(errno), fmt::format("cannot start a shepherd on {}: {}", site_.name, error.message)};
  };
  const bool fresh = idle_.empty();
  const int number = fresh ? ++last_number_ : idle_.back();
  if (fresh) {
    Result<ClaimRecord> record = ClaimRecord::open(spool_ + "/" + record_name(number));
    if (!record) {
      LaunchFailure failure = failure_of(record.error());
      unlink((spool_ + "/" + record_name(number)).c_str());
      return failure;
    }
    members_.emplace(number, Member{*std::move(record), net::Timer(loop_)});
  } else {
    idle_.pop_back();
    fewest_idle_ = std::min(fewest_idle_, idle_.size());
  }
  Member& member = members_.at(number);
  const Tenant tenant{order.claim.id, order.user.uid};
  order.records_revisions = true;
  const Status recorded = member.record.begin(std::move(order));
  Result<posix::Descriptor> socket = !recorded ? recorded.error()
                                     : fresh   ? spawner_.spawn_shepherd(number)
                                               : posix::Descriptor();
  if (!socket) {
    LaunchFailure failure = failure_of(socket.error());
    retire(number);
    return failure;
  }
  member.tenant = tenant;
  member.ended = false;
  by_claim_[tenant.claim] = number;
  lease_.set_claim_count(by_claim_.size());
  if (fresh) {
    supervise(number, *std::move(socket));
  } else {
    member.link->send_message(ToShepherd{RunRecord{}});
  }
  return std::nullopt;
}

void Shepherds::supervise(int number, posix::Descriptor socket) {
  const net::ConnectionPtr link = members_.at(number).link = net::adopt_unix(loop_, std::move(socket));
  link->start({.on_frame = [this, number](std::string_view frame) { on_message(number, frame); },
               .on_closed = [this, number](const Error&) { on_link_lost(number); }});
  link->send_message(ToShepherd{Supervise{}});
}

void Shepherds::on_message(int number, std::string_view frame) {
  FromShepherd message = wire::decode<FromShepherd>(frame).value_or(FromShepherd{});
  if (auto* ended = std::get_if<RunEnded>(&message.body)) report(number, std::move(*ended));
  if (auto* progress = std::get_if<ClaimProgress>(&message.body)) handlers_.on_progress(std::move(*progress));
  if (const auto* recorded = std::get_if<ClaimRecorded>(&message.body)) handlers_.on_recorded(*recorded);
}

void Shepherds::report(int number, RunEnded ended) {
  Member& member = members_.at(number);
  if (!member.tenant || member.tenant->claim != ended.ended.claim || std::exchange(member.ended, true)) return;
  if (ended.has_stuck_children) member.reusable = false;
  handlers_.on_ended(std::move(ended));
}

// A shepherd's socket listens for as long as it lives, or its warden has processes to kill.
void Shepherds::on_link_lost(int number) {
  Member& member = members_.at(number);
  member.link = nullptr;
  if (!member.tenant) return retire(number);
  if (member.ended) return;
  Result<posix::Descriptor> socket = posix::connect_unix(socket_path(number));
  if (socket) return supervise(number, *std::move(socket));
  const bool dead = errno == ECONNREFUSED || errno == ENOENT;
  member.timer.start(dead ? Millis{0} : kBetweenReconnections,
                     [this, number, dead] { dead ? bury(number) : on_link_lost(number); });
}

void Shepherds::bury(int number) {
  Member& member = members_.at(number);
  const ClaimId id = member.tenant.value_or(Tenant{}).claim;
  std::optional<RecordedClaim> claim = read_record(number);
  if (claim && claim->ended) return report(number, *claim->ended);
  if (claim ? kill_orphans(*claim, number, site_.boot_id) : kill_cgroup(site_.cgroups, number)) {
    return member.timer.start(kBetweenOrphanKills, [this, number] { bury(number); });
  }
  const Now now = read_clocks();
  RunEnded ended{{id, {.cause = EndCause::machine_lost, .detail = "its record is damaged", .ended = now.wall}}};
  if (claim) {
    ended.ended.outcome = orphaned_outcome(*claim, site_.boot_id, now);
    // It died before it had done anything, as when no process can be made.
    ended.shortage = member.reusable && ended.ended.outcome.cause == EndCause::never_started;
    if (ended.shortage) ended.fault = "a shepherd died as it started";
    // If this fails, the agent's next run comes to the same result.
    (void)member.record.append({ended});
    remove_cgroup(claim->order.cgroups, number);
    loop_.in_background([order = std::move(claim->order), number] { remove_job_files(order, number); });
  }
  report(number, std::move(ended));
}

void Shepherds::tell(ClaimId claim, const ToShepherd& message) {
  const auto found = by_claim_.find(claim);
  if (found == by_claim_.end()) return;
  if (const net::ConnectionPtr& link = members_.at(found->second).link) link->send_message(message);
}

void Shepherds::tell_all(const ToShepherd& message) {
  for (const auto& [claim, number] : by_claim_) tell(claim, message);
}

void Shepherds::settle(ClaimId claim) {
  const auto node = by_claim_.extract(claim);
  if (node.empty()) return;
  lease_.set_claim_count(by_claim_.size());
  Member& member = members_.at(node.mapped());
  member.tenant.reset();
  if (!member.record.clear() || !member.link || !member.reusable) return retire(node.mapped());
  idle_.push_back(node.mapped());
  if (!thinner_.running()) thin_later();
}

// Those that no job has needed for a whole period go.
void Shepherds::thin_later() {
  fewest_idle_ = idle_.size();
  thinner_.start(kIdlePatience, [this] {
    for (size_t spare = std::min(fewest_idle_, idle_.size()); spare > 0; --spare) retire(idle_.front());
    if (!idle_.empty()) thin_later();
  });
}

void Shepherds::retire_idle() {
  while (!idle_.empty()) retire(idle_.back());
}

// It exits when its link closes.
void Shepherds::retire(int number) {
  if (const net::ConnectionPtr& link = members_.at(number).link) link->close();
  members_.erase(number);
  std::erase(idle_, number);
  remove_cgroup(site_.cgroups, number);
  unlink(socket_path(number).c_str());
  unlink((spool_ + "/" + record_name(number)).c_str());
}

std::optional<RecordedClaim> Shepherds::read_record(int number) {
  Result<std::optional<RecordedClaim>> read = members_.at(number).record.read();
  return read ? *std::move(read) : std::nullopt;
}

std::optional<Shepherds::Tenant> Shepherds::tenant(ClaimId claim) const {
  const auto found = by_claim_.find(claim);
  if (found == by_claim_.end() || members_.at(found->second).ended) return std::nullopt;
  return members_.at(found->second).tenant;
}

std::optional<Shepherds::Tenant> Shepherds::tenant_of_process(int pid, uint32_t uid) {
  constexpr size_t kDeepestAncestry = 1000;
  std::vector<int> ancestors;
  while (pid > 1 && ancestors.size() < kDeepestAncestry) {
    ancestors.push_back(pid = read_process(pid).value_or(ProcessFacts{}).parent);
  }
  std::optional<Tenant> same_user;
  for (auto& [number, member] : members_) {
    if (!member.tenant || member.ended) continue;
    if (member.tenant->uid == uid) same_user = member.tenant;
    if (member.pid == 0) member.pid = read_record(number).value_or(RecordedClaim{}).shepherd_pid;
    const bool within = member.pid > 0 && std::find(ancestors.begin(), ancestors.end(), member.pid) != ancestors.end();
    if (within) return Tenant{member.tenant->claim, member.tenant->uid, true};
  }
  return same_user;
}

std::optional<Order> Shepherds::order_of(ClaimId claim) {
  return tenant(claim) ? members_.at(by_claim_.at(claim)).record.read_order() : std::nullopt;
}

Result<net::ConnectionPtr> Shepherds::open_stream(const OpenStream& stream) {
  if (!tenant(stream.claim)) return Error{fmt::format("the job is not running on {}", site_.name), true};
  Result<posix::Descriptor> socket = posix::connect_unix(socket_path(by_claim_.at(stream.claim)));
  if (!socket) return Error{socket.error().message, true};
  const net::ConnectionPtr link = net::adopt_unix(loop_, *std::move(socket));
  link->start({.on_frame = [](std::string_view) {}, .on_closed = [](const Error&) {}});
  link->send_message(ToShepherd{stream});
  return link;
}

}  // namespace allot::agent
