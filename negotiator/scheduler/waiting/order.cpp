#include "negotiator/scheduler/waiting/order.h"

#include <cmath>

#include "schema/resources/amount.h"

namespace allot::negotiator::scheduling {
namespace {

// How old a standing may be: a few seconds, or in a large pool so much for each user that renewing them costs little.
constexpr Millis kLeastPatience = Seconds(5);
constexpr Millis kPatienceForEach{50};
// A tree up to this size is ranked after every change, and a larger one after as many changes as it has nodes.
constexpr size_t kSmallTree = 128;

// A tier's fields, from the one that matters least.
constexpr int64_t kLevelUnit = 1;
constexpr int64_t kQosUnit = int64_t{1} << 3;
constexpr int64_t kOwedUnit = int64_t{1} << 35;
constexpr int64_t kPartitionUnit = int64_t{1} << 36;
constexpr int64_t kHeightUnit = int64_t{1} << 52;
constexpr int64_t kReservedUnit = int64_t{1} << 61;

constexpr int64_t kWidestPriority = int64_t{1} << 40;
constexpr double kScoreLimit = 4e18;
constexpr double kPriorityScale = 1e6;
constexpr double kStandingScale = 1 << 30;

int64_t as_score(double value) {
  return std::llround(std::clamp(value, -kScoreLimit, kScoreLimit));
}

double ratio(double part, double whole) {
  return whole > 0 ? part / whole : 0;
}

double total_priority(const GroupPriority& priority) {
  double total = 0;
  for (const auto& [name, part] : priority.weighted) total += name == "nice" ? -part : part;
  return total;
}

int64_t whole_priority(const GroupPriority& priority) {
  // A sum of fractions that should be whole may fall just short.
  return std::max<int64_t>(1, as_score(std::floor(total_priority(priority) + 1e-6)));
}

int64_t has_shares(const Association& association) {
  return association.shares || association.shares_of_parent ? 1 : 0;
}

void add_factor(GroupPriority& priority, const std::string& name, double factor, double weight) {
  priority.factors[name] = factor;
  priority.weighted[name] = factor * weight;
}

}  // namespace

void Order::set_policy(const config::Rulebook& rules, WallTime now) {
  rules_ = &rules;
  const Policy& policy = rules.policy();
  pools_on_ = policy.accounts.parameters.pools_enabled;
  balanced_ = policy.accounts.parameters.balanced;
  top_qos_ = top_partition_ = top_association_ = 0;
  for (const auto& entry : policy.accounts.qos) top_qos_ = std::max(top_qos_, entry.second.priority);
  for (const PartitionSpec& partition : policy.settings.partitions) {
    top_partition_ = std::max(top_partition_, partition.priority_job_factor);
  }
  with_shares_ = 0;
  const auto note = [&](const Association& association) {
    with_shares_ += has_shares(association);
    top_association_ = std::max(top_association_, association.priority.value_or(0));
  };
  for (const auto& entry : policy.accounts.accounts) note(entry.second.association);
  for (const auto& entry : policy.accounts.users) {
    for (const Association& association : entry.second.associations) note(association);
  }
  follows_shares_ = promotes() && !pools_on_ && with_shares_ > 0;
  find_preemption_heights();
  tree_.reset(policy.accounts, usage_);
  is_tree_outdated_ = false;
  tick(now, true);
}

bool Order::follow_members(const config::Rulebook& rules, WallTime now) {
  const Accounts& before = rules_->policy().accounts;
  int64_t with_shares = with_shares_;
  bool has_priority = false;
  const auto note = [&](const Association& association, int64_t sign) {
    with_shares += sign * has_shares(association);
    has_priority = has_priority || association.priority.has_value();
  };
  before.accounts.for_each_change(rules.policy().accounts.accounts,
                                  [&](auto&, const Account* old, const Account* next) {
                                    if (old != nullptr) note(old->association, -1);
                                    if (next != nullptr) note(next->association, 1);
                                  });
  before.users.for_each_change(rules.policy().accounts.users, [&](auto&, const User* old, const User* next) {
    for (const auto& [user, sign] : {std::pair(old, -1), std::pair(next, 1)}) {
      if (user == nullptr) continue;
      for (const Association& association : user->associations) note(association, sign);
    }
  });
  if (has_priority || (with_shares > 0) != (with_shares_ > 0)) return false;
  rank_by(rules);
  with_shares_ = with_shares;
  is_tree_outdated_ = true;
  // A large tree takes them in when it is next ranked.
  if (tree_.size() > kSmallTree) return true;
  rank_tree(now);
  if (ranks_tree()) touch_all();
  return true;
}

void Order::rank_tree(WallTime now) {
  if (std::exchange(is_tree_outdated_, false)) tree_.reset(rules_->policy().accounts, usage_);
  tree_.rank(usage_, now);
}

void Order::find_preemption_heights() {
  heights_.clear();
  const Policy& policy = rules_->policy();
  if (policy.settings.preemption.type != PreemptType::qos) return;
  bool grew = true;
  for (size_t round = 0; grew && round < policy.accounts.qos.size(); ++round) {
    grew = false;
    for (const auto& [name, qos] : policy.accounts.qos) {
      for (const std::string& victim : qos.preempts) {
        // A job with an exempt time is not undone as soon as it starts, so it may take its turn among its preemptors.
        const Qos* prey = rules_->qos(victim);
        if (prey != nullptr && prey->preempt_exempt_time.value_or(policy.settings.preemption.exempt_time) > Seconds{0})
          continue;
        if (victim == name || heights_[name] > heights_[victim]) continue;
        heights_[name] = heights_[victim] + 1;
        grew = true;
      }
    }
  }
}

void Order::forget_owners() {
  touched_.clear();
  owners_.clear();
  party_owners_.clear();
}

std::shared_ptr<Owner> Order::owner_of(UsageLine& line, const std::string& submitter, int64_t cluster, WallTime now) {
  if (auto known = line.owner.lock()) return known;
  const Guarantee* resource_pool = pools_on_ ? &guarantees_.of(line.total.facts.resource_pool) : nullptr;
  const UsageMeter* meter = nullptr;
  if (!balanced_ && ranks_tree()) meter = line.association;
  if (promotes() && !follows_shares_)
    meter = resource_pool != nullptr && !resource_pool->is_default ? line.resource_pool : line.party;
  std::string key = balanced_ ? fmt::format("{}#{}", submitter, cluster) : std::to_string(meter ? meter->serial : -1);
  if (resource_pool != nullptr) key += " " + resource_pool->name;
  const std::shared_ptr<Owner>& found = owners_.get(key, [&] {
    auto owner = std::make_shared<Owner>();
    owner->meter = meter;
    owner->resource_pool = resource_pool;
    owner->standing = standing_of(*owner, now);
    touch(owner);
    return owner;
  });
  if (!balanced_) line.owner = found;
  if (meter == line.party) {
    const auto serial = static_cast<size_t>(meter->serial);
    party_owners_.resize(std::max(party_owners_.size(), serial + 1));
    party_owners_[serial] = found;
  }
  return found;
}

int64_t Order::tier_of(const Candidate& candidate) const {
  const JobFacts& facts = candidate.terms->facts;
  const auto field = [](int64_t value, int64_t unit, int64_t next_unit) {
    return std::clamp<int64_t>(value, 0, next_unit / unit - 1) * unit;
  };
  int64_t tier = facts.reservation.empty() ? 0 : kReservedUnit;
  if (const auto height = heights_.find(facts.qos); height != heights_.end()) {
    tier += field(height->second, kHeightUnit, kReservedUnit);
  }
  if (const PartitionSpec* partition = rules_->partition(facts.partition)) {
    tier += field(partition->priority_tier, kPartitionUnit, kHeightUnit);
  }
  if (const Qos* qos = rules_->qos(facts.qos); qos != nullptr && settings().type == PriorityType::fair_share) {
    tier += field(candidate.group->fixed_priority > 0 ? INT64_MAX : qos->priority, kQosUnit, kOwedUnit);
  }
  // Without templates nothing bounds the level that a user names, so it orders only that user's own jobs.
  if (!balanced_ && (pools_on_ || !rules_->policy().accounts.templates.empty())) {
    tier += field(candidate.group->shape->request.priority_level + 2, kLevelUnit, kQosUnit);
  }
  return -tier;
}

bool Order::weighs_size() const {
  return settings().type == PriorityType::multifactor &&
         (settings().weight_job_size != 0 || !settings().weight_tres.empty());
}

void Order::rank(Candidate& candidate, const Tres& charged, WallTime now) {
  const Group& group = *candidate.group;
  const int64_t level = group.shape->request.priority_level;
  const int64_t own_priority = std::clamp(group.priority, -kWidestPriority, kWidestPriority);
  const int64_t nice = std::clamp(group.nice, -kWidestPriority, kWidestPriority);
  OwnRank& rank = candidate.own_rank;
  rank = {.tier = tier_of(candidate),
          .submitted = group.submitted,
          .cluster = group.cluster,
          .proc = group.first_proc,
          .serial = group.serial + (&candidate - group.candidates.data())};
  candidate.owner = owner_of(*candidate.terms->line, group.submitter(), group.cluster, now);
  if (balanced_ || promotes()) {
    rank.preference = nice - own_priority - level * 4 * kWidestPriority;
  } else {
    // One order holds for all users here, so a user's own priority can only move a job back.
    double priority = static_cast<double>(std::min<int64_t>(own_priority, 0) - nice);
    if (settings().type == PriorityType::multifactor) {
      // Less what every job has gained since the epoch, which leaves the rank of a freely ageing job unchanged.
      const auto max_age = static_cast<double>(Millis(settings().max_age).count());
      const double age = ages_freely(group) ? ratio(static_cast<double>((epoch_ - group.ages_from).count()), max_age)
                                            : age_of(group, ticked_at_) -
                                                  ratio(static_cast<double>((ticked_at_ - epoch_).count()), max_age);
      priority += total_priority(fixed_factors(candidate, charged)) + age * static_cast<double>(settings().weight_age);
    }
    rank.score = as_score(-priority * kPriorityScale);
  }
  if (group.fixed_priority > 0) {
    rank_as_fixed(candidate, now);
  } else if (balanced_) {
    candidate.owner->weight = std::clamp<int64_t>(level + 3, 1, 5);
    candidate.owner->submitted = group.submitted;
    touch(candidate.owner);
  } else if (group.promoted > 0 && promotes()) {
    candidate.owner = shared_owner(candidate.owner->resource_pool, true, now);
    rank.preference = group.promoted;
  }
  candidate.rank_owner = candidate.owner.get();
}

// For groups whose place does not follow anyone's use. Those that are promoted stand before all users.
std::shared_ptr<Owner> Order::shared_owner(const Guarantee* resource_pool, bool promoted, WallTime now) {
  const std::string kind = promoted ? "promoted" : "fixed";
  return owners_.get(resource_pool == nullptr ? kind : kind + " " + resource_pool->name, [&] {
    auto owner = std::make_shared<Owner>();
    owner->resource_pool = resource_pool;
    owner->promoted = promoted;
    owner->standing = standing_of(*owner, now);
    return owner;
  });
}

// Where users take turns there is no number to compare with, so the job goes before them all.
void Order::rank_as_fixed(Candidate& candidate, WallTime now) {
  const int64_t fixed = candidate.group->fixed_priority;
  const bool by_turns = balanced_ || promotes();
  candidate.owner = shared_owner(candidate.owner->resource_pool, by_turns, now);
  if (by_turns) {
    candidate.own_rank.preference = -fixed;
    return;
  }
  const double gained = ratio(static_cast<double>((ticked_at_ - epoch_).count()),
                              static_cast<double>(Millis(settings().max_age).count()));
  const double usual = settings().type == PriorityType::multifactor
                           ? gained * static_cast<double>(settings().weight_age)
                           : static_cast<double>(kFirstPriority);
  candidate.own_rank.score = as_score((usual - static_cast<double>(fixed)) * kPriorityScale);
}

// Between rankings of a large tree, the factor falls as the association's use grows.
double Order::fair_share_of(const UsageMeter& meter, WallTime now) const {
  if (tree_.size() <= kSmallTree) return meter.fair_share;
  return meter.fair_share * std::min(1.0, (meter.ranked_at + 1) / (usage_.committed(meter, now) + 1));
}

Standing Order::standing_of(const Owner& owner, WallTime now) const {
  Standing standing{.tier = owner.resource_pool != nullptr && owner.resource_pool->is_owed() ? -kOwedUnit : 0};
  if (owner.promoted) {
    standing.score = as_score(-kScoreLimit) - 1;
  } else if (balanced_) {
    constexpr int64_t kMultipleOfEveryWeight = 60;
    standing.score = owner.cpus * kMultipleOfEveryWeight / owner.weight;
    standing.tie = owner.submitted.time_since_epoch().count();
  } else if (owner.meter != nullptr && promotes()) {
    standing.score =
        as_score((follows_shares_ ? -fair_share_of(*owner.meter, now) : usage_.standing(*owner.meter, now, epoch_)) *
                 kStandingScale);
    standing.tie = owner.meter->serial;
  } else if (owner.meter != nullptr) {
    const auto weight = static_cast<double>(settings().weight_fair_share);
    standing.score = as_score(-fair_share_of(*owner.meter, now) * weight * kPriorityScale);
  }
  return standing;
}

void Order::touch(const std::shared_ptr<Owner>& owner) {
  ++changes_since_ranking_;
  if (!std::exchange(owner->touched, true)) touched_.push_back(owner);
}

void Order::touch(const Guarantee& resource_pool) {
  for (const auto& entry : owners_) {
    if (entry.second->resource_pool == &resource_pool) touch(entry.second);
  }
}

void Order::touch_parties(const UsageLine& line) {
  for (const UsageMeter* meter : {line.user, line.account}) {
    const auto serial = static_cast<size_t>(meter->serial);
    if (const auto owner = serial < party_owners_.size() ? party_owners_[serial].lock() : nullptr) touch(owner);
  }
}

void Order::touch_all() {
  for (const auto& entry : owners_) touch(entry.second);
}

bool Order::settle(WallTime now) {
  if (touched_.empty()) return false;
  if (ranks_tree() && (tree_.size() <= kSmallTree || changes_since_ranking_ >= tree_.size())) {
    rank_tree(now);
    touch_all();
    changes_since_ranking_ = 0;
  }
  bool moved_up = false;
  for (const std::shared_ptr<Owner>& owner : touched_) {
    const Standing next = standing_of(*owner, now);
    const Standing& last = owner->standing;
    moved_up = moved_up || std::tie(next.tier, next.score, next.tie) < std::tie(last.tier, last.score, last.tie);
    owner->behind =
        !std::exchange(owner->come_up, false) && promotes() && next.tier == last.tier && next.score > last.score;
    if (!owner->behind) owner->set_standing(next);
    owner->touched = false;
    owner->settled_at = now;
  }
  touched_.clear();
  return moved_up;
}

Millis Order::patience() const {
  return std::max(kLeastPatience, kPatienceForEach * std::ssize(usage_.parties()));
}

bool Order::touch_if_stale(const std::shared_ptr<Owner>& owner, WallTime now) {
  const bool is_stale = owner->meter != nullptr && std::chrono::abs(now - owner->settled_at) >= patience() &&
                        promotes() && owner->meter->running > 0;
  if (!is_stale && !owner->behind) return false;
  owner->come_up = true;
  touch(owner);
  return true;
}

void Order::catch_up(WallTime now) {
  settle(now);
  for (const auto& entry : owners_) touch_if_stale(entry.second, now);
  settle(now);
}

bool Order::tick(WallTime now, bool at_once) {
  if (!at_once && std::chrono::abs(now - ticked_at_) < patience()) return false;
  ticked_at_ = now;
  if (!ranks_tree()) return true;
  rank_tree(now);
  touch_all();
  changes_since_ranking_ = 0;
  return true;
}

bool Order::ages_freely(const Group& group) const {
  return group.fixed_priority == 0 && group.ages_from != kForever && ticked_at_ - group.ages_from < settings().max_age;
}

double Order::age_of(const Group& group, WallTime now) const {
  if (group.ages_from >= now) return 0;
  const auto max_age = static_cast<double>(Millis(settings().max_age).count());
  return std::min(1.0, ratio(static_cast<double>((now - group.ages_from).count()), max_age));
}

double Order::size_of(const JobFacts& facts, const Tres& charged) {
  const Tres& total = hosts_.total_of("");
  const auto share = [&](std::string_view resource) {
    return std::min(1.0, ratio(amount_of(charged, resource).real(), amount_of(total, resource).real()));
  };
  double size = (share("cpu") + share("node")) / 2;
  if (settings().small_relative_to_time) {
    const double minutes = facts.time_limit ? static_cast<double>(facts.time_limit->count()) / 60 : HUGE_VAL;
    size = share("cpu") / std::max(minutes, 1.0);
  }
  return settings().favor_small ? 1 - size : size;
}

// The factors that do not change while a job waits.
GroupPriority Order::fixed_factors(const Candidate& candidate, const Tres& charged) {
  const PrioritySettings& weights = settings();
  const JobFacts& facts = candidate.terms->facts;
  GroupPriority priority;
  const auto add_rung = [&](const std::string& name, int64_t value, int64_t top, bool plain, int64_t weight) {
    const auto figure = static_cast<double>(value);
    if (weight != 0)
      add_factor(priority, name, plain ? figure : ratio(figure, static_cast<double>(top)), static_cast<double>(weight));
  };
  const PartitionSpec* partition = rules_->partition(facts.partition);
  const Qos* qos = rules_->qos(facts.qos);
  add_rung("assoc", weights.weight_assoc == 0 ? 0 : rules_->association_priority(facts), top_association_,
           weights.no_normal_assoc, weights.weight_assoc);
  add_rung("partition", partition ? partition->priority_job_factor : 0, top_partition_, weights.no_normal_partition,
           weights.weight_partition);
  add_rung("qos", qos ? qos->priority : 0, top_qos_, weights.no_normal_qos, weights.weight_qos);
  if (weights.weight_job_size != 0) {
    add_factor(priority, "jobsize", size_of(facts, charged), static_cast<double>(weights.weight_job_size));
  }
  for (const auto& [resource, weight] : weights.weight_tres) {
    const double amount = amount_of(charged, resource).real();
    if (amount <= 0) continue;
    const Tres& machines = hosts_.total_of(facts.partition);
    double whole = amount_of(machines, resource).real();
    if (resource == "billing") whole = rules_->billing(facts.partition, machines);
    if (const auto total = rules_->pool_wide_total(resource)) whole = total->real();
    add_factor(priority, "tres/" + resource, weights.no_normal_tres ? amount : ratio(amount, whole), weight);
  }
  return priority;
}

GroupPriority Order::priority_of(const Candidate& candidate, const Tres& charged, WallTime now) {
  const Group& group = *candidate.group;
  GroupPriority priority;
  if (group.fixed_priority > 0) {
    priority.priority = group.fixed_priority;
  } else if (settings().type == PriorityType::multifactor) {
    priority = fixed_factors(candidate, charged);
    add_factor(priority, "age", age_of(group, now), static_cast<double>(settings().weight_age));
    add_factor(priority, "fairshare", fair_share_of(*candidate.terms->line->association, now),
               static_cast<double>(settings().weight_fair_share));
    add_factor(priority, "nice",
               static_cast<double>(group.nice) - static_cast<double>(std::min<int64_t>(group.priority, 0)), 1);
    priority.priority = whole_priority(priority);
  }
  priority.submitter = group.submitter();
  priority.cluster = group.cluster;
  priority.first_proc = group.first_proc;
  priority.facts = candidate.terms->facts;
  return priority;
}

int64_t Order::priority_among_peers(const Candidate& candidate, const Tres& charged, WallTime now) {
  if (candidate.group->fixed_priority > 0) {
    return candidate.group->fixed_priority - (settings().type == PriorityType::basic ? kFirstPriority : 0);
  }
  if (settings().type == PriorityType::multifactor) {
    GroupPriority priority = priority_of(candidate, charged, now);
    priority.weighted.erase("age");
    return whole_priority(priority);
  }
  return std::clamp<int64_t>(candidate.group->priority, -kWidestPriority, 0) -
         std::clamp(candidate.group->nice, -kWidestPriority, kWidestPriority);
}

std::vector<Share> Order::share_tree(WallTime now) {
  rank_tree(now);
  if (ranks_tree()) touch_all();
  return tree_.report(usage_, now);
}

}  // namespace allot::negotiator::scheduling
