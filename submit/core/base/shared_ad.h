// Text that many jobs have, such as an environment or a reason, kept in memory once.
#pragma once

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "schema/base/values.h"

namespace allot::submit {

// It must outlive the texts that it holds.
class TextPool {
 private:
  friend class SharedText;

  struct Use {
    TextPool* pool = nullptr;
    int64_t holders = 0;
  };
  using Texts = std::unordered_map<std::string, Use>;

  Texts texts_;
};

// The size of a pointer. Equal texts of one pool have the same address.
class SharedText {
 public:
  SharedText() = default;
  SharedText(TextPool& pool, std::string text);
  SharedText(SharedText&& other) noexcept : entry_(std::exchange(other.entry_, nullptr)) {}
  SharedText& operator=(SharedText&& other) noexcept;
  ~SharedText();

  std::string_view view() const { return entry_ == nullptr ? std::string_view() : entry_->first; }

 private:
  TextPool::Texts::value_type* entry_ = nullptr;
};

// The names and expressions of an AdText, in its order.
using AdView = std::vector<std::pair<std::string_view, std::string_view>>;

// Shares each attribute by itself.
class SharedAd {
 public:
  SharedAd() = default;
  // No name holds '='.
  SharedAd(TextPool& pool, const AdText& text);

  AdView view() const;
  AdText text() const;

 private:
  std::vector<SharedText> attributes_;
};

}  // namespace allot::submit
