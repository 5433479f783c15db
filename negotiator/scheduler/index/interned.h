// Shared values by key, which are dropped some time after their last user lets go.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>

namespace allot::negotiator::scheduling {

template <class T>
class Interned {
 public:
  // `make` returns a shared_ptr, and is called only if the key is new.
  template <class Make>
  const std::shared_ptr<T>& get(const std::string& key, const Make& make) {
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    if (values_.size() >= sweep_at_) sweep();
    return values_.emplace(key, make()).first->second;
  }

  void sweep() {
    std::erase_if(values_, [](const auto& entry) { return entry.second.use_count() == 1; });
    sweep_at_ = 2 * values_.size() + kSmallest;
  }

  void drop_if(const auto& is_unwanted) {
    std::erase_if(values_, [&](const auto& entry) { return is_unwanted(*entry.second); });
  }
  void clear() { values_.clear(); }
  auto begin() const { return values_.begin(); }
  auto end() const { return values_.end(); }

 private:
  static constexpr size_t kSmallest = 256;

  std::unordered_map<std::string, std::shared_ptr<T>> values_;
  size_t sweep_at_ = kSmallest;
};

}  // namespace allot::negotiator::scheduling
