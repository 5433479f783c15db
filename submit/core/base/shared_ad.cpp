#include "submit/core/base/shared_ad.h"

#include "schema/classad/meter.h"

namespace allot::submit {

SharedText::SharedText(TextPool& pool, std::string text)
    : entry_(&*pool.texts_.try_emplace(std::move(text), TextPool::Use{&pool}).first) {
  ++entry_->second.holders;
}

SharedText& SharedText::operator=(SharedText&& other) noexcept {
  std::swap(entry_, other.entry_);
  return *this;
}

SharedText::~SharedText() {
  if (entry_ == nullptr || --entry_->second.holders > 0) return;
  TextPool::Texts& texts = entry_->second.pool->texts_;
  texts.erase(texts.find(entry_->first));
}

SharedAd::SharedAd(TextPool& pool, const AdText& text) {
  attributes_.reserve(text.size());
  for (const auto& [name, expression] : text) attributes_.emplace_back(pool, name + '=' + expression);
}

AdView SharedAd::view() const {
  AdView view;
  view.reserve(attributes_.size());
  for (const SharedText& attribute : attributes_) {
    const std::string_view both = attribute.view();
    const size_t equals = both.find('=');
    view.emplace_back(both.substr(0, equals), both.substr(equals + 1));
  }
  return view;
}

AdText SharedAd::text() const {
  AdText text;
  for (const auto& [name, expression] : view()) {
    classad::Meter::charge(name.size() + expression.size());
    text.emplace_hint(text.end(), name, expression);
  }
  return text;
}

}  // namespace allot::submit
