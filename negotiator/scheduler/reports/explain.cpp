#include "negotiator/scheduler/reports/explain.h"

#include <cmath>

#include "negotiator/scheduler/cycle/earmark_planner.h"
#include "negotiator/scheduler/cycle/reasons.h"
#include "negotiator/scheduler/reports/listings.h"
#include "negotiator/scheduler/reports/machine_conditions.h"
#include "schema/base/units.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/limit_list.h"

namespace allot::negotiator::scheduling {
namespace {

// A start is estimated by planning the jobs ahead, up to this many.
constexpr int64_t kMostPlanned = 200;
constexpr size_t kMostMachineHolders = 100;

bool compete(const Candidate& a, const Candidate& b) {
  const auto shares_class = [&](const Fit& fit) { return b.terms->match->includes(*fit.kind); };
  const auto shares_token = [&](const auto& token) { return b.terms->tokens->contains(token.first); };
  const Tres& tokens = *a.terms->tokens;
  return std::any_of(a.terms->match->fits.begin(), a.terms->match->fits.end(), shares_class) ||
         std::any_of(tokens.begin(), tokens.end(), shares_token);
}

std::string remedy_for_limit(const Blocker& blocker) {
  if (!blocker.maximum || blocker.limit.empty() || blocker.wanted == Amount{}) return "";
  const std::string name = blocker.key.empty() ? blocker.limit : fmt::format("{} for {}", blocker.limit, blocker.key);
  const std::string where = blocker.origin.empty() ? "" : fmt::format(" ({})", blocker.origin);
  const bool in_own_units =
      blocker.kind == BlockKind::token || (blocker.kind == BlockKind::rule && !blocker.detail.empty());
  const auto in_words = [&](Amount amount) {
    return in_own_units ? to_string(amount) : describe_amount(blocker.resource, amount);
  };
  const Amount enough{narrowed(Total{blocker.used.ticks} + blocker.wanted.ticks)};
  if (enough <= *blocker.maximum || blocker.limit == "Blocked") return "";
  std::string remedy = fmt::format("have an admin raise limit {} to {}{}", name, in_words(enough), where);
  if (blocker.used < *blocker.maximum && blocker.resource != "jobs" &&
      (blocker.kind == BlockKind::token || !in_own_units)) {
    remedy = fmt::format("ask for {} or less, or {}",
                         describe_amount(blocker.resource, *blocker.maximum - blocker.used), remedy);
  }
  return remedy;
}

// A higher limit is no use where the licence server has no more seats.
std::string remedy_for_licence(const Blocker& blocker, const TokenSupply& supply) {
  if (supply.closed) return "";
  if (!supply.issued || blocker.used + blocker.wanted <= *supply.issued) return remedy_for_limit(blocker);
  const Amount left = blocker.maximum.value_or(Amount{}) - blocker.used - supply.queued;
  return left > Amount{} ? fmt::format("ask for {} or less", describe_amount(blocker.resource, left)) : "";
}

void add_supply_to(Blocker& blocker, const TokenSupply& supply) {
  std::vector<std::string> clauses;
  if (supply.outside > Amount{} && !blocker.never) {
    clauses.push_back(fmt::format("needs {}, with {} of {} in use, {} of them outside the pool",
                                  to_string(blocker.wanted), to_string(blocker.used), to_string(*blocker.maximum),
                                  to_string(supply.outside)));
  } else if (blocker.never && blocker.maximum == supply.issued) {
    clauses.push_back(fmt::format("needs {}, and its licence server issues {}", to_string(blocker.wanted),
                                  to_string(*supply.issued)));
  } else if (!supply.trouble.empty() && blocker.detail.empty()) {
    clauses.push_back(fmt::format("needs {}, with {} of {} in use", to_string(blocker.wanted), to_string(blocker.used),
                                  to_string(*blocker.maximum)));
  }
  if (!blocker.detail.empty()) clauses.push_back(blocker.detail);
  if (!supply.trouble.empty()) clauses.push_back("these figures are old, since " + supply.trouble);
  blocker.detail = join(clauses, "; ");
}

// Explains one candidate, with only the earmarks that are ahead of it in place.
class Explainer {
 public:
  Explainer(SchedulerState& state, Candidate& candidate, int64_t ahead_in_group)
      : state_(state), candidate_(candidate), ahead_in_group_(ahead_in_group) {}

