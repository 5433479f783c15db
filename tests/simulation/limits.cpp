#include "tests/simulation/limits.h"

#include <algorithm>

#include "schema/base/text.h"

namespace allot::faults {
namespace {

bool has_ended(const Reservation& reservation, WallTime now) {
  return reservation.duration && now >= reservation.start + *reservation.duration;
}

}  // namespace

Limits::Limits(const Policy& policy) : reservations_(policy.accounts.reservations) {
  maximums_[{"fast_gpus"}] = kA100sOfAUser;
  for (const auto& [token, limit] : policy.settings.tokens.limits) maximums_[{token}] = limit.maximum.floor();
  for (const auto& [name, qos] : policy.accounts.qos) {
    for (const StoredLimit& limit : qos.limits) maximums_[{limit.name, name}] = limit.maximum.floor();
  }
  for (const auto& [name, account] : policy.accounts.accounts) {
    parents_[name] = account.parent;
    for (const StoredLimit& limit : account.association.limits) maximums_[{limit.name, name}] = limit.maximum.floor();
  }
}

void Limits::add(Counts& counts, const Submission& asked, const Share& share) const {
  for (const auto& [token, amount] : share.tokens) counts[{token}] += amount;
  if (share.a100s > 0) counts[{"fast_gpus", "", asked.user}] += share.a100s;
  ++counts[{"MaxJobsPerUser", asked.qos, asked.user}];
  for (std::string account = asked.account; !account.empty(); account = parents_.at(account)) {
    counts[{"GrpTRES", account}] += share.cpus;
  }
}

std::optional<int64_t> Limits::maximum(const Counter& counter) const {
  const auto found = maximums_.find({counter.limit, counter.home});
  return found == maximums_.end() ? std::nullopt : std::optional(found->second);
}

bool Limits::is_open(const std::string& reservation, WallTime now) const {
  const auto found = reservations_.find(reservation);
  return found != reservations_.end() && found->second.start <= now && !has_ended(found->second, now);
}

bool Limits::has_machine(const std::string& reservation, std::string_view machine) const {
  const auto found = reservations_.find(reservation);
  return found != reservations_.end() && contains(found->second.nodes, machine);
}

bool Limits::is_reserved_against(std::string_view machine, const std::string& own, std::optional<Seconds> time_limit,
                                 WallTime now) const {
  return std::ranges::any_of(reservations_, [&](const auto& entry) {
    const Reservation& reservation = entry.second;
    return reservation.name != own && contains(reservation.nodes, machine) && !has_ended(reservation, now) &&
           (!time_limit || now + *time_limit > reservation.start);
  });
}

}  // namespace allot::faults
