#include "negotiator/scheduler/reports/explain.h"

#include <cmath>

#include "negotiator/scheduler/cycle/reasons.h"
#include "negotiator/scheduler/reports/listings.h"
#include "negotiator/scheduler/reports/machine_conditions.h"
#include "negotiator/scheduler/running/machine_limits.h"
#include "schema/base/units.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/limit_list.h"

namespace allot::negotiator::scheduling {
namespace {

constexpr size_t kMostMachineHolders = 100;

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
    state_.order.catch_up(state_.context.now);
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
    state_.earmarks.restore(std::move(standing));

    answer_.state = "waiting";
    answer_.machines = std::ssize(state_.hosts.all());
    answer_.conditions = machine_conditions(state_, candidate_);
    suggest_conditions();
    sum_up();
    return std::move(answer_);
  }

 private:
  // For when no remedy is found.
  void suggest_conditions() {
    const auto& blockers = answer_.blockers;
    const auto is_hopeless = [](const Blocker& blocker) {
      return blocker.kind == BlockKind::no_machine && blocker.never;
    };
    if (!candidate_.terms->match->too_costly.empty()) return answer_.hints.push_back("give it a simpler expression");
    if (std::none_of(blockers.begin(), blockers.end(), is_hopeless)) return;
    std::vector<std::string> unmet;
    std::vector<std::string> narrowing;
    for (const MachineCondition& counted : answer_.conditions) {
      if (counted.never > 0) (counted.never == answer_.machines ? unmet : narrowing).push_back(counted.condition);
    }
    if (!unmet.empty()) return answer_.hints.push_back("change what no machine has: " + join(unmet, "; "));
    if (!narrowing.empty())
      answer_.hints.push_back("give up one of these, which too few machines have together: " + join(narrowing, "; "));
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
    // No job's end gives back what it spent of a budget.
    blocker.never =
        blocker.never || (!gate.counter->token && gate.is_stuck() && !state_.budgets.is_renewed(*gate.rule));
    answer_.blockers.push_back(std::move(blocker));
  }