  Explanation run() {
    state_.obstacles.check(candidate_);
    for (Candidate* other : state_.groups.in_order()) {
      if (other->group != candidate_.group && other->rank() < candidate_.rank()) ahead_.push_back(other);
    }
    std::vector<LastPlan> last_plans = state_.earmarks.replace_last_plans({});
    std::vector<Earmark> standing = state_.earmarks.lift();
    std::vector<Earmark> binding;
    for (const Earmark& earmark : standing) {
      const bool is_own = earmark.group == candidate_.group->serial;
      if (is_own ? ahead_in_group_ == 0 : candidate_.rank() < earmark.rank) break;
      binding.push_back(earmark);
    }
    state_.earmarks.restore(std::move(binding));
    find_blockers();
    drop_repeated_blockers();
    state_.earmarks.lift();
    if (candidate_.obstacle() == nullptr) estimate_start();
    state_.earmarks.lift();
    state_.earmarks.restore(std::move(standing));
    state_.earmarks.replace_last_plans(std::move(last_plans));

    answer_.state = "waiting";
    answer_.machines = std::ssize(state_.hosts.all());
    answer_.conditions = machine_conditions(state_, candidate_);
    suggest_conditions();
    int64_t place = 1 + ahead_in_group_;
    for (const Candidate* other : ahead_) place += other->group->count;
    answer_.place_in_line = place;
    sum_up();
    return std::move(answer_);
  }

 private:
  void add_remedy(std::string remedy) {
    if (!remedy.empty() && !contains(answer_.remedies, remedy)) answer_.remedies.push_back(std::move(remedy));
  }

  // Where no smaller size alone would do, it names all that must change.
  void suggest_conditions() {
    const auto& blockers = answer_.blockers;
    const auto is_hopeless = [](const Blocker& blocker) {
      return blocker.kind == BlockKind::no_machine && blocker.never;
    };
    if (!candidate_.terms->match->too_costly.empty()) return add_remedy("give it a simpler expression");
    if (has_smaller_size_ || std::none_of(blockers.begin(), blockers.end(), is_hopeless)) return;
    std::vector<std::string> unmet;
    std::vector<std::string> narrowing;
    for (const MachineCondition& counted : answer_.conditions) {
      if (counted.never > 0) (counted.never == answer_.machines ? unmet : narrowing).push_back(counted.condition);
    }
    if (!unmet.empty()) return add_remedy("change what no machine has: " + join(unmet, "; "));
    if (!narrowing.empty())
      add_remedy("give up one of these, which too few machines have together: " + join(narrowing, "; "));
  }

  void add_gate(const Gate& gate) {
    Blocker blocker = gate.blocker();
    blocker.holders = holders_of(state_, {gate.counter})[gate.counter];
    const TokenSupply* supply = gate.counter->supply;
    if (supply != nullptr && !supply->closed) add_supply_to(blocker, *supply);
    for (const auto& [sharing, line] : candidate_.terms->shares) {
      if (sharing->token != gate.counter) continue;
      const std::string& account = line->spec->holder;
      share_ = account.empty() ? fmt::format("its account has no share of {}, so it only borrows", blocker.limit)
                               : fmt::format("account {} holds {} of its share of {}", account,
                                             to_string(Amount{line->held->used()}),
                                             to_string(Amount{std::llround(sharing->guaranteed(*line))}));
    }
    if (!gate.counter->token) {
      caps_free_at_ = std::max(caps_free_at_, when_open(gate, blocker.holders));
    } else if (gate.is_stuck()) {
      caps_free_at_ = kForever;
    }
    // No job's end gives back what it spent of a budget.
    blocker.never =
        blocker.never || (!gate.counter->token && gate.is_stuck() && !state_.budgets.is_renewed(*gate.rule));
    add_remedy(supply != nullptr ? remedy_for_licence(blocker, *supply) : remedy_for_limit(blocker));
    answer_.blockers.push_back(std::move(blocker));
  }

