#include "submit/core/queue/receipts.h"

namespace allot::submit {
namespace {

constexpr size_t kReceiptsKept = 20'000;

}  // namespace

void Receipts::add(const Receipt& receipt) {
  by_cluster_[receipt.cluster] = receipt;
  if (!receipt.idempotency_key.empty()) by_key_[{receipt.uid, receipt.idempotency_key}] = receipt.cluster;
  if (by_cluster_.size() <= kReceiptsKept) return;
  const Receipt oldest = std::move(by_cluster_.extract(by_cluster_.begin()).mapped());
  by_key_.erase({oldest.uid, oldest.idempotency_key});
  forgotten_below_ = oldest.cluster + 1;
}

const Receipt* Receipts::find(int64_t cluster) const {
  const auto found = by_cluster_.find(cluster);
  return found == by_cluster_.end() ? nullptr : &found->second;
}

const Receipt* Receipts::find(uint32_t uid, const std::string& idempotency_key) const {
  const auto found = by_key_.find({uid, idempotency_key});
  return found == by_key_.end() ? nullptr : find(found->second);
}

}  // namespace allot::submit
