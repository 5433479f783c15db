// The cluster numbers given out lately, so that a submission that is sent again is known.
#pragma once

#include <deque>
#include <string>

#include <boost/unordered/unordered_flat_map.hpp>

#include "schema/proto/queue_records.h"

namespace allot::submit {

// Keeps a hash of each key, so a receipt that it finds has none.
class Receipts {
 public:
  void add(const Receipt& receipt);
  const Receipt* find(int64_t cluster) const;
  const Receipt* find(uint32_t uid, const std::string& idempotency_key) const;
  // Zero while none has been forgotten.
  int64_t forgotten_below() const { return forgotten_below_; }

 private:
  struct Entry {
    Receipt receipt;
    size_t key = 0;
  };
  using Entries = std::deque<Entry>;  // in order of cluster

  Entries recent_;
  // Numbers that were still only reserved when their turn came to be forgotten. A workflow fills its own last of all.
  Entries long_reserved_;
  boost::unordered_flat_map<size_t, int64_t> by_key_;
  int64_t forgotten_below_ = 0;
};

}  // namespace allot::submit