  WallTime when_open(const Gate& gate, std::vector<Holder> holders) const {
    // Which of its holders share a machine is not worked out.
    if (gate.counter->by_machine) return kForever;
    if (gate.rule->kind == config::RuleKind::budget) return state_.budgets.next_renewal(*gate.rule);
    std::sort(holders.begin(), holders.end(),
              [](const Holder& a, const Holder& b) { return a.ends.value_or(kForever) < b.ends.value_or(kForever); });
    Total freed = 0;
    for (const Holder& holder : holders) {
      freed += holder.amount.ticks;
      if (gate.counter->room(gate.maximum, freed) >= gate.wanted) return holder.ends.value_or(kForever);
    }
    return kForever;
  }

  void find_blockers() {
    answer_.blockers = state_.obstacles.all_of(candidate_);

    bool has_machines = true;
    for (const Blocker& obstacle : answer_.blockers) {
      has_machines = has_machines && obstacle.kind != BlockKind::no_machine && obstacle.kind != BlockKind::reserved &&
                     obstacle.kind != BlockKind::pool;
      if (obstacle.kind != BlockKind::reserved) add_remedy(remedy_for_limit(obstacle));
      if (obstacle.kind != BlockKind::no_machine) continue;
      for (std::string& remedy : size_remedies(state_, candidate_, false)) {
        add_remedy(std::move(remedy));
        has_smaller_size_ = true;
      }
    }
    std::set<const Counter*> named;
    for (const Gate& gate : candidate_.charges->gates) {
      if (gate.is_shut()) {
        add_gate(gate);
        named.insert(gate.counter);
      } else if (const auto withheld = state_.placement.withheld_token(candidate_, gate)) {
        add_block(*withheld);
      }
    }
    if (!has_machines) return;
    const Attempt tried = state_.placement.attempt_machines(candidate_);
    if (!tried.allocations.empty() || repeats_an_obstacle(tried.block)) return;
    if (tried.block.cause != Cause::option_gate || !tried.block.gate.is_shut()) {
      // Where a gate or a rule has shut every option, room on a machine is not what it lacks.
      if (tried.block.earmarkable || tried.block.cause != Cause::machines || answer_.blockers.empty() ||
          !has_free_room())
        add_block(tried.block);
    } else if (!named.contains(tried.block.gate.counter)) {
      add_gate(tried.block.gate);
    }
  }

  // A limit that the job breaks by itself keeps it off each machine too.
  bool repeats_an_obstacle(const Block& block) const {
    return block.cause == Cause::partition_cpus && std::ranges::any_of(answer_.blockers, [](const Blocker& known) {
             return known.never && known.limit == "MaxCPUsPerNode";
           });
  }

  // A cap on `node` is tested both for the job alone and on its machines.
  void drop_repeated_blockers() {
    std::set<std::string> said;
    std::erase_if(answer_.blockers, [&](const Blocker& blocker) { return !said.insert(describe(blocker)).second; });
  }

  bool has_free_room() const {
    const auto& fits = candidate_.terms->match->fits;
    return std::any_of(fits.begin(), fits.end(), [&](const Fit& fit) {
      return fit.kind->best.free[kCpuColumn] >= candidate_.wanted(ResourceId::cpu);
    });
  }

