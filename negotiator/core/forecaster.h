// Answers the questions that need a forecast. Those that wait together share a round: the submit daemons list their
// waiting jobs, the scheduler is copied a little in each turn, and the rest is done off the loop.
#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "negotiator/core/outbox.h"
#include "negotiator/forecast/backlog.h"
#include "schema/proto/forecast.h"
#include "schema/proto/report.h"

namespace allot::negotiator {

struct PoolState;

class Forecaster {
 public:
  // Sends a submit daemon a call, whose answers come among the effects' `local_answers`.
  using AskQueue = std::function<void(const std::string& submitter, CallId id, Call call)>;
  using Lines = std::vector<std::string>;

  explicit Forecaster(PoolState& pool) : pool_(pool) {}

  void forecast(const ReplyTo& reply_to, const GetForecast& query);
  // Adds the estimates and remedies to what the scheduler has said of the job, and answers with that.
  void explain(const ReplyTo& reply_to, const std::string& user, ExplainDemand query, Explanation explanation);
  // `answer` runs off the loop.
  void try_policy(const ReplyTo& reply_to, Policy proposed, std::function<Answer(Lines effects)> answer);

  void take_turn(const AskQueue& ask);
  // The work that it last put among the effects has been run.
  void on_work_done();
  std::optional<BootTime> next_deadline() const;

 private:
  class Workshop;
  struct Question {
    ReplyTo reply_to;
    std::function<Answer(Workshop&)> work;
    std::optional<BootTime> hurry_at;  // it is then answered from the last forecast
    GetForecast query;
    bool reads_forecast = false;  // and nothing else of the copy
    bool is_answered = false;
    std::string user;  // of a question about one job
  };
  struct Round;
  // A forecast that was costly serves for a while, so that those who poll keep a core busy for a small part of the
  // time.
  struct Last {
    std::shared_ptr<const Forecast> forecast;
    BootTime made{};
    Millis cost{};
  };

  void add(Question question);
  void begin_round(const AskQueue& ask);
  void take_listings();
  void hand_over();
  void hurry(Question& question);

  PoolState& pool_;
  std::vector<Question> waiting_;
  std::shared_ptr<Round> round_;
  std::deque<std::pair<ReplyTo, Answer>> unsent_;  // the parts of long answers
  BootTime send_at_{};
  Last last_;
  std::shared_ptr<const Forecast> outdated_;  // to be freed off the loop
  uint64_t calls_ = 0;
};

}  // namespace allot::negotiator
