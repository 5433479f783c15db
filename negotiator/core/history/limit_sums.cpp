#include "negotiator/core/history/limit_sums.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

namespace allot::negotiator::history {
namespace {

PartySums& party_in(LimitSums& sums, const std::string& user, const std::string& account) {
  const auto is_before = [&](const PartySums& party) {
    return std::tie(party.user, party.account) < std::tie(user, account);
  };
  const auto at = std::partition_point(sums.parties.begin(), sums.parties.end(), is_before);
  const bool is_listed = at != sums.parties.end() && at->user == user && at->account == account;
  return is_listed ? *at : *sums.parties.insert(at, {user, account});
}

LimitSums second_at(const LimitTerms& terms, int64_t held, int64_t waiting) {
  const Amount used{std::max<int64_t>(held, 0)};
  const Amount taken{wrapping_sum(used.ticks, terms.outside.ticks)};
  const bool is_full = terms.maximum && taken >= *terms.maximum;
  return {.available_s = terms.maximum.value_or(Amount{}).real(),
          .used_s = used.real(),
          .outside_s = terms.outside.real(),
          .full_s = is_full ? 1.0 : 0.0,
          .waited_s = static_cast<double>(waiting),
          .kept_s = terms.maximum && !is_full && waiting > 0 ? terms.maximum->real() - taken.real() : 0,
          .maximum = terms.maximum,
          .peak = used,
          .peak_with_outside = taken,
          .peak_waiting = waiting};
}

// One figure that is summed only when it changes or its entry ends, so that a change costs the same however many users
// a limit has.
struct LevelMeter {
  int64_t level = 0;
  RecordTime since{};
  double area = 0;
  int64_t peak = 0;

  void add(RecordTime time, int64_t change) {
    if (time > since && level > 0) {
      area += static_cast<double>(level) * in_seconds(time - since);
      peak = std::max(peak, level);
    }
    since = time;
    level = wrapping_sum(level, change);
  }
  void restart() { *this = {level, since}; }
};

class ChangeSweep {
 public:
  ChangeSweep(LimitLevels& levels, const Boundaries& boundaries, std::vector<LimitEntry>& entries)
      : levels_(levels), boundaries_(boundaries), entries_(entries), open_{.from = levels.time} {
    for (const PartyLevels& party : std::exchange(levels.parties, {}))
      apply({.user = party.user, .account = party.account, .used = party.used, .waiting = party.waiting});
  }

  void run_to(RecordTime time) {
    if (time <= levels_.time) return;
    if (const RecordTime boundary = boundaries_.after(open_.from); boundary <= time) {
      if (levels_.time > open_.from) end_entry(boundary);
      end_entry(boundaries_.up_to(time));
    }
    accrue(time);
  }

  void apply(const LimitChange& change) {
    if (change.terms) levels_.terms = *change.terms;
    if (change.used == Amount{} && change.waiting == 0) return;
    PartyMeters& party = parties_[{change.user, change.account}];
    party.waiting.add(levels_.time, change.waiting);
    for (LevelMeter* meter : {&party.used, &users_[change.user], &accounts_[change.account]})
      meter->add(levels_.time, change.used.ticks);
    used_ = wrapping_sum(used_, change.used.ticks);
    waiting_ = wrapping_sum(waiting_, change.waiting);
  }

  void finish() {
    end_entry(levels_.time);
    for (const auto& [names, party] : parties_) {
      if (!party.is_idle())
        levels_.parties.push_back({names.first, names.second, Amount{party.used.level}, party.waiting.level});
    }
  }

 private:
  struct PartyMeters {
    LevelMeter used;
    LevelMeter waiting;
    bool is_idle() const { return used.level == 0 && waiting.level == 0; }
  };

  void accrue(RecordTime time) {
    if (time <= levels_.time) return;
    open_.steady = levels_.time == open_.from;
    add_sums(open_.sums, second_at(levels_.terms, used_, waiting_), in_seconds(time - levels_.time), false);
    levels_.time = time;
  }

  void end_entry(RecordTime time) {
    if (time <= open_.from) return;
    accrue(time);
    for (auto* meters : {&users_, &accounts_}) {
      for (auto& entry : *meters) entry.second.add(time, 0);
    }
    for (auto& [names, party] : parties_) {
      party.used.add(time, 0);
      party.waiting.add(time, 0);
      if (party.used.area > 0 || party.waiting.area > 0) {
        open_.sums.parties.push_back({names.first, names.second, party.used.area / Amount::kScale, party.waiting.area,
                                      Amount{users_[names.first].peak}, Amount{accounts_[names.second].peak}});
      }
      party.used.restart();
      party.waiting.restart();
    }
    std::erase_if(parties_, [](const auto& entry) { return entry.second.is_idle(); });
    for (auto* meters : {&users_, &accounts_}) {
      std::erase_if(*meters, [](const auto& entry) { return entry.second.level == 0; });
      for (auto& entry : *meters) entry.second.restart();
    }
    open_.until = time;
    entries_.push_back(std::exchange(open_, {.from = time}));
  }