  void add_block(const Block& block) {
    Blocker blocker = blocker_for(state_, candidate_, block);
    if (block.cause == Cause::machines) blocker.holders = machine_holders();
    if (block.cause == Cause::machines || block.cause == Cause::fenced) {
      for (std::string& remedy : size_remedies(state_, candidate_, true)) add_remedy(std::move(remedy));
    }
    if (block.cause == Cause::fenced || block.cause == Cause::token_fenced) name_earmark(block, blocker);
    const ReservedAmount* reserved = block.barrier.reserved;
    const Reservation* reservation = reserved != nullptr ? reserved->reservation : block.barrier.window;
    if (block.cause == Cause::barrier || block.cause == Cause::token_reserved) {
      if (reservation != nullptr)
        suggest_time_limit(window_of(*reservation, state_.context.now).start - state_.context.now);
      if (reservation == nullptr && reserved != nullptr) suggest_time_limit(reserved->jobs_under);
    }
    // No earmark plans for room in a job's own reservation.
    if (block.cause == Cause::token_reserved && reservation != nullptr &&
        reservation == candidate_.terms->span.reservation) {
      caps_free_at_ = kForever;
      blocker.never = block.barrier.wanted > reserved->maximum;
    }
    answer_.blockers.push_back(std::move(blocker));
  }

  void suggest_time_limit(Millis room) {
    if (room < Seconds(1) || room >= candidate_.terms->span.length) return;
    add_remedy(fmt::format("give it a time limit of {} or less", format_duration(std::chrono::floor<Seconds>(room))));
  }

  void name_earmark(const Block& block, Blocker& blocker) {
    for (const Earmark& earmark : state_.earmarks.all()) {
      const auto is_in_the_way = [&](const EarmarkPart& part) {
        if (block.cause == Cause::token_fenced) return part.token == block.gate.counter;
        return part.slot != nullptr && candidate_.terms->match->includes(*part.slot->kind);
      };
      if (std::none_of(earmark.parts.begin(), earmark.parts.end(), is_in_the_way)) continue;
      blocker.detail += fmt::format(": {} of {}", to_string(earmark.job), earmark.user);
      if (earmark.start == kForever) return add_remedy("give it a time limit");
      blocker.detail += ", which should start by " + format_timestamp(earmark.start);
      return suggest_time_limit(earmark.start - state_.context.now);
    }
  }

  std::vector<Holder> machine_holders() const {
    std::map<ClaimId, Holder> found;
    for (const Fit& fit : candidate_.terms->match->fits) {
      for (const SlotState* slot : fit.kind->members) {
        for (const Tenant& tenant : slot->tenants) {
          if (found.size() < kMostMachineHolders)
            found.emplace(tenant.id, as_holder(*tenant.running, tenant.amounts[kCpuColumn]));
        }
      }
    }
    std::vector<Holder> holders;
    holders.reserve(found.size());
    for (auto& entry : found) holders.push_back(std::move(entry.second));
    return holders;
  }

  // Gives every job ahead of it an earmark, and then the job itself.
  void estimate_start() {
    if (caps_free_at_ == kForever) return;
    std::vector<std::pair<Candidate*, int64_t>> line;
    int64_t jobs = ahead_in_group_;
    for (Candidate* other : ahead_) {
      if (!other->earmarkable || other->charges == nullptr || !compete(candidate_, *other)) continue;
      line.emplace_back(other, other->group->count);
      jobs += other->group->count;
    }
    if (jobs > kMostPlanned) return;
    line.emplace_back(&candidate_, ahead_in_group_ + 1);
    WallTime start = state_.context.now;
    for (const auto& [candidate, count] : line) {
      for (int64_t job = 0; job < count; ++job) {
        WallTime from = state_.context.settings().earmark.strict_order ? start : state_.context.now;
        if (candidate == &candidate_) from = std::max(from, caps_free_at_);
        const Earmark* earmark = make_earmark(state_, *candidate, from);
        if (earmark == nullptr && candidate == &candidate_) return;
        if (earmark != nullptr) start = earmark->start;
      }
    }
    if (start != kForever) answer_.estimated_start = start;
  }

