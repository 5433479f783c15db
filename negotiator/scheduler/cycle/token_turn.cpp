#include "negotiator/scheduler/cycle/token_turn.h"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>

#include "config/rules/held_tokens.h"
#include "negotiator/scheduler/cycle/token_circles.h"
#include "negotiator/scheduler/cycle/token_needs.h"
#include "schema/base/text.h"
#include "schema/jobs/job_id.h"
#include "schema/resources/amount.h"
#include "schema/resources/blocker_text.h"
#include "schema/resources/limit_list.h"

namespace allot::negotiator::scheduling {
namespace {

constexpr size_t kMostNamedInACircle = 5;

class TokenTurn {
 public:
  explicit TokenTurn(SchedulerState& state) : state_(state), requests_(state.token_requests) {}

  std::vector<TokenVerdict> run() {
    requests_.begin_keeping();
    // This may remove the request that it is given.
    for (auto at = requests_.all().begin(); at != requests_.all().end();) bring_up_to_date(*at++);
    if (has_new_pins_) break_circles();
    const std::vector<Charge> promised = promised_tokens();
    for (const auto& [token, amount] : promised) token->occupancy.held += amount;
    serve_all();
    for (const auto& [token, amount] : promised) token->occupancy.held -= amount;
    requests_.end_keeping();
    return std::move(verdicts_);
  }

 private:
  // They count as held, or a victim would be stopped for nothing.
  std::vector<Charge> promised_tokens() const {
    std::vector<Charge> promised;
    for (const Promise& promise : state_.promises.all()) {
      if (promise.candidate >= promise.group->candidates.size()) continue;
      Candidate& candidate = promise.group->candidates[promise.candidate];
      state_.obstacles.check(candidate);
      std::ranges::copy_if(candidate.charges->items, std::back_inserter(promised),
                           [](const Charge& charge) { return charge.counter->token; });
    }
    return promised;
  }

  // The places in line that requests for a divided token have are taken by whichever share is then furthest below.
  void serve_all() {
    using Line = std::deque<std::pair<size_t, TokenRequest*>>;
    std::map<const Sharing*, std::map<const ShareLine*, Line>> lines;
    std::vector<std::pair<TokenRequest*, const Sharing*>> places;
    for (TokenRequest& request : requests_.all()) {
      const auto [sharing, line] = request.share;
      if (sharing != nullptr) lines[sharing][line].emplace_back(places.size(), &request);
      places.emplace_back(&request, sharing);
    }
    const auto standing = [](const auto& line) { return std::pair(line.first->fill(), line.second.front().first); };
    for (auto [request, sharing] : places) {
      if (sharing != nullptr) {
        const auto furthest_below = std::ranges::min_element(lines[sharing], {}, standing);
        request = furthest_below->second.front().second;
        furthest_below->second.pop_front();
        if (furthest_below->second.empty()) lines[sharing].erase(furthest_below);
      }
      serve(*request);
    }
  }

  const RunningClaim& claim_of(const TokenRequest& request) const {
    return state_.claims.all().at(request.asked.claim);
  }

  void conclude(const TokenRequest& request, std::optional<Refusal> refusal) {
    verdicts_.push_back({request.asked.claim, request.asked.id, request.asked.tokens, std::move(refusal)});
    requests_.remove(request.asked.claim, request.asked.id);
  }

  // False if that has ended the request.
  bool judge_again(TokenRequest& request, const RunningClaim& running) {
    std::optional<Blocker> lasting = judge(state_, running, request);
    if (!lasting) return true;
    Tres pinned;
    for (const TokenShare& share : request.asked.pinned) add_to(pinned, share.tokens);
    const Amount held = amount_of(pinned, lasting->resource);
    const std::string counting =
        held == Amount{} ? "" : fmt::format(" (that counts the {} that the job holds already)", to_string(held));
    conclude(request,
             Refusal{.message = fmt::format("the job can never have {}: {}{}", format_limit_list(request.asked.tokens),
                                            describe(*lasting), counting),
                     .blocker = lasting});
    return false;
  }

  void bring_up_to_date(TokenRequest& request) {
    const auto running = state_.claims.all().find(request.asked.claim);
    if (running == state_.claims.all().end()) return conclude(request, Refusal{"the job is no longer running"});
    if (request.basis == running->second.charges || !judge_again(request, running->second)) return;
    has_new_pins_ = has_new_pins_ || !request.pins.empty();
  }

