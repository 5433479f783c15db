#include "negotiator/scheduler/ways.h"

#include <cmath>

#include "config/rules/terms.h"
#include "schema/resources/amount.h"
#include "schema/resources/gres.h"

namespace allot::negotiator::scheduling {
namespace {

// Ways to split a request among types grow quickly with the number of types. The least mixed are kept.
constexpr size_t kMostWays = 64;

bool asked_row(const Bid& bid, const SlotClass& kind, Row& row) {
  row.assign(kind.capacity.size(), 0);
  for (const Want& want : bid.wants()) {
    const int32_t column = kind.column(want.id);
    if (column < 0 || want.amount > kind.capacity[column]) return false;
    row[column] = want.amount;
  }
  return true;
}

int64_t of_any_type(const Row& row, const TypedResource& resource) {
  int64_t amount = row[resource.total];
  for (const size_t type : resource.types) amount -= row[type];
  return amount;
}

bool is_plain(const Bid& bid, const Fit& fit, const Row& asked) {
  const SlotClass& kind = *fit.kind;
  if (!kind.partitionable || bid.lane->exclusive || bid.group->shape->request.all_memory || fit.tokens != nullptr)
    return false;
  return std::none_of(kind.typed.begin(), kind.typed.end(),
                      [&](const TypedResource& resource) { return of_any_type(asked, resource) > 0; });
}

// Deals `left` among the types from `first` on, in whole units.
void split_among(const SlotClass& kind, std::span<const size_t> types, int64_t left, Row& row, std::vector<Row>& rows) {
  if (left <= 0) return rows.push_back(row);
  if (types.empty()) return;
  const size_t column = types.front();
  const int64_t asked = row[column];
  for (int64_t taken = std::min(left, kind.capacity[column] - asked); rows.size() < kMostWays * kMostWays;
       taken = std::max<int64_t>(taken - Amount::kScale, 0)) {
    row[column] = asked + taken;
    const size_t found = rows.size();
    split_among(kind, types.subspan(1), left - taken, row, rows);
    // If the other types cannot make up the rest, they cannot make up more.
    if (taken <= 0 || rows.size() == found) break;
  }
  row[column] = asked;
}

std::vector<Row> given_rows(const Pool& pool, const Bid& bid, const SlotClass& kind, Row asked) {
  const bool all_memory = bid.group->shape->request.all_memory;
  for (size_t i = 0; i + 1 < asked.size(); ++i) {
    const bool whole = i == kMemoryColumn ? all_memory : bid.lane->exclusive;
    if (whole || !kind.partitionable) asked[i] = kind.capacity[i];
  }
  if (all_memory && kind.partitionable) {
    const auto most = config::most_memory(*pool.rules, bid.lane->facts.partition, Amount{asked[kCpuColumn]});
    if (most) asked[kMemoryColumn] = std::min(asked[kMemoryColumn], most->ticks);
  }
  std::vector<Row> rows{asked};
  for (const TypedResource& resource : kind.typed) {
    std::vector<Row> split;
    for (Row& row : rows) split_among(kind, resource.types, of_any_type(row, resource), row, split);
    const auto mixed = [](const Row& row) {
      return std::count_if(row.begin(), row.end(), [](int64_t n) { return n > 0; });
    };
    std::stable_sort(split.begin(), split.end(), [&](const Row& a, const Row& b) { return mixed(a) < mixed(b); });
    split.resize(std::min(split.size(), kMostWays));
    rows = std::move(split);
  }
  return rows;
}

// Those of the smallest machine that could hold the job, or 0.
int64_t fewest_cpus_if_exclusive(const Bid& bid) {
  if (!bid.lane->exclusive) return 0;
  int64_t fewest = 0;
  Row asked;
  for (const Fit& fit : bid.lane->match->fits) {
    const int64_t cpus = fit.kind->capacity[kCpuColumn];
    if ((fewest == 0 || cpus < fewest) && asked_row(bid, *fit.kind, asked)) fewest = cpus;
  }
  return fewest;
}

Tres with_tokens_and_billing(const Pool& pool, const Bid& bid, Tres charged, const Fit* first) {
  const Shape& shape = *bid.group->shape;
  add_to(charged, first != nullptr && first->tokens != nullptr ? first->tokens->tokens : shape.request.tokens);
  charged["node"] = Amount::whole(shape.machines());
  const double billing = std::floor(pool.rules->billing(bid.lane->facts.partition, charged));
  charged["billing"] = amount_from(billing).value_or(kLargestAmount);
  return charged;
}

}  // namespace

std::span<const Way> ways_of(Pool& pool, Bid& bid, const Fit& fit, Way& scratch) {
  const Shape& shape = *bid.group->shape;
  if (!asked_row(bid, *fit.kind, scratch.want)) return {};
  if (is_plain(bid, fit, scratch.want)) return {&scratch, 1};
  const auto [at, is_new] = bid.ways().try_emplace(fit.kind);
  if (!is_new) return at->second;
  for (Row& row : given_rows(pool, bid, *fit.kind, scratch.want)) {
    TariffPtr tariff;
    if (shape.machines() == 1) {
      tariff = pool.ledger.price(bid.lane->facts, with_tokens_and_billing(pool, bid, fit.kind->tres_of(row), &fit),
                                 pool.now);
    }
    at->second.push_back({std::move(row), std::move(tariff)});
  }
  return at->second;
}

Tres charged_on(const Pool& pool, const Bid& bid, const Seats& seats) {
  Tres charged;
  if (seats.empty()) {
    const int64_t machines = bid.group->shape->machines();
    for (const Want& want : bid.wants()) {
      const std::string name(pool.hosts.resource_name(want.id));
      charged[name] = amount_on_machines(name, Amount{want.amount}, machines);
    }
    if (const int64_t cpus = fewest_cpus_if_exclusive(bid); cpus > 0)
      charged["cpu"] = amount_on_machines("cpu", Amount{cpus}, machines);
    return with_tokens_and_billing(pool, bid, std::move(charged), nullptr);
  }
  charged = seats.front().slot->kind->tres_of(seats.front().want);
  for (size_t i = 1; i < seats.size(); ++i) add_to(charged, seats[i].slot->kind->tres_of(seats[i].want));
  return with_tokens_and_billing(pool, bid, std::move(charged), bid.lane->match->fit_of(*seats.front().slot->kind));
}

TariffPtr price_on(Pool& pool, const Bid& bid, const Seats& seats) {
  return pool.ledger.price(bid.lane->facts, charged_on(pool, bid, seats), pool.now);
}

Seats take_machines(const Bid& bid, const std::vector<Seat>& ordered) {
  const Shape& shape = *bid.group->shape;
  const auto count = static_cast<size_t>(shape.machines());
  const std::set<std::string_view> required(shape.request.required_nodes.begin(), shape.request.required_nodes.end());
  std::unordered_set<const Host*> used;
  Seats seats;
  for (const Seat& seat : ordered) {
    const Host* host = seat.slot->host;
    if (seats.size() < count && required.contains(host->machine.name) && used.insert(host).second)
      seats.push_back(seat);
  }
  if (seats.size() < std::min(count, required.size())) return {};
  for (const Seat& seat : ordered) {
    if (seats.size() < count && used.insert(seat.slot->host).second) seats.push_back(seat);
  }
  return seats.size() == count ? seats : Seats{};
}

}  // namespace allot::negotiator::scheduling
