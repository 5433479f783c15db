#include "submit/core/queue/receipts.h"

#include <algorithm>

namespace allot::submit {
namespace {

constexpr size_t kReceiptsKept = 20'000;

size_t receipt_key(uint32_t uid, const std::string& idempotency_key) {
  return idempotency_key.empty() ? 0 : std::hash<std::string>{}(idempotency_key) + uid;
}

auto receipt_from(auto& entries, int64_t cluster) {
  return std::ranges::lower_bound(entries, cluster, {}, [](const auto& entry) { return entry.receipt.cluster; });
}

}  // namespace

void Receipts::add(const Receipt& receipt) {
  Entry entry{{.cluster = receipt.cluster, .uid = receipt.uid, .count = receipt.count},
              receipt_key(receipt.uid, receipt.idempotency_key)};
  if (entry.key != 0) by_key_[entry.key] = receipt.cluster;
  Entries& home = receipt.cluster < forgotten_below_ ? long_reserved_ : recent_;
  if (const auto place = receipt_from(home, receipt.cluster);
      place != home.end() && place->receipt.cluster == receipt.cluster) {
    *place = std::move(entry);
  } else {
    home.insert(place, std::move(entry));
  }
  for (Entries* entries : {&recent_, &long_reserved_}) {
    if (entries->size() <= kReceiptsKept) continue;
    const Entry& oldest = entries->front();
    forgotten_below_ = std::max(forgotten_below_, oldest.receipt.cluster + 1);
    if (entries == &recent_ && oldest.receipt.count == 0) long_reserved_.push_back(oldest);
    by_key_.erase(oldest.key);
    entries->pop_front();
  }
}

const Receipt* Receipts::find(int64_t cluster) const {
  const Entries& home = cluster < forgotten_below_ ? long_reserved_ : recent_;
  const auto found = receipt_from(home, cluster);
  return found == home.end() || found->receipt.cluster != cluster ? nullptr : &found->receipt;
}

const Receipt* Receipts::find(uint32_t uid, const std::string& idempotency_key) const {
  const auto found = by_key_.find(receipt_key(uid, idempotency_key));
  const Receipt* receipt = found == by_key_.end() ? nullptr : find(found->second);
  return receipt != nullptr && receipt->uid == uid ? receipt : nullptr;
}

}  // namespace allot::submit
