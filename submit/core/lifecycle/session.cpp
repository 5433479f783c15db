#include "submit/core/lifecycle/session.h"

#include "config/accounts/changes.h"
#include "config/accounts/tree.h"
#include "submit/core/admission/job_terms.h"
#include "submit/core/lifecycle/amendments.h"
#include "submit/core/lifecycle/lifecycle.h"

namespace allot::submit {
namespace {

constexpr size_t kSnapshotPartBytes = size_t{1} << 20;
// The whole queue is indexed at once at a start. Jobs that need more than this are indexed later, in their owner's
// turn.
constexpr int64_t kIndexingAllowance = classad::kJobAllowance / 100;

// Absent if it is left to a review.
std::optional<IndexKeys> quick_index_keys(const Context& context, const Ad& ad) {
  const classad::Meter meter(kIndexingAllowance);
  Result<IndexKeys> keys = index_keys_of(ad, context.pool.match_names());
  if (!keys || (meter.overrun() && keys->status == JobStatus::idle)) return std::nullopt;
  return *std::move(keys);
}

// Keeps idle jobs counted, and out of every group.
IndexKeys index_keys_as_held(const Context& context, Ad ad) {
  ad.set(attr::kJobStatus, static_cast<int>(JobStatus::held));
  return quick_index_keys(context, ad).value_or(IndexKeys{.status = JobStatus::held});
}

// Sends a snapshot in parts of bounded size.
class SnapshotWriter {
 public:
  explicit SnapshotWriter(Context& context) : context_(context) {}

  template <class Item>
  void add(std::vector<Item> SubmitterSnapshot::*list, Item item) {
    if (bytes_ >= kSnapshotPartBytes) send(true);
    bytes_ += wire::encode(item).size();
    (part_.*list).push_back(std::move(item));
  }

  void send(bool more) {
    part_.address = context_.identity.address;
    part_.more = more;
    part_.waits_for_link = true;
    part_.takes_policy_changes = true;
    context_.send({std::exchange(part_, {})});
    bytes_ = 0;
  }

