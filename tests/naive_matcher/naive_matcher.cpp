#include "tests/naive_matcher/naive_matcher.h"

#include <algorithm>
#include <utility>

#include "schema/resources/amount.h"
#include "tests/naive_matcher/victims.h"

namespace allot::naive {
namespace {

double seconds_between(WallTime from, WallTime until) {
  return static_cast<double>((until - from).count()) / 1000;
}

bool any_short(const Limits& limits) {
  return std::any_of(limits.begin(), limits.end(), [](const Limit& limit) { return limit.is_short(); });
}

// The highest tier, the number, and the longest run of the victims.
using Harm = std::tuple<int64_t, size_t, Millis>;

Harm harm_of(const Pool& pool, const std::vector<const Job*>& victims, WallTime now) {
  int64_t tier = INT64_MIN;
  Millis run{};
  for (const Job* victim : victims) {
    tier = std::max(tier, tier_of(pool, *victim));
    run = std::max(run, now - victim->started);
  }
  return {tier, victims.size(), run};
}

}  // namespace

void Matcher::add(const Demand& demand) {
  pool_.add_group(demand);
  users_.try_emplace(demand.request.facts.user, User{users_.size()});
}

void Matcher::start(GroupId id, size_t machine, WallTime now) {
  now_ = now;
  Group& group = pool_.groups().at(id);
  grant({&group, machine, &group.asked});
  starts_.clear();
}

void Matcher::end(ClaimId claim, WallTime now) {
  const Job job = pool_.remove_job(claim);
  users_[job.group->facts().user].spent += job.way->billing * seconds_between(job.started, now);
  if (job.state == JobState::stopping) ++job.group->demand.count;
}

std::vector<Start> Matcher::cycle(WallTime now) {
  now_ = now;
  for (bool decided = true; decided;) decided = pass();
  return std::exchange(starts_, {});
}

std::set<ClaimId> Matcher::victims() const {
  std::set<ClaimId> found;
  for (const auto& [id, job] : pool_.jobs()) {
    if (job.state == JobState::stopping) found.insert(id);
  }
  return found;
}

// True if it started a job, preempted for one, or promoted one past another.
bool Matcher::pass() {
  full_lines_.clear();
  room_is_coming_ = false;
  honour_promises();
  std::vector<Group*> line;
  for (auto& entry : pool_.groups()) {
    if (entry.second.demand.count > 0) line.push_back(&entry.second);
  }
  bool decided = false;
  for (put_best_last(line); !line.empty() && !room_is_coming_;) {
    Group& group = *line.back();
    if (const auto placement = best_placement(group)) {
      grant(*placement);
      decided = true;
      if (group.demand.count == 0) line.pop_back();
      put_best_last(line);
      continue;
    }
    line.pop_back();
    while (promised_to(group) < group.demand.count && preempt_for(group)) decided = true;
    const int64_t promotions = full_lines_.contains("all") ? promotions_ : INT64_MAX;
    if (promised_to(group) < group.demand.count) earmark_for(group);
    decided = decided || promotions_ > promotions;
  }
  for (const ClaimId id : std::exchange(promised_room_, {})) pool_.remove_job(id);
  earmarks_.clear();
  return decided;
}

void Matcher::honour_promises() {
  for (const Placement& placement : std::exchange(promises_, {})) {
    const Limits limits = all_limits(pool_, placement, now_);
    if (!may_use(pool_, *placement.group, pool_.nodes()[placement.node], now_) || !is_allowed(placement, limits) ||
        !fits_after_stops(limits)) {
      continue;
    }
    any_short(limits) ? promise(placement) : grant(placement);
  }
}

// A user's standing is their use so far, and the next minute of each job that runs.
void Matcher::put_best_last(std::vector<Group*>& line) {
  for (auto& entry : users_) entry.second.standing = entry.second.spent;
  for (const auto& [claim, job] : pool_.jobs()) {
    if (job.state == JobState::promised) continue;
    users_[job.group->facts().user].standing += job.way->billing * (seconds_between(job.started, now_) + 60);
  }
  std::sort(line.begin(), line.end(), [&](const Group* a, const Group* b) { return goes_before(*b, *a); });
}

// A QoS stands above those that it may preempt as soon as they start.
int64_t Matcher::height_of(const std::string& qos) const {
  const PreemptionSettings& preemption = pool_.settings().preemption;
  if (preemption.type != PreemptType::qos) return 0;
  int64_t height = 0;
  for (const std::string& victim : pool_.rules().qos(qos)->preempts) {
    if (pool_.rules().qos(victim)->preempt_exempt_time.value_or(preemption.exempt_time) == Seconds{})
      height = std::max(height, height_of(victim) + 1);
  }
  return height;
}

bool Matcher::goes_before(const Group& a, const Group& b) const {
  const bool by_use = pool_.settings().priority.type == PriorityType::fair_share;
  const auto key = [&](const Group& group) {
    const Demand& demand = group.demand;
    const JobFacts& facts = group.facts();
    const PartitionSpec* partition = pool_.rules().partition(facts.partition);
    const Qos* qos = pool_.rules().qos(facts.qos);
    const User& user = users_.at(facts.user);
    const bool as_user = by_use && group.promoted == 0;
    return std::tuple(
        facts.reservation.empty(), -height_of(facts.qos), partition == nullptr ? 0 : -partition->priority_tier,
        by_use && qos != nullptr ? -qos->priority : 0, group.promoted == 0, group.promoted, as_user ? user.standing : 0,
        as_user ? user.arrival : 0, -(by_use ? demand.priority : std::min<int64_t>(demand.priority, 0)),
        demand.submitted, demand.cluster);
  };
  return key(a) < key(b);
}

// Whether nothing but a lack of room under its limits stops the job.
bool Matcher::is_allowed(const Placement& placement, const Limits& limits) const {
  return !is_ruled_out(pool_, placement, now_) && !reserved_until(pool_, placement, now_) &&
         !delays_an_earmark(*placement.group, limits);
}

std::optional<Placement> Matcher::best_placement(Group& group) const {
  if (is_stopped(pool_, group.asked, true)) return std::nullopt;
  const Size& size = group.asked.size;
  const auto key = [&](const Node& node) {
    const int64_t idle_gpus = std::max<int64_t>(node.free[kGpus], 0);
    return std::tuple(node.free[0] - size[0] < idle_gpus - size[kGpus], idle_gpus, node.free[0]);
  };
  const std::vector<Node>& nodes = pool_.nodes();
  std::optional<Placement> best;
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (!holds(nodes[i].free, size) || (best && key(nodes[best->node]) <= key(nodes[i]))) continue;
    if (!may_use(pool_, group, nodes[i], now_)) continue;
    for (const Placement& placement : pool_.placements(group, i)) {
      // Without the holders of its caps, which take long to list in a large pool.
      if (!is_allowed(placement, machine_limits(pool_, placement))) continue;
      const Limits limits = all_limits(pool_, placement, now_);
      if (any_short(limits) || !is_allowed(placement, limits)) continue;
      best = placement;
      break;
    }
  }
  return best;
}

