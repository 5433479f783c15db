// A map by name whose copies share all that they have not changed.
#pragma once

#include <algorithm>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace allot {

// The entries lie in pages. Reaching one through a map that is not const gives that map its own copy of the page, so
// read through a const one. A reference to change an entry through must not be kept while the map is copied.
template <class T>
class SharedMap {
  using Page = std::map<std::string, T, std::less<>>;

 public:
  using value_type = typename Page::value_type;

  template <class Map, class Position>
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using difference_type = std::ptrdiff_t;
    using value_type = SharedMap::value_type;
    using reference = typename Position::reference;
    using pointer = typename Position::pointer;

    Iterator() = default;
    Iterator(Map* map, size_t page, Position at) : map_(map), page_(page), at_(at) {}
    Iterator(Map* map, size_t page) : map_(map), page_(page) {
      if (page < map->pages_.size()) at_ = map->page(page).begin();
    }

    reference operator*() const { return *at_; }
    pointer operator->() const { return &*at_; }
    Iterator& operator++() {
      if (++at_ == map_->pages_[page_]->end()) *this = {map_, page_ + 1};
      return *this;
    }
    Iterator operator++(int) { return std::exchange(*this, ++Iterator(*this)); }
    bool operator==(const Iterator& other) const { return page_ == other.page_ && at_ == other.at_; }

   private:
    friend SharedMap;

    Map* map_ = nullptr;
    size_t page_ = 0;
    Position at_{};
  };
  using iterator = Iterator<SharedMap, typename Page::iterator>;
  using const_iterator = Iterator<const SharedMap, typename Page::const_iterator>;

  iterator begin() { return {this, 0}; }
  iterator end() { return {this, pages_.size()}; }
  const_iterator begin() const { return {this, 0}; }
  const_iterator end() const { return {this, pages_.size()}; }
  bool empty() const { return pages_.empty(); }
  size_t size() const {
    size_t entries = 0;
    for (const auto& each : pages_) entries += each->size();
    return entries;
  }

  bool contains(std::string_view name) const { return find(name) != end(); }
  const_iterator find(std::string_view name) const {
    if (empty()) return end();
    const size_t number = page_of(name);
    const auto found = page(number).find(name);
    return found == page(number).end() ? end() : const_iterator(this, number, found);
  }
  iterator find(std::string_view name) {
    if (!contains(name)) return end();
    const size_t number = page_of(name);
    return {this, number, page(number).find(name)};
  }
  const T& at(const std::string& name) const { return pages_.at(page_of(name))->at(name); }
  T& at(const std::string& name) { return page(page_of(name)).at(name); }

  T& operator[](const std::string& name) {
    if (empty()) pages_.push_back(std::make_shared<Page>());
    const size_t number = page_of(name);
    Page& whole = page(number);
    T& entry = whole[name];
    if (whole.size() <= kMostInAPage) return entry;
    Page& upper = **pages_.insert(pages_.begin() + static_cast<ptrdiff_t>(number) + 1, std::make_shared<Page>());
    while (upper.size() < whole.size()) upper.insert(upper.begin(), whole.extract(std::prev(whole.end())));
    return entry;
  }
  void erase(const std::string& name) {
    if (!contains(name)) return;
    const size_t number = page_of(name);
    page(number).erase(name);
    if (pages_[number]->empty()) pages_.erase(pages_.begin() + static_cast<ptrdiff_t>(number));
  }
  void clear() { pages_.clear(); }

  // Calls visit(name, before, after) for each entry that differs in `later`. One that a map lacks is null.
  template <class Visit>
  void for_each_change(const SharedMap& later, const Visit& visit) const {
    for (const_iterator a = begin(), b = later.begin(); a != end() || b != later.end();) {
      if (b == later.end() || (a != end() && a->first < b->first)) {
        visit(a->first, &a->second, static_cast<const T*>(nullptr));
        ++a;
      } else if (a == end() || b->first < a->first) {
        visit(b->first, static_cast<const T*>(nullptr), &b->second);
        ++b;
      } else if (&*a == &*b) {
        a = {this, a.page_ + 1};
        b = {&later, b.page_ + 1};
      } else {
        if (a->second != b->second) visit(a->first, &a->second, &b->second);
        ++a;
        ++b;
      }
    }
  }
  bool operator==(const SharedMap& other) const {
    bool is_same = true;
    for_each_change(other, [&](const std::string&, const T*, const T*) { is_same = false; });
    return is_same;
  }

 private:
  static constexpr size_t kMostInAPage = 64;

  // The last that begins no later than `name`, or else the first.
  size_t page_of(std::string_view name) const {
    if (pages_.size() < 2) return 0;
    const auto begins_by = [&](const auto& each) { return each->begin()->first <= name; };
    return std::partition_point(pages_.begin() + 1, pages_.end(), begins_by) - pages_.begin() - 1;
  }
  const Page& page(size_t number) const { return *pages_[number]; }
  Page& page(size_t number) {
    std::shared_ptr<Page>& kept = pages_.at(number);
    if (kept.use_count() > 1) kept = std::make_shared<Page>(*kept);
    return *kept;
  }

  std::vector<std::shared_ptr<Page>> pages_;  // in order, and none empty
};

}  // namespace allot