 private:
  Context& context_;
  SubmitterSnapshot part_;
  size_t bytes_ = 0;
};

void restore_block(Context& context, BlockRecord record) {
  Queue& queue = context.queue;
  Cluster* cluster = queue.find_cluster(record.cluster);
  ALLOT_INVARIANT(cluster != nullptr);
  Ad ad = stored_ad(record.ad, queue.cluster_ad(*cluster));
  add_id(ad, context.identity.name, {record.cluster, record.procs.first});
  std::optional<IndexKeys> keys = quick_index_keys(context, ad);
  const bool decided = record.dependencies && verdict_of(*record.dependencies).state == DependencyState::failed;
  const bool stale = !keys || decided || has_old_pool_name(context.pool, ad);
  Block& block = queue.add(*cluster, record.procs, wire::encode(BlockAd{std::move(record.ad)}),
                           {std::move(record.attempt), std::move(record.dependencies), std::move(record.steps)},
                           keys ? *std::move(keys) : index_keys_as_held(context, ad));
  block.stale = stale;
  if (block.stale || has_periodic_policy(ad)) queue.review_at(block, context.now.wall);
  const classad::Meter meter(kIndexingAllowance);
  if (number_of(ad, attr::kNumJobStarts) > 0 || block.procs.first != cluster->procs.front().first)
    cluster->begun = true;
  if (flag_of(ad, attr::kAttached)) context.attachments[record.cluster] = {{}, context.now.wall + kReattachGrace};
}

// Machines read other attributes of jobs than before, so jobs that were alike may no longer be.
void regroup_all(Context& context) {
  Queue& queue = context.queue;
  for (Block* block = queue.next({}); block != nullptr;
       block = queue.next({block->key().cluster, block->key().proc + 1})) {
    if (block->group == nullptr) continue;
    if (auto keys = quick_index_keys(context, queue.view(*block).ad)) {
      queue.regroup(*block, *std::move(keys));
    } else {
      block->stale = true;
      queue.review_at(*block, context.now.wall);
    }
  }
}

// Their ads take the new name in their owners' turns.
void review_jobs_of_renamed_pools(Context& context, const Accounts& before, const Accounts& after) {
  std::set<std::string_view> renamed;
  for (const auto& [id, pool] : after.pools) {
    if (config::pool_name(before, id) != config::pool_name(after, id)) renamed.insert(id);
  }
  Queue& queue = context.queue;
  for (Block* block = renamed.empty() ? nullptr : queue.next({}); block != nullptr;
       block = queue.next({block->key().cluster, block->key().proc + 1})) {
    if (block->tally == nullptr || !renamed.contains(block->tally->first.resource_pool)) continue;
    block->stale = true;
    queue.review_at(*block, context.now.wall);
  }
}

void follow_policy(Context& context, Policy policy) {
  const MatchNames before = context.pool.match_names();
  if (const config::Rulebook* rules = context.pool.rules())
    review_jobs_of_renamed_pools(context, rules->policy().accounts, policy.accounts);
  context.pool.set_policy(std::move(policy));
  if (before != context.pool.match_names()) regroup_all(context);
  context.flush_demand();
}

Policy changed_by(Policy policy, const PolicyChange& change) {
  policy.version = change.version;
  config::apply_change(policy.accounts, change.accounts);
  return policy;
}

}  // namespace

void restore(Context& context, QueueImage image) {
  context.counters = image.counters;
  context.ids.restore(std::move(image.directory));
  if (image.policy) {
    for (const PolicyChange& change : image.policy_changes) image.policy = changed_by(*std::move(image.policy), change);
    context.pool.set_policy(*std::move(image.policy));
  }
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
  for (const TaskIds& tasks : image.task_ids) context.task_numbers.add(tasks);
  context.queue.finish_loading();
}

void open_session(Context& context) {
  context.effects.to_negotiator.clear();
  context.connected = true;
  context.usage_wanted = false;
  context.queue.forget_all_told();
  std::vector<FromSubmitter> state;
  // Long demands that do not fit follow the snapshot, as the link drains.
  context.queue.flush_demand(context.link, state);

  SnapshotWriter snapshot(context);
  for (const auto& entry : context.queue.claims()) {
    const Attempt& attempt = *context.queue.find(entry.second)->attempt();
    snapshot.add(&SubmitterSnapshot::claims, attempt.claim);
    if (attempt.stop) snapshot.add(&SubmitterSnapshot::stops, *attempt.stop);
  }
  for (FromSubmitter& message : state) {
    if (auto* queued = std::get_if<QueuedCount>(&message.body))
      snapshot.add(&SubmitterSnapshot::queued, std::move(*queued));
    auto* demand = std::get_if<Demand>(&message.body);
    if (demand != nullptr && !context.disk_problem) snapshot.add(&SubmitterSnapshot::demands, std::move(*demand));
  }
  snapshot.send(false);
  repeat_wants(context);
}

void on_policy(Context& context, const Policy& policy) {
  if (context.pool.rules() == nullptr || context.pool.rules()->policy() != policy) {
    context.effects.changes.policy = policy;
    context.effects.changes.policy_changes.clear();
    follow_policy(context, policy);
  }
  context.send({PolicyStored{policy.version}});
}

void on_policy_change(Context& context, const PolicyChange& change) {
  const config::Rulebook* rules = context.pool.rules();
  if (rules == nullptr || rules->policy().version + 1 != change.version) return;
  context.effects.changes.policy_changes.push_back(change);
  follow_policy(context, changed_by(rules->policy(), change));
  context.send({PolicyStored{change.version}});
}

void on_machine_kinds(Context& context, const MachineKinds& machines) {
  if (context.pool.machines() == machines) return;
  const MatchNames before = context.pool.match_names();
  context.pool.set_machines(machines);
  context.effects.changes.machines = machines;
  if (before != context.pool.match_names()) regroup_all(context);
}

}  // namespace allot::submit
