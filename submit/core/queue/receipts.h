// The cluster numbers given out lately, so that a submission that is sent again is known.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "schema/proto/queue_records.h"

namespace allot::submit {

class Receipts {
 public:
  void add(const Receipt& receipt);
  const Receipt* find(int64_t cluster) const;
  const Receipt* find(uint32_t uid, const std::string& idempotency_key) const;
  // Zero while none has been forgotten.
  int64_t forgotten_below() const { return forgotten_below_; }

 private:
  std::map<int64_t, Receipt> by_cluster_;
  std::map<std::pair<uint32_t, std::string>, int64_t> by_key_;
  int64_t forgotten_below_ = 0;
};

}  // namespace allot::submit
