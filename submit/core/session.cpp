#include "submit/core/session.h"

#include "submit/core/lifecycle.h"

namespace allot::submit {
namespace {

constexpr size_t kSnapshotPartItems = 1'000;

void restore_block(Context& context, BlockRecord record) {
  Queue& queue = context.queue;
  Cluster* cluster = queue.find_cluster(record.cluster);
  ALLOT_INVARIANT(cluster != nullptr);
  Ad ad = stored_ad(record.ad, queue.cluster_ad(*cluster));
  add_id(ad, context.identity.name, {record.cluster, record.procs.first});
  Result<Filing> filing = filing_of(ad, context.pool.match_names());
  const bool decided = record.dependencies && verdict_of(*record.dependencies).state == DependencyState::failed;
  const bool stale = !filing || decided;
  // A request that no longer evaluates is kept out of every group until its review holds it.
  Block& block = queue.add(*cluster, record.procs, wire::encode(BlockAd{std::move(record.ad)}),
                           {std::move(record.attempt), std::move(record.dependencies), std::move(record.steps)},
                           filing ? *std::move(filing) : Filing{.status = JobStatus::held});
  block.stale = stale;
  if (block.stale || has_periodic_policy(ad)) queue.review_at(block, context.now.wall);
  if (number_of(ad, attr::kNumJobStarts) > 0 || block.procs.first != cluster->procs.front().first)
    cluster->begun = true;
  if (flag_of(ad, attr::kAttached)) context.tethers[record.cluster] = {{}, context.now.wall + kTetherGrace};
}

// Machines read other attributes of jobs than before, so jobs that were alike may no longer be.
void regroup_all(Context& context) {
  Queue& queue = context.queue;
  for (Block* block = queue.next({}); block != nullptr;
       block = queue.next({block->key().cluster, block->key().proc + 1})) {
    if (block->group == nullptr) continue;
    auto filing = filing_of(queue.view(*block).ad, context.pool.match_names());
    if (filing) queue.regroup(*block, *std::move(filing));
  }
}

}  // namespace

void restore(Context& context, QueueImage image) {
  context.counters = image.counters;
  if (image.policy) context.pool.set_policy(*std::move(image.policy));
  context.pool.set_machines(std::move(image.machines));
  for (const Receipt& receipt : image.receipts) context.receipts.add(receipt);
  context.usage.assign(image.usage.begin(), image.usage.end());
  for (ClusterRecord& record : image.clusters) context.queue.add_cluster(std::exchange(record, {}));
  for (const FailedJobs& failed : image.failures) {
    if (Cluster* cluster = context.queue.find_cluster(failed.cluster)) {
      cluster->failures.emplace(last_proc(failed.procs), failed.procs);
    }
  }
  for (std::string& encoded : image.blocks) {
    auto record = wire::decode<BlockRecord>(std::exchange(encoded, {}));
    ALLOT_INVARIANT(record);
    restore_block(context, *std::move(record));
  }
  context.queue.finish_loading();
}

void open_session(Context& context) {
  context.effects.to_negotiator.clear();
  context.connected = true;
  context.usage_wanted = false;
  context.queue.forget_all_told();
  std::vector<FromSubmitter> state;
  context.queue.flush_demand(state);

  SubmitterSnapshot part{.address = context.identity.address};
  const auto send_if_full = [&] {
    if (part.demands.size() + part.claims.size() + part.queued.size() < kSnapshotPartItems) return;
    part.more = true;
    context.send({std::exchange(part, {.address = context.identity.address})});
  };
  std::vector<AmendClaim> amendments;
  for (const auto& entry : context.queue.claims()) {
    const Attempt& attempt = *context.queue.find(entry.second)->attempt();
    part.claims.push_back(attempt.claim);
    if (attempt.stop) part.stops.push_back(*attempt.stop);
    if (attempt.amend) amendments.push_back(*attempt.amend);
    send_if_full();
  }
  for (FromSubmitter& message : state) {
    if (auto* queued = std::get_if<QueuedCount>(&message.body)) part.queued.push_back(std::move(*queued));
    auto* demand = std::get_if<Demand>(&message.body);
    if (demand != nullptr && !context.disk_problem) part.demands.push_back(std::move(*demand));
    send_if_full();
  }
  context.send({std::move(part)});
  for (AmendClaim& amendment : amendments) context.send({std::move(amendment)});
}

void on_policy(Context& context, const Policy& policy) {
  if (context.pool.rules() == nullptr || context.pool.rules()->policy() != policy) {
    const MatchNames before = context.pool.match_names();
    context.pool.set_policy(policy);
    context.effects.changes.policy = policy;
    if (before != context.pool.match_names()) regroup_all(context);
    context.flush_demand();
  }
  context.send({PolicyStored{policy.version}});
}

void on_machine_kinds(Context& context, const MachineKinds& machines) {
  if (context.pool.machines() == machines) return;
  const MatchNames before = context.pool.match_names();
  context.pool.set_machines(machines);
  context.effects.changes.machines = machines;
  if (before != context.pool.match_names()) regroup_all(context);
}

}  // namespace allot::submit
