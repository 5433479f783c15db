#include "negotiator/core/history/holdings.h"

#include <algorithm>
#include <utility>

#include "negotiator/core/history/limit_sums.h"

namespace allot::negotiator::history {
namespace {

constexpr size_t kMostPastStints = 32;

std::optional<RecordTime> if_known(RecordTime time) {
  return time == kNotYet ? std::nullopt : std::optional(time);
}

}  // namespace

Holdings::HeldLimits* Holdings::find(ClaimId claim) {
  const auto found = held_.find(claim);
  return found == held_.end() ? nullptr : &found->second;
}

void Holdings::move_end(const HeldLimits& held, const Stint& stint, RecordTime before) {
  const RecordTime after = stint.end_within(held.end);
  if (after == before) return;
  if (before != kNotYet) journal_.add_use(*stint.series, held.profile->facts, stint.amount, before);
  if (after != kNotYet) journal_.add_use(*stint.series, held.profile->facts, Amount{} - stint.amount, after);
}

void Holdings::count_as(ClaimId claim, HeldLimits& held, ProfilePtr profile, RecordTime time) {
  if (held.profile == profile) return;
  if (held.profile == nullptr || held.profile->charged != profile->charged) changed_.insert(claim);
  held.profile = std::move(profile);
  catalogue_.touch_wholes(*held.profile);
  const auto& amounts = held.profile->amounts;
  for (Stint& stint : held.stints) {
    if (stint.until != kNotYet || std::ranges::count(amounts, std::pair(stint.series, stint.amount)) > 0) continue;
    const RecordTime before = stint.end_within(held.end);
    stint.until = std::max(time, stint.from);
    move_end(held, stint, before);
    changed_.insert(claim);
  }
  while (held.stints.size() > amounts.size() + kMostPastStints)
    held.stints.erase(std::ranges::min_element(held.stints, {}, &Stint::until));
  for (const auto& [series, amount] : amounts) {
    RecordTime from = time;
    for (const Stint& stint : held.stints) from = stint.series == series ? std::max(from, stint.until) : from;
    if (from == kNotYet) continue;
    journal_.add_use(*series, held.profile->facts, amount, from);
    move_end(held, held.stints.emplace_back(Stint{series, amount, from}), kNotYet);
    changed_.insert(claim);
  }
}

void Holdings::end_at(ClaimId claim, HeldLimits& held, RecordTime time) {
  held.freed = std::min(held.freed, clock_.now());
  const RecordTime before = std::exchange(held.end, std::min(time, held.freed));
  for (const Stint& stint : held.stints) move_end(held, stint, stint.end_within(before));
  catalogue_.touch_wholes(*held.profile);
  changed_.insert(claim);
}

Holdings::HeldLimits& Holdings::begin(ClaimId claim, const JobFacts& facts, const Tres& charged, WallTime started) {
  HeldLimits& held = held_[claim] = {.started = started, .start = clock_.time_of(started)};
  count_as(claim, held, catalogue_.profile_of(facts, charged), std::max(held.start, RecordTime{}));
  return held;
}

void Holdings::erase(ClaimId claim) {
  const auto held = held_.extract(claim);
  if (held.mapped().stored) {
    changed_.insert(claim);
  } else {
    changed_.erase(claim);
  }
}

void Holdings::restore(const StoredHolding& stored, RecordTime last_written) {
  HeldLimits& held = held_[stored.claim] = {.profile = std::make_shared<Profile>(Profile{stored.facts, stored.charged}),
                                            .submitter = stored.submitter,
                                            .started = stored.started,
                                            .start = stored.start,
                                            .end = stored.end.value_or(kNotYet),
                                            .freed = stored.freed.value_or(kNotYet),
                                            .reported_end = stored.reported_end,
                                            .last_seen = last_written,
                                            .revision = stored.revision,
                                            .stored = true};
  for (const StoredStint& one : stored.stints) {
    Series& series = journal_.series(one.id);
    const Stint& stint = held.stints.emplace_back(Stint{&series, one.amount, one.from, one.until.value_or(kNotYet)});
    if (stint.end_within(held.end) != kNotYet) continue;
    // What is left of the stored level was counted by a tally.
    Tally& tally = journal_.tally(series, stored.facts.user, stored.facts.account);
    tally.recorded_used.ticks = wrapping_sum(tally.recorded_used.ticks, -stint.amount.ticks);
    journal_.change(tally);
  }
}

void Holdings::on_listed(const Claim& claim) {
  const std::vector<TokenChange>& changes = claim.token_changes;
  const auto charged_before = [&](size_t change) -> const Tres& {
    return change < changes.size() ? changes[change].charged_before : claim.charged;
  };
  HeldLimits* known = find(claim.id);
  HeldLimits& held = known != nullptr ? *known : begin(claim.id, claim.facts, charged_before(0), claim.started);
  for (size_t i = 0; i < changes.size(); ++i) {
    if (changes[i].revision <= held.revision) continue;
    const RecordTime time = clock_.after(held.start, std::max(changes[i].at - held.started, Millis{}));
    count_as(claim.id, held, catalogue_.profile_of(claim.facts, charged_before(i + 1)),
             std::clamp(time, RecordTime{}, clock_.now()));
  }
  held.submitter = claim.submitter;
  held.listed = true;
  held.last_seen.reset();
  if (known != nullptr || claim.revision > 0) on_amended(claim);
}

void Holdings::on_amended(const Claim& claim) {
  HeldLimits* held = find(claim.id);
  // A machine may tell a restarted negotiator of a change first, but only its queue can say when that was made.
  if (held == nullptr || held->last_seen || claim.revision < held->revision) return;
  held->revision = claim.revision;
  count_as(claim.id, *held, catalogue_.profile_of(claim.facts, claim.charged), clock_.now());
}

void Holdings::on_ended(ClaimId claim, const Outcome& outcome) {
  HeldLimits* held = find(claim);
  if (held == nullptr) return;
  if (outcome.cause == EndCause::never_started) {
    held->reported_end.reset();
    return end_at(claim, *held, held->start);
  }
  const WallTime reported = std::max(outcome.ended, held->started);
  if (std::exchange(held->reported_end, reported) == reported) return;
  // A machine dates an end by the clock that the job started under, and the negotiator by its own as it now is. An end
  // before the start says only that the machine's clock is behind.
  const bool is_now = outcome.ended == now_.wall || outcome.ended < held->started;
  end_at(claim, *held, is_now ? clock_.now() : clock_.after(held->start, reported - held->started));
}

void Holdings::on_usage(const UsageRecord& record) {
  HeldLimits* known = find(record.claim);
  HeldLimits& held = known != nullptr ? *known : begin(record.claim, record.facts, record.charged, record.started);
  if (held.reported_end != record.ended)
    end_at(record.claim, held, clock_.after(held.start, record.ended - record.started));
  catalogue_.touch_wholes(*held.profile);
  erase(record.claim);
}

void Holdings::on_settled(ClaimId claim) {
  HeldLimits* held = find(claim);
  if (held == nullptr) return;
  if (held->end == kNotYet) end_at(claim, *held, clock_.now());
  erase(claim);
}

void Holdings::expect_listing(const std::string& submitter) {
  for (auto& [claim, held] : held_) held.listed = held.listed && held.submitter != submitter;
}

void Holdings::drop_unlisted(const std::string& submitter) {
  for (auto at = held_.begin(); at != held_.end();) {
    auto& [claim, held] = *at++;
    if (held.listed || held.submitter != submitter) continue;
    if (!held.reported_end) end_at(claim, held, std::min(held.end, held.last_seen.value_or(clock_.now())));
    erase(claim);
  }
}

void Holdings::on_resynchronised(const Scheduler& scheduler) {
  for (auto& [claim, held] : held_) {
    if (held.end == kNotYet && scheduler.find_claim(claim) == nullptr) end_at(claim, held, clock_.now());
  }
}

void Holdings::recount() {
  std::unordered_map<ProfilePtr, ProfilePtr> renewed;
  for (auto& [claim, held] : held_) {
    if (held.end != kNotYet) continue;
    ProfilePtr& profile = renewed[held.profile];
    if (profile == nullptr) profile = catalogue_.profile_of(held.profile->facts, held.profile->charged);
    count_as(claim, held, profile, clock_.now());
  }
}

StoredHolding Holdings::as_stored(ClaimId claim, const HeldLimits& held) const {
  StoredHolding stored{claim,        held.submitter,     held.profile->facts,  held.profile->charged, held.started,
                       held.start,   if_known(held.end), if_known(held.freed), held.reported_end,     {},
                       held.revision};
  for (const Stint& stint : held.stints)
    stored.stints.push_back({*stint.series->id, stint.amount, stint.from, if_known(stint.until)});
  return stored;
}

void Holdings::add_rows(std::vector<StoredRow>& rows) {
  writing_ = std::exchange(changed_, {});
  for (const ClaimId claim : writing_) {
    StoredRow& row = rows.emplace_back(StoredRow{Table::holdings, fmt::format("{:x}", static_cast<uint64_t>(claim))});
    if (HeldLimits* held = find(claim)) {
      held->stored = true;
      row.value = wire::encode(as_stored(claim, *held));
    }
  }
}

void Holdings::on_stored(bool succeeded) {
  if (!succeeded) changed_.merge(writing_);
  writing_.clear();
}

}  // namespace allot::negotiator::history