bool Matcher::preempt_for(Group& group) {
  if (!is_preemptor(pool_, group)) return false;
  std::optional<Placement> best;
  std::vector<const Job*> best_victims;
  std::vector<std::set<std::string>> capped_elsewhere;
  const auto full_caps = [](const Limits& limits) {
    std::set<std::string> names;
    for (const Limit& limit : limits) {
      if (limit.is_short() && limit.kind != Limit::Kind::machine && limit.kind != Limit::Kind::set_aside)
        names.insert(limit.name);
    }
    return names;
  };
  for (size_t node = 0; node < pool_.nodes().size(); ++node) {
    if (!may_use(pool_, group, pool_.nodes()[node], now_)) continue;
    for (const Placement& placement : pool_.placements(group, node)) {
      const Limits limits = all_limits(pool_, placement, now_);
      const auto is_cause = [](const Limit& limit) { return limit.worth_a_victim && limit.is_short(); };
      if (!is_allowed(placement, limits)) continue;
      if (std::none_of(limits.begin(), limits.end(), is_cause)) {
        capped_elsewhere.push_back(full_caps(limits));
        continue;
      }
      const auto victims = choose_victims(pool_, group, limits, now_);
      if (!victims || (best && harm_of(pool_, best_victims, now_) <= harm_of(pool_, *victims, now_))) continue;
      best = placement;
      best_victims = *victims;
    }
  }
  if (!best) return false;
  // The victims would only make room under the caps that keep it off another machine.
  for (const std::set<std::string>& caps : capped_elsewhere) {
    if (!best_victims.empty() && std::ranges::includes(full_caps(all_limits(pool_, *best, now_)), caps)) return false;
  }
  for (const Job* victim : best_victims) pool_.mark_stopping(victim->id);
  room_is_coming_ = room_is_coming_ || !best_victims.empty();
  promise(*best);
  return true;
}