  std::string circle_in_words(const TokenCircle& circle) const {
    std::vector<std::string> waits;
    for (const TokenRequest* other : circle.holders) {
      if (waits.size() == kMostNamedInACircle) {
        waits.push_back(fmt::format("and {} more", circle.holders.size() - kMostNamedInACircle));
        break;
      }
      const Claim& claim = claim_of(*other).claim;
      waits.push_back(fmt::format("job {} of {}, which waits for {}", to_string(claim.job), claim.facts.user,
                                  format_limit_list(other->asked.tokens)));
    }
    return fmt::format(
        "waiting for {} would close a circle of jobs that wait for each other: what it needs is held by {}; give back "
        "what this job holds, and ask for all of it at once",
        format_limit_list(circle.closer->asked.tokens), join(waits, "; "));
  }

  void break_circles() {
    for (TokenCircle circle; (circle = find_circle(requests_.all())).closer != nullptr;) {
      conclude(*circle.closer, Refusal{.message = circle_in_words(circle),
                                       .blocker = blocker_for(*circle.need, claim_of(*circle.closer))});
    }
  }

  // Made to stand behind those that wait for its job's tokens, it would wait for ever.
  bool is_awaited(const TokenRequest& request) {
    if (request.pins.empty()) return false;
    if (wanted_.empty()) {
      for (const TokenRequest& other : requests_.all()) {
        for (const TokenNeed& need : other.needs) {
          const TokenRequest*& only = wanted_.try_emplace(need.kept(), &other).first->second;
          if (only != &other) only = nullptr;
        }
      }
    }
    return std::ranges::any_of(request.pins, [&](const std::vector<TokenNeed>& pins) {
      return std::ranges::any_of(pins, [&](const TokenNeed& pin) {
        const auto found = wanted_.find(pin.kept());
        return found != wanted_.end() && found->second != &request;
      });
    });
  }

  const TokenNeed* first_unmet(const TokenRequest& request) {
    for (const TokenNeed& need : request.needs) {
      if (need.is_met()) continue;
      if (need.kept() == nullptr || need.amount > need.room() + *need.kept() || !is_awaited(request)) return &need;
    }
    return nullptr;
  }

  void serve(TokenRequest& request) {
    const RunningClaim& running = claim_of(request);
    // Another request of its job may just have been met.
    if (request.basis != running.charges && !judge_again(request, running)) return;
    const TokenNeed* unmet = first_unmet(request);
    if (unmet == nullptr) {
      state_.claims.hold(config::with_more_tokens(*state_.context.rules, running.claim, request.asked.tokens));
      conclude(request, std::nullopt);
    } else if (request.asked.waits) {
      if (std::exchange(request.waits_at, unmet->kept()) != unmet->kept())
        requests_.note_wait({request.asked.claim, request.asked.id, blocker_for(*unmet, running)});
      keep_room(request);
    } else {
      const Blocker blocker = blocker_for(*unmet, running);
      conclude(request, Refusal{.message = describe(blocker), .retry_may_help = true, .blocker = blocker});
    }
  }

  // Of each resource it keeps the same part under every limit: as much as the tightest has room for.
  void keep_room(const TokenRequest& request) {
    const std::vector<TokenNeed>& needs = request.needs;
    const auto can_gather = [](const TokenNeed& need) { return need.is_met() || need.is_worth_keeping(); };
    if (std::ranges::all_of(needs, [](const TokenNeed& need) { return need.room() <= 0; }) ||
        !std::ranges::all_of(needs, can_gather))
      return;
    std::vector<int64_t> amounts;
    for (auto need = needs.begin(); need != needs.end(); ++need) {
      Total most = std::ranges::count(needs.begin(), need, need->kept(), &TokenNeed::kept) > 0 ? 0 : need->amount;
      for (const TokenNeed& other : needs) {
        if (other.is_met() || other.amount <= 0) continue;
        const bool is_same = other.rule.resource == need->rule.resource;
        if (is_same) most = std::min(most, Total{need->amount} * other.room() / other.amount);
        if (!is_same && !other.rule.resource.starts_with(kTokenPrefix)) most = 0;
      }
      amounts.push_back(narrowed(most));
    }
    for (size_t i = 0; i < needs.size(); ++i) requests_.keep(needs[i], amounts[i]);
  }

  SchedulerState& state_;
  TokenRequests& requests_;
  std::vector<TokenVerdict> verdicts_;
  bool has_new_pins_ = false;
  // The limits that requests need, each with the request if there is only one.
  std::unordered_map<const Total*, const TokenRequest*> wanted_;
};

}  // namespace

std::vector<TokenVerdict> serve_token_requests(SchedulerState& state) {
  return state.token_requests.is_idle() ? std::vector<TokenVerdict>{} : TokenTurn(state).run();
}

}  // namespace allot::negotiator::scheduling
