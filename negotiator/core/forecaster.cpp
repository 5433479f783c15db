#include "negotiator/core/forecaster.h"

#include <algorithm>
#include <set>

#include "negotiator/core/pool_state.h"
#include "negotiator/forecast/dry_run.h"
#include "negotiator/forecast/estimates.h"
#include "negotiator/forecast/remedies.h"
#include "schema/wire/answer.h"
#include "schema/wire/answer_parts.h"

namespace allot::negotiator {
namespace {

// Sets its own calls apart from the service's.
constexpr uint64_t kForecastCalls = uint64_t{1} << 62;
// A long answer leaves a part at a time, so that offers pass between.
constexpr size_t kForecastPartBytes = size_t{64} << 10;
constexpr Millis kBetweenParts{1};
constexpr Seconds kListingWait{5};
constexpr Millis kHurry{300};
constexpr Millis kCostly{250};
constexpr int kLifeInCosts = 10;
constexpr Seconds kOldestShown{300};
// A hurried answer is made on the loop.
constexpr int64_t kMostHurriedRows = 1000;
constexpr int64_t kMostQuestionsOfAUser = 1000;

}  // namespace

// What the questions of one round share, off the loop.
class Forecaster::Workshop {
 public:
  Workshop(forecast::PoolCopy copy, forecast::WorkClock work_clock, Last& last)
      : clock(std::move(work_clock)), copy_(std::move(copy)), last_(last) {}

  const forecast::Backlog& backlog() {
    if (!backlog_) backlog_ = forecast::join_backlog(std::move(copy_));
    return *backlog_;
  }

  const Forecast& whole() {
    if (last_.forecast != nullptr) return *last_.forecast;
    const Millis began = clock ? clock() : Millis{};
    last_.forecast = std::make_shared<Forecast>(forecast::make_forecast(backlog(), clock));
    last_.cost = clock ? clock() - began : Millis{};
    return *last_.forecast;
  }

  const forecast::WorkClock clock;

 private:
  forecast::PoolCopy copy_;
  std::optional<forecast::Backlog> backlog_;
  Last& last_;
};

// Once it is handed over, the loop touches only the questions' addresses and flags until the work is done.
struct Forecaster::Round {
  enum class Stage { listing, copying, working };