  void sum_up() {
    const std::vector<Blocker>& blockers = answer_.blockers;
    const auto lasting =
        std::find_if(blockers.begin(), blockers.end(), [](const Blocker& blocker) { return blocker.never; });
    answer_.never = lasting != blockers.end();
    if (answer_.never) {
      answer_.summary = "it can never run as it is: " + describe(*lasting);
    } else if (candidate_.group->promised > ahead_in_group_) {
      answer_.summary = "it starts when the jobs that are being stopped for it have gone";
    } else if (blockers.empty()) {
      answer_.summary = "nothing in the pool is in its way";
    } else {
      answer_.summary = describe(blockers.front());
      if (blockers.size() > 1) answer_.summary += fmt::format(" (and {} more)", blockers.size() - 1);
      if (!share_.empty()) answer_.summary += "; " + share_;
    }
  }

  SchedulerState& state_;
  Candidate& candidate_;
  const int64_t ahead_in_group_;
  std::vector<Candidate*> ahead_;
  WallTime caps_free_at_{};
  std::string share_;  // how its account stands in a shared token that it lacks
  bool has_smaller_size_ = false;
  Explanation answer_;
};

// Of a job's candidates, the one that is nearest to starting speaks for it. The others each add a clause.
bool is_nearer(const Explanation& a, const Explanation& b) {
  const auto distance = [](const Explanation& of) {
    return std::tuple(of.never, of.estimated_start.value_or(kForever), of.blockers.size());
  };
  return distance(a) < distance(b);
}

// What keeps a job from another of its choices of tokens is in its way too.
void add_alternative(Explanation& to, const Explanation& other) {
  for (const Blocker& blocker : other.blockers) {
    if (blocker.resource.starts_with(kTokenPrefix) && std::ranges::count(to.blockers, blocker) == 0)
      to.blockers.push_back(blocker);
  }
  for (const std::string& remedy : other.remedies) {
    if (!contains(to.remedies, remedy)) to.remedies.push_back(remedy);
  }
}

std::string difference(const PartitionRequest& terms, const PartitionRequest& from) {
  std::vector<std::string> words;
  const JobFacts& facts = terms.facts;
  if (facts.partition != from.facts.partition) words.push_back("in partition " + facts.partition);
  if (facts.reservation != from.facts.reservation)
    words.push_back(facts.reservation.empty() ? "outside reservation " + from.facts.reservation
                                              : "in reservation " + facts.reservation);
  if (terms.tokens != from.tokens) words.push_back("with " + format_limit_list(*terms.tokens));
  return join(words, " ");
}

}  // namespace

Explanation explain_demand(SchedulerState& state, const std::string& submitter, const ExplainDemand& query,
                           WallTime now) {
  const GroupName name = state.groups.name_of(submitter, query.demand.group);
  Group* const known = state.groups.find({submitter, query.demand.group});
  Group imagined{.name = &name};
  Group& group = known != nullptr ? *known : imagined;
  if (known == nullptr) state.describe(imagined, query.demand);
  state.advance_to(now, imagined.shape.get());
  if (known == nullptr) state.groups.make_candidates(imagined);

  std::vector<Explanation> answers;
  answers.reserve(group.candidates.size());
  for (Candidate& candidate : group.candidates)
    answers.push_back(Explainer(state, candidate, std::max<int64_t>(query.ahead_in_group, 0)).run());
  Explanation& best = *std::min_element(answers.begin(), answers.end(), is_nearer);
  const PartitionRequest& speaker = *group.candidates[&best - answers.data()].terms;
  std::set<std::string> said;
  if (!best.blockers.empty()) said.insert(describe(best.blockers.front()));
  const bool is_blocked = !best.blockers.empty();
  for (size_t i = 0; i < answers.size(); ++i) {
    const Explanation& other = answers[i];
    if (&other == &best || other.blockers.empty()) continue;
    const PartitionRequest& terms = *group.candidates[i].terms;
    const std::string words = describe(other.blockers.front());
    if (!said.insert(words).second) continue;
    best.summary += fmt::format("; {}, {}", difference(terms, speaker), words);
    if (is_blocked && terms.tokens != speaker.tokens && other.never == best.never) add_alternative(best, other);
  }
  return std::move(best);
}

}  // namespace allot::negotiator::scheduling
