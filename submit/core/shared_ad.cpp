#include "submit/core/shared_ad.h"

namespace allot::submit {

SharedAd::SharedAd(AttributePool& pool, const AdText& text) : pool_(&pool) {
  attributes_.reserve(text.size());
  for (const auto& [name, expression] : text) {
    auto& entry = *pool.try_emplace(name + '=' + expression).first;
    ++entry.second;
    attributes_.push_back(&entry);
  }
}

SharedAd& SharedAd::operator=(SharedAd&& other) noexcept {
  std::swap(pool_, other.pool_);
  attributes_.swap(other.attributes_);
  return *this;
}

SharedAd::~SharedAd() {
  for (auto* entry : attributes_) {
    if (--entry->second == 0) pool_->erase(pool_->find(entry->first));
  }
}

AdText SharedAd::text() const {
  AdText text;
  for (const auto* entry : attributes_) {
    const size_t equals = entry->first.find('=');
    text.emplace_hint(text.end(), entry->first.substr(0, equals), entry->first.substr(equals + 1));
  }
  return text;
}

}  // namespace allot::submit
