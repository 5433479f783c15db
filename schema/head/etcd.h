// The keys and leases of an etcd cluster, beneath one pool's prefix.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/settings.h"

namespace allot::head {

struct KeyValue {
  std::string key;
  std::string value;
  int64_t created = 0;  // the revision
  int64_t lease = 0;
};

// From `first` up to but not including `end`.
struct KeyRange {
  std::string first;
  std::string end;
};
KeyRange keys_beneath(const std::string& folder);

// All of it is done, if every condition holds, or none.
struct Transaction {
  std::vector<std::pair<std::string, int64_t>> if_created;  // 0 for a key that must not exist
  std::vector<std::pair<std::string, std::string>> if_value;
  std::vector<KeyValue> put;
  std::vector<KeyRange> erase;
};

// Calls block, and one thread makes them at a time. Reads see every write that was done before they began. An error is
// one that a retry may help, and a write that ends in one may have been done, or may yet be.
class Etcd {
 public:
  virtual ~Etcd() = default;

  // In the order of their keys. A `limit` of 0 is none.
  virtual Result<std::vector<KeyValue>> read(const KeyRange& range, int64_t limit) = 0;
  // Whether the conditions held. It may be tried more than once, so they may fail because it has been done.
  virtual Result<bool> commit(const Transaction& transaction) = 0;
  // Lets etcd free the space of what has been replaced or erased so far.
  virtual Status compact() = 0;

  virtual Result<int64_t> grant_lease(Seconds length) = 0;
  // Whether the lease still existed.
  virtual Result<bool> renew_lease(int64_t lease) = 0;
  virtual Status revoke_lease(int64_t lease) = 0;

  Result<std::optional<std::string>> get(const std::string& key);
};

// Whether etcd refused a write because its database has reached its quota.
bool is_out_of_space(const Error& error);

// Speaks to etcd's JSON gateway. A member that fails, or is silent for `patience`, is passed over for the next.
std::unique_ptr<Etcd> connect_etcd(const HeadSettings& settings, Millis patience);

}  // namespace allot::head
