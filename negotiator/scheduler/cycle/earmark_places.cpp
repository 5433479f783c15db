#include "negotiator/scheduler/cycle/earmark_places.h"

#include <algorithm>

namespace allot::negotiator::scheduling {
namespace {

constexpr int64_t kMostLooksInLine = 16;

int64_t free_seats(const Counter& token) {
  return token.room(token.own_rule->maximum.value_or(Amount{}).ticks);
}

}  // namespace

EarmarkPlaces::EarmarkPlaces(const WaitLists& lists, const EarmarkSettings& settings) : lists_(lists) {
  if (settings.strict_order || settings.depth <= 0) return;
  depth_ = overall_ = for_machines_ = settings.depth;
  for (const Counter* token : lists.widely_wanted()) {
    if (!token->waits->wide.empty() && free_seats(*token) > 0) tokens_.push_back({token, settings.depth});
  }
}

const std::vector<const WaitList*>& EarmarkPlaces::open_lists() {
  open_.clear();
  if (overall_ > 0) open_.push_back(&lists_.token_contenders());
  if (overall_ > 0 || for_machines_ > 0) open_.push_back(&lists_.machine_contenders());
  for (const TokenLine& line : tokens_) {
    if (line.places > 0 && free_seats(*line.token) > 0) open_.push_back(&line.token->waits->wide);
  }
  return open_;
}

std::vector<int64_t*> EarmarkPlaces::of(const Candidate& contender) {
  std::vector<int64_t*> places{&overall_};
  if (contender.contending.list() == &lists_.machine_contenders()) places.push_back(&for_machines_);
  for (const Gate& gate : contender.charges->gates) {
    const Counter& token = *gate.counter;
    if (!token.token || !contender.charges->is_wide_in_tokens() || free_seats(token) <= 0) continue;
    auto line = std::ranges::find(tokens_, &token, &TokenLine::token);
    if (line == tokens_.end()) line = tokens_.insert(line, {&token, depth_});
    if (free_seats(token) / 2 < gate.wanted) {
      places.push_back(&line->places);
    } else if (++line->looks == kMostLooksInLine) {
      line->places = 0;
    }
  }
  std::erase_if(places, [](const int64_t* left) { return *left == 0; });
  return places;
}

}  // namespace allot::negotiator::scheduling
