#include "negotiator/forecast/backlog.h"

#include <algorithm>

#include "config/settings.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/request_check.h"
#include "schema/wire/answer.h"

namespace allot::negotiator::forecast {
namespace {

bool is_sound(const WaitingBlock& block) {
  const auto is_proc = [](int64_t number) { return number >= 0 && number <= kProcLimit; };
  const ProcRange& procs = block.procs;
  return is_proc(procs.first) && is_proc(procs.count) && is_proc(procs.step) && procs.step > 0 && is_proc(block.told) &&
         (!block.demand || check_request(block.demand->request));
}

class Joiner {
 public:
  explicit Joiner(Backlog& backlog) : batches_(backlog.batches) {}

  void add_group(const ToldState::Group& group, bool is_listed) {
    Batch batch{group.submitter, wire::decode<Demand>(group.demand).value_or(Demand{}), group.standing};
    if (!is_listed && batch.demand.count > 0) batch.procs = {{batch.demand.first_proc, batch.demand.count, 1}};
    places_[{group.submitter, batch.demand.group}] = batches_.size();
    batches_.push_back(std::move(batch));
  }

  void add_block(const std::string& submitter, WaitingBlock block) {
    const auto known = places_.find({submitter, block.group});
    if (known != places_.end()) {
      Batch& batch = batches_[known->second];
      if (batch.procs.empty()) batch.offered = std::max<int64_t>(block.told - batch.demand.count, 0);
      batch.max_running = block.max_running;
      return batch.procs.push_back(block.procs);
    }
    // The group has gone since it was listed.
    if (!block.demand) return;
    if (block.group != GroupId{}) places_[{submitter, block.group}] = batches_.size();
    block.demand->cluster = block.cluster;
    batches_.push_back({.submitter = submitter,
                        .demand = *std::move(block.demand),
                        .procs = {block.procs},
                        .max_running = block.max_running,
                        .not_before = block.not_before,
                        .awaited = std::move(block.awaited),
                        .awaits_any = block.awaits_any,
                        .stuck = std::move(block.stuck)});
  }

  void count_jobs() {
    for (Batch& batch : batches_) {
      int64_t jobs = 0;
      for (const ProcRange& procs : batch.procs) jobs += procs.count;
      batch.offered = std::min(batch.offered, jobs);
      batch.demand.count = jobs - batch.offered;
    }
  }

 private:
  std::vector<Batch>& batches_;
  std::map<GroupKey, size_t> places_;
};

}  // namespace

std::optional<int64_t> Batch::ordinal_of(int64_t proc) const {
  int64_t before = 0;
  for (const ProcRange& range : procs) {
    if (contains(range, proc)) return before + (proc - range.first) / range.step;
    before += range.count;
  }
  return std::nullopt;
}

std::shared_ptr<const config::Rulebook> Backlog::rules_under(Policy policy) const {
  std::vector<Machine> machines;
  if (config::depends_on_machines(policy)) {
    for (const ToldState::Host& host : told.hosts) machines.push_back(host.machine);
  }
  return std::make_shared<config::Rulebook>(std::move(policy), machines, issued);
}

Backlog join_backlog(PoolCopy copy) {
  Backlog backlog{.told = std::move(copy.told), .issued = std::move(copy.issued), .notes = std::move(copy.notes)};
  ToldState& told = backlog.told;
  std::ranges::sort(told.usage, {}, &ToldState::Use::serial);
  std::ranges::sort(told.groups, {}, &ToldState::Group::serial);
  std::ranges::sort(told.claims, {}, [](const ToldState::Running& running) { return running.claim.id; });

  Joiner joiner(backlog);
  for (; !told.groups.empty(); told.groups.pop_front())
    joiner.add_group(told.groups.front(), copy.waiting.contains(told.groups.front().submitter));
  for (const auto& [submitter, parts] : copy.waiting) {
    for (const std::string& part : parts) {
      WaitingList list = wire::decode<WaitingList>(part).value_or(WaitingList{});
      for (SharedCap& cap : list.shared_caps) backlog.shared_caps.emplace(submitter, std::move(cap));
      for (WaitingBlock& block : list.blocks) {
        if (is_sound(block)) joiner.add_block(submitter, std::move(block));
      }
    }
  }
  joiner.count_jobs();
  return backlog;
}

Backlog backlog_of(const Scheduler& scheduler, WallTime now) {
  PoolCopy copy;
  for (CopyCursor cursor; !scheduler.copy_some(copy.told, cursor, now);) continue;
  return join_backlog(std::move(copy));
}

}  // namespace allot::negotiator::forecast
