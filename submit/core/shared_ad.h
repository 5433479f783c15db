// The text of ads, kept so that an attribute that many of them have, such as an environment, is in memory once.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "schema/values.h"

namespace allot::submit {

// By "NAME=EXPRESSION", how many ads have it. It must outlive them.
using AttributePool = std::unordered_map<std::string, int64_t>;

class SharedAd {
 public:
  SharedAd() = default;
  // No name holds '='.
  SharedAd(AttributePool& pool, const AdText& text);
  SharedAd(SharedAd&& other) noexcept = default;
  SharedAd& operator=(SharedAd&& other) noexcept;
  ~SharedAd();

  AdText text() const;

 private:
  AttributePool* pool_ = nullptr;
  std::vector<AttributePool::value_type*> attributes_;
};

}  // namespace allot::submit