bool Matcher::delays_an_earmark(const Group& group, const Limits& limits) const {
  return std::ranges::any_of(
      earmarks_, [&](const Earmark& earmark) { return earmark.is_delayed_by(limits, group.end_if_started(now_)); });
}

// Each line has one earmark: that of all jobs, of those that lack only machines, and of each token that is nearly gone.
std::set<std::string> Matcher::open_lines_of(Group& group) const {
  // Without their holders, which take long to list in a large pool.
  Limits tokens;
  for (const config::Rule& rule : group.asked.rules) {
    if (rule.token && rule.maximum && rule.wanted)
      tokens.push_back(
          {Limit::Kind::token, rule.counter, rule.wanted->ticks, (*rule.maximum - pool_.held(rule.counter)).ticks});
  }
  int64_t seats = 0;
  for (const Limit& token : tokens) seats += token.wanted;
  std::set<std::string> lines{"all"};
  for (const Limit& token : tokens) {
    if (seats > Amount::kScale && token.room() > 0 && token.room() < 2 * token.wanted) lines.insert(token.name);
  }
  for (Limit& kept : set_aside_limits(pool_, {&group, 0, &group.asked}, now_, now_)) {
    if (kept.name.find(kTokenPrefix) != std::string::npos) tokens.push_back(std::move(kept));
  }
  if (!any_short(tokens) && !delays_an_earmark(group, tokens)) lines.insert("machines");
  std::erase_if(lines, [&](const std::string& line) { return full_lines_.contains(line); });
  return lines;
}

void Matcher::earmark_for(Group& group) {
  const Settings& settings = pool_.settings();
  if (full_lines_.contains("machines") && group.demand.request.tokens.empty()) return;
  const std::set<std::string> lines = open_lines_of(group);
  const auto planned = lines.empty() ? std::nullopt : Earmark::plan(pool_, group, now_, earmarks_);
  if (!planned) return;
  full_lines_.insert(lines.begin(), lines.end());
  if (now_ < group.demand.eligible + settings.earmark.after) return;
  for (Earmark& earlier : earmarks_) earlier.make_room_for(*planned);
  earmarks_.push_back(*planned);
  const bool is_kept = planned->start() != kNever || settings.earmark.after > Seconds{};
  if (settings.priority.type == PriorityType::fair_share && is_kept && group.promoted == 0)
    group.promoted = ++promotions_;
}

void Matcher::occupy(const Placement& placement, ClaimId id, JobState state) {
  for (Earmark& earmark : earmarks_)
    earmark.start_beside(all_limits(pool_, placement, now_), placement.group->end_if_started(now_));
  pool_.add_job(placement, id, state, now_);
}

void Matcher::grant(const Placement& placement) {
  Group& group = *placement.group;
  occupy(placement, ClaimId{++claims_}, JobState::running);
  starts_.push_back({group.demand.group, pool_.nodes()[placement.node].machine.name, placement.way->charged});
  group.promoted = 0;
  if (--group.demand.count >= promised_to(group)) return;
  // A job that found other room gives up what it was promised.
  const auto is_its = [&](const Placement& promised) { return promised.group == &group; };
  promises_.erase(std::find_if(promises_.rbegin(), promises_.rend(), is_its).base() - 1);
  room_is_coming_ = true;
}

void Matcher::promise(const Placement& placement) {
  promises_.push_back(placement);
  promised_room_.push_back(ClaimId{UINT64_MAX - promised_room_.size()});
  occupy(placement, promised_room_.back(), JobState::promised);
}

int64_t Matcher::promised_to(const Group& group) const {
  return std::count_if(promises_.begin(), promises_.end(),
                       [&](const Placement& promised) { return promised.group == &group; });
}

}  // namespace allot::naive