  LimitLevels& levels_;
  const Boundaries& boundaries_;
  std::vector<LimitEntry>& entries_;
  LimitEntry open_;
  int64_t used_ = 0;
  int64_t waiting_ = 0;
  std::map<std::pair<std::string, std::string>, PartyMeters> parties_;
  std::map<std::string, LevelMeter> users_;
  std::map<std::string, LevelMeter> accounts_;
};

LimitEntry steady_part(const LimitEntry& entry, RecordTime from, RecordTime until) {
  LimitEntry part{from, until, true};
  add_sums(part.sums, entry.sums, in_seconds(until - from) / in_seconds(entry.until - entry.from), true);
  return part;
}

void shift_peaks(LimitSums& sums, const LimitChange& change) {
  const auto shift = [&](Amount& peak) { peak.ticks = wrapping_sum(peak.ticks, change.used.ticks); };
  shift(sums.peak);
  shift(sums.peak_with_outside);
  for (PartySums& party : sums.parties) {
    if (party.user == change.user) shift(party.user_peak);
    if (party.account == change.account) shift(party.account_peak);
  }
}

void correct_entries(std::vector<LimitEntry>& entries, const LimitChange& change) {
  auto at = std::ranges::upper_bound(entries, change.time, {}, &LimitEntry::until);
  if (at != entries.end() && at->steady && at->from < change.time) {
    LimitEntry later = steady_part(*at, change.time, at->until);
    *at = steady_part(*at, at->from, change.time);
    at = entries.insert(at + 1, std::move(later));
  }
  for (; at != entries.end(); ++at) {
    const double seconds = in_seconds(at->until - std::max(at->from, change.time));
    const double used_s = change.used.real() * seconds;
    const double waited_s = static_cast<double>(change.waiting) * seconds;
    PartySums& party = party_in(at->sums, change.user, change.account);
    party.used_s += used_s;
    party.waited_s += waited_s;
    at->sums.used_s += used_s;
    at->sums.waited_s += waited_s;
    if (change.time <= at->from) shift_peaks(at->sums, change);
  }
}

}  // namespace

Boundaries boundaries_of(const RecordClock& clock, Millis grain) {
  return {[&clock, grain](RecordTime time) { return clock.boundary_after(time, grain); },
          [&clock, grain](RecordTime time) { return clock.boundary_up_to(time, grain); }};
}

void sum_changes(LimitLevels& levels, std::vector<LimitChange> changes, RecordTime until, const Boundaries& boundaries,
                 std::vector<LimitEntry>& entries) {
  std::stable_sort(changes.begin(), changes.end(), [](const auto& a, const auto& b) { return a.time < b.time; });
  ChangeSweep sweep(levels, boundaries, entries);
  for (const LimitChange& change : changes) {
    if (change.time > until) break;
    if (change.time < levels.time && !change.terms) correct_entries(entries, change);
    sweep.run_to(change.time);
    sweep.apply(change);
  }
  sweep.run_to(until);
  sweep.finish();
}

void merge_entries(std::vector<LimitEntry>& entries, const Boundaries& boundaries) {
  for (LimitEntry& entry : std::exchange(entries, {})) {
    if (entries.empty() || entry.until > boundaries.after(entries.back().from)) {
      entries.push_back(std::move(entry));
      continue;
    }
    add_sums(entries.back().sums, entry.sums, 1, true);
    entries.back().until = entry.until;
    entries.back().steady = false;
  }
}

void add_sums(LimitSums& total, const LimitSums& part, double fraction, bool with_parties) {
  for (const auto figure : {&LimitSums::available_s, &LimitSums::used_s, &LimitSums::outside_s, &LimitSums::full_s,
                            &LimitSums::waited_s, &LimitSums::kept_s}) {
    total.*figure += part.*figure * fraction;
  }
  total.maximum = std::max(total.maximum, part.maximum);
  total.peak = std::max(total.peak, part.peak);
  total.peak_with_outside = std::max(total.peak_with_outside, part.peak_with_outside);
  total.peak_waiting = std::max(total.peak_waiting, part.peak_waiting);
  if (!with_parties) return;
  for (const PartySums& party : part.parties) {
    PartySums& sum = party_in(total, party.user, party.account);
    sum.used_s += party.used_s * fraction;
    sum.waited_s += party.waited_s * fraction;
    sum.user_peak = std::max(sum.user_peak, party.user_peak);
    sum.account_peak = std::max(sum.account_peak, party.account_peak);
  }
}

LimitSums sums_of_a_second(const LimitLevels& levels) {
  int64_t used = 0;
  int64_t waiting = 0;
  for (const PartyLevels& party : levels.parties) {
    used = wrapping_sum(used, party.used.ticks);
    waiting = wrapping_sum(waiting, party.waiting);
  }
  LimitSums sums = second_at(levels.terms, used, waiting);
  sums.seconds = 1;
  return sums;
}

}  // namespace allot::negotiator::history
