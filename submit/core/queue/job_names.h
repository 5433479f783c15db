// How many jobs are queued under each name, for the dependency `singleton`.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace allot::submit {

class JobNames {
 public:
  using Key = std::tuple<uint32_t, std::string, int64_t>;  // owner, name and cluster
  using Counts = std::map<Key, int64_t>;
  using Entry = Counts::value_type;

  // The caller keeps its count. It lasts until release() finds that at zero.
  Entry& entry(Key key) { return *counts_.try_emplace(std::move(key)).first; }
  void note_if_unused(const Entry& entry);
  // Drops the entries that were noted and are still unused, and gives `on_next` the next cluster with each name.
  void release(const std::function<void(int64_t cluster)>& on_next);

  // Whether an earlier cluster of the owner's has a job of this name.
  bool has_earlier(uint32_t owner, std::string_view name, int64_t cluster) const;
  const Counts& counts() const { return counts_; }

 private:
  Counts counts_;
  std::vector<Key> unused_;
};

}  // namespace allot::submit