  Stage stage = Stage::listing;
  std::vector<Question> questions;
  std::map<CallId, std::string> awaited;
  BootTime give_up{};
  forecast::PoolCopy copy;
  CopyCursor cursor;
  Last last;                                 // with no forecast unless the last one still serves
  std::vector<std::vector<Answer>> answers;  // each in its parts
};

void Forecaster::add(Question question) {
  if (std::ranges::count(waiting_, question.user, &Question::user) < kMostQuestionsOfAUser)
    return waiting_.push_back(std::move(question));
  pool_.reply(question.reply_to, refuse({"too many questions are waiting for a forecast; try again", true}));
}

void Forecaster::forecast(const ReplyTo& reply_to, const GetForecast& query) {
  if (const auto why = pool_.why_not_granting()) return pool_.reply(reply_to, make_answer(Forecast{.notes = {*why}}));
  add({reply_to, [query](Workshop& shop) { return make_answer(forecast::select_rows(shop.whole(), query)); },
       query.hurried ? std::optional(pool_.now.boot + kHurry) : std::nullopt, query, true});
}

void Forecaster::explain(const ReplyTo& reply_to, const std::string& user, ExplainDemand query,
                         Explanation explanation) {
  auto work = [submitter = reply_to.submitter, asked = std::move(query),
               known = std::move(explanation)](Workshop& shop) {
    Explanation whole = known;
    forecast::complete_explanation(shop.backlog(), submitter, asked, shop.clock, whole);
    Answer answer = make_answer(whole);
    answer.warnings = shop.backlog().notes;
    return answer;
  };
  add({.reply_to = reply_to, .work = std::move(work), .user = user});
}

void Forecaster::try_policy(const ReplyTo& reply_to, Policy proposed, std::function<Answer(Lines)> answer) {
  add({reply_to, [policy = std::move(proposed), word = std::move(answer)](Workshop& shop) {
         return word(forecast::effects_of(shop.backlog(), policy, shop.clock));
       }});
}

void Forecaster::begin_round(const AskQueue& ask) {
  round_ = std::make_shared<Round>();
  // A round is answered as a whole, so no user may fill one with questions that each cost a search.
  std::set<std::string> users;
  for (Question& question : std::exchange(waiting_, {})) {
    const bool has_turn = question.reads_forecast || users.insert(question.user).second;
    (has_turn ? round_->questions : waiting_).push_back(std::move(question));
  }
  round_->give_up = pool_.now.boot + kListingWait;
  const bool last_serves = last_.cost >= kCostly && pool_.now.boot < last_.made + last_.cost * kLifeInCosts;
  round_->last = last_serves ? last_ : Last{.made = pool_.now.boot};
  if (last_serves && std::ranges::all_of(round_->questions, &Question::reads_forecast)) return hand_over();
  for (const std::string& name : pool_.submitters.absent())
    round_->copy.notes.push_back(
        fmt::format("submit daemon {} is away, so the forecast leaves out its waiting jobs", name));
  for (const std::string& name : pool_.submitters.connected()) {
    if (!pool_.submitters.is_synced(name)) continue;
    const CallId id{kForecastCalls + ++calls_};
    round_->awaited[id] = name;
    ask(name, id, make_call(ListWaiting{}));
  }
}

void Forecaster::take_listings() {
  const auto leave_out = [&](const std::string& name) {
    round_->copy.waiting.erase(name);
    round_->copy.notes.push_back(fmt::format(
        "submit daemon {} has not listed its jobs, so those that wait for a dependency or a time are left out", name));
  };
  std::erase_if(pool_.outbox.effects().local_answers, [&](ForwardedAnswer& local) {
    if (static_cast<uint64_t>(local.id) < kForecastCalls) return false;
    if (round_ == nullptr || !round_->awaited.contains(local.id)) return true;
    const std::string name = round_->awaited.at(local.id);
    round_->copy.waiting[name].push_back(std::move(local.answer.body));
    round_->give_up = pool_.now.boot + kListingWait;
    if (local.answer.refusal) leave_out(name);
    if (!local.answer.more) round_->awaited.erase(local.id);
    return true;
  });
  if (round_ == nullptr || round_->stage != Round::Stage::listing) return;
  if (!round_->awaited.empty() && pool_.now.boot < round_->give_up) return;
  for (const auto& [id, name] : std::exchange(round_->awaited, {})) leave_out(name);
  round_->stage = Round::Stage::copying;
}

void Forecaster::hand_over() {
  round_->stage = Round::Stage::working;
  pool_.outbox.effects().forecast_work = [round = round_,
                                          old = std::move(outdated_)](const forecast::WorkClock& clock) mutable {
    old.reset();
    Workshop shop(std::move(round->copy), clock, round->last);
    for (const Question& question : round->questions) {
      Answer answer = question.work(shop);
      if (question.reply_to.censor) question.reply_to.censor(answer);
      const bool is_cut = question.reads_forecast && !question.reply_to.submitter.empty();
      round->answers.push_back(parts_of(std::move(answer), is_cut ? kForecastPartBytes : SIZE_MAX));
    }
  };
}

void Forecaster::hurry(Question& question) {
  if (question.is_answered || !question.hurry_at || pool_.now.boot < *question.hurry_at) return;
  question.is_answered = true;
  GetForecast query = question.query;
  query.limit = std::min(query.limit.value_or(kMostHurriedRows), kMostHurriedRows);
  const bool has_one = last_.forecast != nullptr && pool_.now.boot < last_.made + kOldestShown;
  pool_.reply(question.reply_to, make_answer(has_one ? forecast::select_rows(*last_.forecast, query)
                                                     : Forecast{.notes = {"the forecast is still being made"}}));
}

void Forecaster::take_turn(const AskQueue& ask) {
  if (!unsent_.empty() && pool_.now.boot >= send_at_) {
    pool_.reply(unsent_.front().first, std::move(unsent_.front().second));
    unsent_.pop_front();
    send_at_ = pool_.now.boot + kBetweenParts;
  }
  if (round_ == nullptr && !waiting_.empty()) begin_round(ask);
  take_listings();
  if (round_ == nullptr) return;
  for (Question& question : waiting_) hurry(question);
  for (Question& question : round_->questions) hurry(question);
  if (round_->stage != Round::Stage::copying ||
      !pool_.scheduler.copy_some(round_->copy.told, round_->cursor, pool_.now.wall))
    return;
  round_->copy.issued = pool_.probes.issued();
  hand_over();
}

void Forecaster::on_work_done() {
  const std::shared_ptr<Round> round = std::exchange(round_, nullptr);
  for (size_t i = 0; i < round->questions.size(); ++i) {
    if (round->questions[i].is_answered) continue;
    ReplyTo reply_to = round->questions[i].reply_to;
    reply_to.censor = nullptr;
    if (round->answers[i].size() == 1) {
      pool_.reply(reply_to, std::move(round->answers[i].front()));
    } else {
      for (Answer& part : round->answers[i]) unsent_.emplace_back(reply_to, std::move(part));
    }
  }
  if (round->last.forecast != nullptr) outdated_ = std::exchange(last_, round->last).forecast;
}

std::optional<BootTime> Forecaster::next_deadline() const {
  if (round_ == nullptr ? !waiting_.empty() : round_->stage == Round::Stage::copying) return pool_.now.boot;
  if (!unsent_.empty()) return send_at_;
  if (round_ == nullptr) return std::nullopt;
  std::optional<BootTime> next;
  if (round_->stage == Round::Stage::listing) next = round_->give_up;
  for (const auto* questions : {&waiting_, &std::as_const(round_->questions)}) {
    for (const Question& question : *questions) {
      if (question.hurry_at && !question.is_answered)
        next = std::min(next.value_or(*question.hurry_at), *question.hurry_at);
    }
  }
  return next;
}

}  // namespace allot::negotiator
