#include "negotiator/core/history/limit_catalogue.h"

#include <algorithm>

#include "schema/resources/amount.h"
#include "schema/wire/stream.h"

namespace allot::negotiator::history {
namespace {

constexpr Seconds kReviewDelay{1};
constexpr size_t kUsersInATurn = 16;
// A budget also changes as its use decays or is reset.
constexpr Seconds kBudgetInterval{60};
// A number that JobFacts does not use.
constexpr int kChargedField = 1000;

LimitId id_of(const config::Rule& rule) {
  return {rule.limit, rule.key, rule.resource, rule.token};
}

// Its total is no sum of what claims hold: a budget has past use, and a cap on `node` counts a shared machine once.
bool is_read_whole(const config::Rule& rule) {
  return rule.kind == config::RuleKind::budget || config::counts_machines_once(rule);
}

std::optional<Amount> unless_unlimited(std::optional<Amount> maximum) {
  return maximum < kLargestAmount ? maximum : std::nullopt;
}

}  // namespace

void LimitCatalogue::review_token(Series& series) {
  const auto [maximum, supply] = scheduler_.token_terms(series.id->limit);
  LimitTerms terms{unless_unlimited(maximum), supply == nullptr ? Amount{} : supply->outside};
  // The last answer stands until a server is heard from again, as after a restart. A feature that it has ceased to
  // issue has no seats, inside the pool or outside.
  if (supply != nullptr && supply->closed && supply->issued != Amount{}) {
    terms.outside = series.terms.outside;
    if (!supply->issued) {
      const Amount configured = rules_->token_maximum(series.id->limit).value_or(kLargestAmount);
      terms.maximum = unless_unlimited(std::min(series.terms.maximum.value_or(kLargestAmount), configured));
    }
  }
  journal_.set_terms(series, terms, clock_.now());
}

Series& LimitCatalogue::token_series(const std::string& token) {
  Series& series = journal_.series({token, "", std::string(kTokenPrefix) + token, true});
  if (tokens_.insert(&series).second) review_token(series);
  return series;
}

void LimitCatalogue::review_tokens() {
  for (Series* series : tokens_) review_token(*series);
  const TokenSettings& settings = rules_->policy().settings.tokens;
  for (const auto& entry : settings.probes) {
    const size_t known = tokens_.size();
    Series& series = token_series(entry.first);
    // Its server may give it no maximum, or never answer. A change of nothing lets a report name it all the same.
    if (tokens_.size() > known) journal_.add_use(series, {}, {}, clock_.now());
  }
  for (const auto& entry : settings.limits) token_series(entry.first);
}

Series& LimitCatalogue::confirm(const config::Rule& rule, const std::string& user, RecordTime time) {
  if (rule.token) return token_series(rule.limit);
  Series& series = journal_.series(id_of(rule));
  if (!rule.maximum || std::exchange(series.confirmed_in, policy_) == policy_) return series;
  const std::string& witness = user.empty() ? series.terms.user : user;
  journal_.set_terms(series, {unless_unlimited(rule.maximum), {}, witness}, time);
  if (!is_read_whole(rule)) return series;
  series.whole_counter = rule.counter;
  wholes_.insert(&series);
  stale_wholes_.insert(&series);
  return series;
}

Series& LimitCatalogue::series_of(const config::Rule& rule, const std::string& user) {
  return confirm(rule, user, clock_.now());
}

Series* LimitCatalogue::series_of(const Blocker& blocker, const std::string& user) {
  if (blocker.limit.empty() || blocker.resource.empty()) return nullptr;
  if (blocker.kind != BlockKind::rule && blocker.resource.starts_with(kTokenPrefix))
    return &token_series(blocker.resource.substr(kTokenPrefix.size()));
  const LimitId id{blocker.limit, blocker.key, blocker.resource};
  if (Series* known = journal_.find(id)) return known;
  if (blocker.kind != BlockKind::rule || without_total_.contains(id)) return nullptr;
  for (const config::Rule& rule : rules_->standing_rules(user, now_.wall)) {
    if (id_of(rule) == id) return &series_of(rule, user);
  }
  without_total_.insert(id);
  return nullptr;
}

ProfilePtr LimitCatalogue::profile_of(const JobFacts& facts, const Tres& charged) {
  std::string key = wire::encode(facts);
  for (const auto& [resource, amount] : charged) {
    wire::put_bytes(key, kChargedField, resource);
    wire::put_varint(key, kChargedField, static_cast<uint64_t>(amount.ticks));
  }
  return profiles_.get(key, [&] {
    auto profile = std::make_shared<Profile>(Profile{facts, charged});
    for (const config::Rule& rule : rules_->rules_for(facts, charged, now_.wall)) {
      // A rule with no name only counts toward a share.
      if (rule.stage != config::Stage::running || rule.counter.empty() || !rule.wanted || rule.limit.empty()) continue;
      Series& series = series_of(rule, facts.user);
      const auto is_same = [&](const auto& entry) { return entry.first == &series; };
      if (is_read_whole(rule)) {
        profile->wholes.push_back(&series);
      } else if (*rule.wanted > Amount{} && std::ranges::none_of(profile->amounts, is_same)) {
        profile->amounts.emplace_back(&series, *rule.wanted);
      }
    }
    profile->amounts.emplace_back(&journal_.series(pool_series("running")), Amount::whole(1));
    for (const char* resource : {"cpu", "gres/gpu"}) {
      if (const Amount amount = amount_of(charged, resource); amount > Amount{})
        profile->amounts.emplace_back(&journal_.series(pool_series(resource)), amount);
    }
    return profile;
  });
}

void LimitCatalogue::review_caps() {
  if (policy_++ == 0) {
    for (auto& [id, series] : journal_.all()) {
      if (id.token) tokens_.insert(&series);
    }
  }
  profiles_.clear();
  without_total_.clear();
  next_change_ = rules_->next_change(now_.wall);
  changed_at_ = clock_.now();
  review_at_ = review_at_.value_or(changed_at_ + kReviewDelay);
  users_to_review_.reset();
}

void LimitCatalogue::begin_review() {
  review_at_.reset();
  for (const config::Rule& rule : rules_->standing_rules("", now_.wall)) confirm(rule, "", changed_at_);
  std::set<std::string>& users = users_to_review_.emplace();
  for (const auto& [id, series] : journal_.all()) {
    if (series.confirmed_in != policy_ && !series.terms.user.empty()) users.insert(series.terms.user);
  }
}

void LimitCatalogue::review_users(size_t most) {
  if (!users_to_review_) return;
  for (std::set<std::string>& users = *users_to_review_; !users.empty(); users.erase(users.begin())) {
    if (most-- == 0) return;
    for (const config::Rule& rule : rules_->standing_rules(*users.begin(), now_.wall)) {
      if (!rule.token && journal_.find(id_of(rule)) != nullptr) confirm(rule, *users.begin(), changed_at_);
    }
  }
  users_to_review_.reset();
  for (auto& [id, series] : journal_.all()) {
    if (id.token || series.confirmed_in == policy_) continue;
    // A dated cap comes back, so its user is kept.
    journal_.set_terms(series, {.user = series.terms.user}, changed_at_);
    if (wholes_.erase(&series) == 0) continue;
    series.whole_counter.clear();
    journal_.change(journal_.tally(series, "", "")).used = {};
  }
}

void LimitCatalogue::read_wholes() {
  if (clock_.now() >= wholes_due_) {
    wholes_due_ = clock_.now() + kBudgetInterval;
    stale_wholes_ = wholes_;
  }
  for (Series* whole : stale_wholes_) {
    if (whole->whole_counter.empty()) continue;
    journal_.change(journal_.tally(*whole, "", "")).used = scheduler_.counter_total(whole->whole_counter, now_.wall);
  }
  stale_wholes_.clear();
}

void LimitCatalogue::take_turn() {
  if (review_at_ && *review_at_ <= clock_.now()) begin_review();
  review_users(kUsersInATurn);
  read_wholes();
}

void LimitCatalogue::catch_up() {
  if (review_at_) begin_review();
  review_users(SIZE_MAX);
  read_wholes();
}

std::optional<RecordTime> LimitCatalogue::next_deadline() const {
  if (users_to_review_) return clock_.now();
  const RecordTime next = std::min(review_at_.value_or(kNotYet), wholes_.empty() ? kNotYet : wholes_due_);
  return next == kNotYet ? std::nullopt : std::optional(next);
}

}  // namespace allot::negotiator::history
