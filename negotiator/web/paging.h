// The parameters sort, offset and limit, for a table that the negotiator has whole.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "negotiator/web/exchange.h"

namespace allot::web {

template <class Row>
class Paging {
 public:
  using Key = std::pair<double, std::string_view>;
  using Orders = std::map<std::string, Key (*)(const Row&)>;

  static Result<Paging> of(const Exchange& exchange, const Orders& orders) {
    Paging paging;
    ALLOT_ASSIGN(paging.offset_, exchange.number("offset", 0, 0, INT32_MAX));
    ALLOT_ASSIGN(paging.limit_, exchange.number("limit", INT32_MAX, 1, INT32_MAX));
    const std::string sort = exchange.request.parameter("sort");
    if (sort.empty()) return paging;
    paging.descending_ = sort.starts_with('-');
    std::vector<std::string> names;
    for (const auto& [name, key] : orders) {
      if (name == sort.substr(paging.descending_ ? 1 : 0)) paging.key_ = key;
      names.push_back(name);
    }
    if (paging.key_ == nullptr)
      return fail("sort: '{}' is not one of {}, or one of them after a minus", sort, join(names, ", "));
    return paging;
  }

  // Rows that tie keep their order.
  void sort(std::vector<Row>& rows) const {
    if (key_ == nullptr) return;
    std::vector<std::pair<Key, Row*>> keyed;
    keyed.reserve(rows.size());
    for (Row& row : rows) keyed.emplace_back(key_(row), &row);
    std::stable_sort(keyed.begin(), keyed.end(),
                     [&](const auto& a, const auto& b) { return descending_ ? b.first < a.first : a.first < b.first; });
    std::vector<Row> sorted;
    sorted.reserve(rows.size());
    for (const auto& entry : keyed) sorted.push_back(std::move(*entry.second));
    rows = std::move(sorted);
  }

  // Leaves only the page, and returns how many rows there were.
  int64_t cut(std::vector<Row>& rows) const {
    const int64_t total = std::ssize(rows);
    rows.resize(std::min(total, offset_ + limit_));
    rows.erase(rows.begin(), rows.begin() + std::min(total, offset_));
    return total;
  }

 private:
  Key (*key_)(const Row&) = nullptr;
  bool descending_ = false;
  int64_t offset_ = 0;
  int64_t limit_ = 0;
};

// For a list that has no place for its total.
inline void send_page(const Exchange& exchange, const Json& rows, int64_t total) {
  exchange.respond({.body = as_text(rows), .headers = fmt::format("X-Total-Count: {}\r\n", total)});
}

}  // namespace allot::web