  void find_blockers() {
    answer_.blockers = state_.obstacles.all_of(candidate_);

    bool has_machines = true;
    for (const Blocker& obstacle : answer_.blockers) {
      has_machines = has_machines && obstacle.kind != BlockKind::no_machine && obstacle.kind != BlockKind::reserved &&
                     obstacle.kind != BlockKind::pool;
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
    if (tried.block.cause != Cause::option_gate || !tried.block.gate.is_shut() ||
        needs_emptier_machines(candidate_, tried.block)) {
      // Where a gate or a rule has shut every option, room on a machine is not what it lacks.
      if (tried.block.earmarkable || tried.block.cause != Cause::machines || answer_.blockers.empty() ||
          !has_free_room())
        add_block(tried.block);
    } else if (!named.contains(tried.block.gate.counter)) {
      add_gate(tried.block.gate);
    }
    if (tried.block.cause == Cause::machines && candidate_.group->promised == 0) add_bars_to_preempting();
    if (tried.block.cause == Cause::machines) add_rules_against_free_room();
  }

  // A rule may bar all that it would be given on a machine with room, such as a dear type of GPU.
  void add_rules_against_free_room() {
    if (!candidate_.charges->impossible.empty() || candidate_.terms->spread != nullptr) return;
    SlotOption scratch;
    for (const Fit& fit : candidate_.terms->match->fits) {
      for (const SlotOption& option : state_.options.on(candidate_, fit, scratch)) {
        const auto has_room = [&](const SlotState* slot) { return slot->indexed && fits(option.want, slot->free); };
        if (option.charges == nullptr || option.charges->impossible.empty() ||
            std::ranges::none_of(fit.kind->members, has_room))
          continue;
        answer_.blockers.emplace_back(option.charges->impossible.front()).never = false;
      }
    }
  }

  // What would still keep it off a machine, once the jobs that it may preempt there had gone.
  void add_bars_to_preempting() {
    const PartitionRequest& terms = *candidate_.terms;
    if (!state_.claims.has_victims(terms.preemptor, candidate_.wanted(ResourceId::cpu))) return;
    SlotOption scratch;
    for (const Fit& fit : terms.match->fits) {
      for (const SlotOption& option : state_.options.on(candidate_, fit, scratch)) {
        const auto slot = std::ranges::find_if(fit.kind->members, [&](const SlotState* member) {
          if (!member->indexed || member->reclaimable == 0) return false;
          const Amounts room = room_after_preempting(state_.preemption, terms.preemptor, *member);
          return std::ranges::equal(option.want, room, std::less_equal{});
        });
        if (slot == fit.kind->members.end()) continue;
        for (const MachineLimit& limit : broken_machine_limits(terms, *(*slot)->host, option.want))
          add_block({.cause = limit.cause});
        if (const auto barrier = barrier_now(*fit.kind, terms.span, option.want, terms.machines, state_.context.now))
          add_block({.cause = Cause::barrier, .barrier = *barrier});
      }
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
    if (block.cause == Cause::machines) add_machine_holders(blocker);
    if (block.cause == Cause::fenced || block.cause == Cause::token_fenced) name_earmark(block, blocker);
    const ReservedAmount* reserved = block.barrier.reserved;
    const Reservation* reservation = reserved != nullptr ? reserved->reservation : block.barrier.window;
    if (block.cause == Cause::token_reserved && reservation != nullptr &&
        reservation == candidate_.terms->span.reservation) {
      blocker.never = block.barrier.wanted > reserved->maximum;
    }
    answer_.blockers.push_back(std::move(blocker));
  }

  void name_earmark(const Block& block, Blocker& blocker) {
    for (const Earmark& earmark : state_.earmarks.all()) {
      const auto is_in_the_way = [&](const EarmarkPart& part) {
        if (block.cause == Cause::token_fenced) return part.token == block.gate.counter;
        return part.slot != nullptr && candidate_.terms->match->includes(*part.slot->kind);
      };
      if (std::none_of(earmark.parts.begin(), earmark.parts.end(), is_in_the_way)) continue;
      blocker.detail += fmt::format(": {} of {}", to_string(earmark.job), earmark.user);
      if (earmark.start != kForever) blocker.detail += ", which should start by " + format_timestamp(earmark.start);
      return;
    }
  }

  void add_machine_holders(Blocker& blocker) const {
    const Match& match = *candidate_.terms->match;
    const auto suits = [&](const Allocation& allocation) { return match.includes(*allocation.slot->kind); };
    std::map<ClaimId, Holder> found;
    for (const Fit& fit : match.fits) {
      for (const SlotState* slot : fit.kind->members) {
        for (const Tenant& tenant : slot->tenants) {
          // A job on several machines counts on the first that suits.
          const Allocations& its = tenant.running->allocations;
          if (its.size() > 1 && std::ranges::find_if(its, suits)->slot != slot) continue;
          if (found.size() < kMostMachineHolders) {
            found.emplace(tenant.id, as_holder(*tenant.running, tenant.amounts[kCpuColumn]));
          } else {
            ++blocker.more_holders;
          }
        }
      }
    }
    for (auto& entry : found) blocker.holders.push_back(std::move(entry.second));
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
  std::string share_;  // how its account stands in a shared token that it lacks
  Explanation answer_;
};

// Of a job's candidates, the one that is nearest to starting speaks for it. The others each add a clause.
bool is_nearer(const Explanation& a, const Explanation& b) {
  const auto distance = [](const Explanation& of) { return std::tuple(of.never, of.blockers.size()); };
  return distance(a) < distance(b);
}

// What keeps a job from another of its choices of tokens is in its way too.
void add_alternative(Explanation& to, const Explanation& other) {
  for (const Blocker& blocker : other.blockers) {
    if (blocker.resource.starts_with(kTokenPrefix) && std::ranges::count(to.blockers, blocker) == 0)
      to.blockers.push_back(blocker);
  }
}

// The end of a job in another of its partitions may let it start too.
void add_other_machines(Explanation& to, const Explanation& other, const std::string& where) {
  for (Blocker blocker : other.never ? std::vector<Blocker>{} : other.blockers) {
    const auto names_the_same = [&](const Blocker& known) { return known.holders == blocker.holders; };
    if (blocker.kind != BlockKind::resources || blocker.holders.empty() ||
        std::ranges::any_of(to.blockers, names_the_same))
      continue;
    blocker.detail.insert(0, where);
    to.blockers.push_back(std::move(blocker));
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
    const std::string where = difference(terms, speaker) + ", ";
    if (said.insert(words).second) best.summary += fmt::format("; {}{}", words.starts_with(where) ? "" : where, words);
    if (is_blocked && terms.tokens != speaker.tokens) add_alternative(best, other);
    if (is_blocked && terms.facts.partition != speaker.facts.partition) add_other_machines(best, other, where);
  }
  return std::move(best);
}

}  // namespace allot::negotiator::scheduling
