#include "tests/naive_matcher/earmark.h"

#include <algorithm>

#include "tests/naive_matcher/victims.h"

namespace allot::naive {
namespace {

// A job leaves its machine at its time limit, or when the waiting one may preempt it.
WallTime gives_back(const Pool& pool, const Group& group, const Limit& limit, const Job& job) {
  return limit.kind == Limit::Kind::machine ? std::min(job.ends, preemptable_at(pool, group, job)) : job.ends;
}

using Earmarks = std::vector<Earmark>;

int64_t room_at(const Pool& pool, const Group& group, const Limit& limit, WallTime moment, const Earmarks& earlier) {
  int64_t room = limit.maximum;
  for (const auto& [job, amount] : limit.holders)
    room -= runs_past(gives_back(pool, group, limit, *job), moment) ? amount : 0;
  for (const Earmark& earmark : earlier) room -= earmark.takes(limit.name, moment);
  return room;
}

// `moment` if the job fits then, and otherwise the next at which it might.
WallTime next_chance(const Pool& pool, const Group& group, const Limits& limits, WallTime moment,
                     const Earmarks& earlier) {
  for (const Limit& limit : limits) {
    const auto is_delayed = [&](const Earmark& earmark) {
      return earmark.is_delayed_by(limit, moment, group.end_if_started(moment));
    };
    if (limit.wanted == 0 ||
        (limit.wanted <= room_at(pool, group, limit, moment, earlier) && std::ranges::none_of(earlier, is_delayed)))
      continue;
    WallTime next = limit.ends;
    for (const Earmark& earmark : earlier) {
      if (earmark.ends() > moment) next = std::min(next, earmark.ends());
    }
    for (const auto& holder : limit.holders) {
      const WallTime ends = gives_back(pool, group, limit, *holder.first);
      if (ends > moment) next = std::min(next, ends);
    }
    return next;
  }
  return moment;
}

Limits limits_at(const Pool& pool, const Placement& placement, WallTime now, WallTime start) {
  Limits limits = machine_limits(pool, placement);

  for (Limit& limit : set_aside_limits(pool, placement, now, start)) limits.push_back(std::move(limit));
  return limits;
}

WallTime earliest_start(const Pool& pool, const Placement& placement, const Limits& tokens, WallTime now, WallTime from,
                        const Earmarks& earlier) {
  WallTime next =
      reserved_until(pool, placement, from)
          .value_or(next_chance(pool, *placement.group, limits_at(pool, placement, now, from), from, earlier));
  if (next == from && !earlier.empty()) next = next_chance(pool, *placement.group, tokens, from, earlier);
  return next == from ? from : earliest_start(pool, placement, tokens, now, next, earlier);
}

// In thousandths of each amount wanted.
int64_t lacking(const Pool& pool, const Placement& placement) {
  const Size& size = placement.way->size;
  const Size& free = pool.nodes()[placement.node].free;
  double sum = 0;
  for (size_t i = 0; i < kFirstGpu; ++i) {
    if (size[i] > 0 && size[i] > free[i]) sum += static_cast<double>(size[i] - free[i]) / static_cast<double>(size[i]);
  }
  return static_cast<int64_t>(sum * 1000);
}

// With no start to foresee, it takes the GPUs that jobs with no time limit hold least of.
Placement on_gpus_that_come_free(const Pool& pool, const Placement& placement, const Earmarks& earlier) {
  const Node& node = pool.nodes()[placement.node];
  Size room{};
  const Limits limits = machine_limits(pool, placement);
  auto limit = limits.begin();
  for (size_t i = 0; i < room.size(); ++i) {
    if (node.capacity[i] > 0) room[i] = room_at(pool, *placement.group, *limit++, kNever, earlier);
  }
  const std::vector<Placement> ways = pool.placements(*placement.group, placement.node, room);
  return *std::ranges::find_if(ways,
                               [&](const Placement& other) { return other.way->charged == placement.way->charged; });
}

}  // namespace

std::optional<Earmark> Earmark::plan(const Pool& pool, Group& group, WallTime now, const Earmarks& earlier) {
  if (is_stopped(pool, group.asked, false)) return std::nullopt;
  Limits tokens = rule_limits(pool, group.asked);
  std::erase_if(tokens, [](const Limit& limit) { return limit.kind != Limit::Kind::token; });
  WallTime from = now;
  for (WallTime next; (next = next_chance(pool, group, tokens, from, earlier)) != from;) from = next;

  std::optional<Placement> best;
  std::pair<WallTime, int64_t> best_prospect;
  for (size_t node = 0; node < pool.nodes().size(); ++node) {
    if (!may_use(pool, group, pool.nodes()[node], now)) continue;
    for (const Placement& placement : pool.placements(group, node, pool.nodes()[node].capacity)) {
      if (is_stopped(pool, *placement.way, false) || is_ruled_out(pool, placement, now)) continue;
      const WallTime start = earliest_start(pool, placement, tokens, now, from, earlier);
      const std::pair prospect(start, start == kNever ? lacking(pool, placement) : 0);
      if (best && best_prospect <= prospect) continue;
      best = placement;
      best_prospect = prospect;
    }
  }
  if (!best) return std::nullopt;
  if (best_prospect.first == kNever) best = on_gpus_that_come_free(pool, *best, earlier);
  Earmark earmark;
  earmark.start_ = best_prospect.first;
  earmark.ends_ = group.end_if_started(earmark.start_);
  for (const Limits& limits : {tokens, limits_at(pool, *best, now, earmark.start_)}) {
    for (const Limit& limit : limits) {
      earmark.spare_[limit.name] = room_at(pool, group, limit, earmark.start_, earlier) - limit.wanted;
      earmark.needs_[limit.name] = limit.wanted;
    }
  }
  return earmark;
}

bool Earmark::is_delayed_by(const Limits& limits, WallTime ends) const {
  return runs_past(ends, start_) && std::any_of(limits.begin(), limits.end(), [&](const Limit& limit) {
           return limit.wanted > 0 && spare_.contains(limit.name) && limit.wanted > spare_.at(limit.name);
         });
}

int64_t Earmark::takes(const std::string& limit, WallTime moment) const {
  return start_ <= moment && runs_past(ends_, moment) && needs_.contains(limit) ? needs_.at(limit) : 0;
}

bool Earmark::is_delayed_by(const Limit& limit, WallTime start, WallTime ends) const {
  return start < start_ && is_delayed_by({limit}, ends);
}

void Earmark::make_room_for(const Earmark& later) {
  for (auto& [limit, spare] : spare_) spare -= later.takes(limit, start_);
}

void Earmark::start_beside(const Limits& limits, WallTime ends) {
  for (const Limit& limit : limits) {
    if (runs_past(ends, start_) && spare_.contains(limit.name)) spare_[limit.name] -= limit.wanted;
  }
}

}  // namespace allot::naive
