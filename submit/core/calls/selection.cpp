#include "submit/core/calls/selection.h"

#include <algorithm>

#include "schema/base/clock.h"
#include "schema/classad/evaluate.h"
#include "submit/core/calls/wait_reason.h"

namespace allot::submit {

Result<Selection> Selection::of(Context& context, JobFilter filter, const Caller& caller, bool sees_private) {
  Selection selection(context);
  selection.caller_uid_ = caller.uid;
  selection.viewer_ = {context.pool.rules(), caller};
  selection.sees_private_ = sees_private;
  selection.users_.insert(filter.users.begin(), filter.users.end());
  for (JobSelector& id : filter.ids) {
    id = context.task_numbers.resolve(std::move(id));
    if (id.procs.empty()) id.procs.push_back({0, kProcLimit, 1});
    auto& ranges = selection.ids_[id.cluster];
    for (const ProcRange& procs : id.procs) {
      if (procs.first < 0 || procs.first >= kProcLimit || procs.count <= 0) continue;
      ranges.push_back(
          {procs.first, std::min(procs.count, kProcLimit), std::clamp<int64_t>(procs.step, 1, kProcLimit)});
    }
  }
  if (!trim(filter.constraint).empty()) {
    auto constraint = classad::Expr::parse(filter.constraint);
    if (!constraint) return located(fmt::format("constraint '{}'", filter.constraint), constraint.error());
    selection.constraint_ = *std::move(constraint);
    selection.allowance_ = classad::kJobAllowance + std::ssize(filter.constraint) * int64_t{classad::Budget::kStep};
  }
  return selection;
}

ProcRange Selection::first_named_run(int64_t cluster, const Caller& owner, const ProcRange& procs) const {
  if (!names_jobs() || users_.contains(owner.user)) return procs;
  ProcRange first;
  if (const auto found = ids_.find(cluster); found != ids_.end()) {
    for (const ProcRange& named : found->second) {
      const ProcRange run = first_common_run(procs, named);
      if (run.count > 0 && (first.count == 0 || run.first < first.first)) first = run;
    }
  }
  return first;
}

ProcRange Selection::take_run(int64_t cluster, const Caller& owner, ProcRange& procs, const std::function<Ad()>& ad) {
  ProcRange run = first_named_run(cluster, owner, procs);
  if (run.count == 0 || !viewer_.sees_jobs(owner.user, viewer_.is_coordinator() ? text_of(ad(), attr::kAccount) : "")) {
    procs.count = 0;
    return {};
  }
  bool chosen = true;
  if (constraint_) {
    Ad job = ad();
    add_id(job, context_->identity.name, {cluster, run.first});
    if (!sees_private_ && owner.uid != caller_uid_) {
      for (const attr::Name name : attr::names_with(attr::kPrivate)) job.erase(name);
    }
    if (run.count > 1 && (constraint_->reads_randomness() || reads_any(job, {&*constraint_}, kProcAttributes))) {
      run = one_proc(run.first);
    }
    const auto seed = static_cast<uint64_t>(task_number({cluster, run.first}));
    const classad::Meter meter(allowance_);
    chosen =
        classad::evaluate(*constraint_, {.my = &job, .now = unix_seconds(context_->now.wall), .seed = seed}).is_true();
    if (meter.overrun() && unjudged_ == 0) first_unjudged_ = {cluster, run.first};
    if (meter.overrun()) unjudged_ += run.count;
  }
  procs = clip(procs, last_proc(run) + 1);
  return chosen ? run : ProcRange{};
}

Block* Selection::next_block() {
  if (names_only_ids()) {
    const auto named = ids_.lower_bound(cursor_.cluster);
    if (named == ids_.end()) return nullptr;
    int64_t lowest = kProcLimit;
    const int64_t from = named->first == cursor_.cluster ? cursor_.proc : 0;
    for (const ProcRange& procs : named->second) {
      if (const ProcRange rest = clip(procs, from); rest.count > 0) lowest = std::min(lowest, rest.first);
    }
    cursor_ = {named->first, lowest};
  }
  return context_->queue.next(cursor_);
}

bool Selection::walk(const std::function<bool(Block&, const ProcRange&)>& visit) {
  constexpr int64_t kPassWork = kReadWork / 16;
  do {
    Turns::spend(kPassWork);
    Block* block = next_block();
    if (block == nullptr) return true;
    const Cluster& cluster = *block->cluster;
    if (names_jobs() && !ids_.contains(cluster.number) && !users_.contains(cluster.owner->user)) {
      cursor_ = {cluster.number + 1, 0};
      continue;
    }
    ProcRange rest = cluster.number == cursor_.cluster ? clip(block->procs, cursor_.proc) : block->procs;
    const ProcRange run = take_run(cluster.number, *cluster.owner, rest, [&] {
      Turns::spend(kReadWork);
      return stored_ad(listed_text(*context_, *block), context_->queue.cluster_ad(cluster));
    });
    cursor_ = {cluster.number, rest.count > 0 ? rest.first : block->key().proc + 1};
    if (run.count == 0) continue;
    Turns::spend(kReadWork);
    if (!visit(*block, run)) break;
  } while (!context_->turns.is_over());
  return false;
}

std::vector<std::string> Selection::warnings() const {
  if (unjudged_ == 0) return {};
  return {fmt::format("{} job(s), such as {}, were left out: the constraint needs more work on them than is allowed",
                      unjudged_, to_string(first_unjudged_))};
}

void Selection::narrow(HistoryQuery& query) const {
  if (ids_.empty()) query.owners.assign(users_.begin(), users_.end());
  if (!users_.empty()) return;
  for (const auto& entry : ids_) query.clusters.push_back(entry.first);
  if (ids_.size() == 1 && ids_.begin()->second.size() == 1 && ids_.begin()->second.front().count == 1) {
    query.proc = ids_.begin()->second.front().first;
  }
}

}  // namespace allot::submit
