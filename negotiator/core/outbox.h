// What the negotiator's core asks its service to do.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "negotiator/core/history/unwritten_history.h"
#include "negotiator/core/stored_row.h"
#include "negotiator/forecast/effort.h"
#include "schema/base/result.h"
#include "schema/proto/agent_link.h"
#include "schema/proto/submitter_link.h"

namespace allot::negotiator {

// One transaction. Transactions commit in order, and the service reports each to on_stored().
struct Write {
  uint64_t serial = 0;
  std::vector<StoredRow> rows;
};

template <class Message>
struct Addressed {
  std::string peer;
  Message message;
};

// Where the answer to a call goes: back through one session of a submit daemon, or to the service itself.
struct ReplyTo {
  std::string submitter;
  SessionId session{};
  CallId id{};
  std::function<void(Answer&)> censor;  // set if the caller may not see all of the answer
};

// A call that needs files or keys, so that only the service can answer it.
struct ServiceCall {
  ReplyTo reply_to;
  Caller caller;
  Call call;
  std::optional<history::UnwrittenHistory> unwritten;  // for GetLimitHistory
};

// The service runs the server's command, and gives what read_probe() makes of it to on_probe().
struct RunProbe {
  uint64_t serial = 0;
  LicenceServer server;
  Seconds timeout{};
};

// Messages go out at once, in order, and then the named sessions close. None waits for a write: the core holds back
// whatever must follow a commit.
struct Effects {
  std::vector<Write> writes;
  std::vector<Addressed<ToSubmitter>> to_submitters;
  std::vector<Addressed<ToAgent>> to_agents;
  std::vector<std::string> close_submitters;
  std::vector<std::string> close_agents;
  std::vector<ServiceCall> service_calls;
  std::vector<ForwardedAnswer> local_answers;
  std::vector<RunProbe> probes;
  std::vector<std::string> power_offs;      // machines; each outcome goes to on_power_off()
  std::optional<QueueDirectory> directory;  // for the login nodes
  std::vector<std::string> log;
  // If set, the service runs it on another thread, and then calls on_forecast_done().
  std::function<void(const forecast::WorkClock&)> forecast_work;
};

// Collects effects, and what is to follow each write.
class Outbox {
 public:
  using AfterWrite = std::function<void(const Status&)>;

  void write(std::vector<StoredRow> rows, AfterWrite after);
  void on_stored(uint64_t serial, const Status& status);
  bool writing() const { return !after_.empty(); }

  void to_submitter(const std::string& name, ToSubmitter message);
  void to_agent(const std::string& name, ToAgent message);
  // What was meant for a session that has ended must not reach the peer's next one.
  void discard_for_submitter(const std::string& name);
  void discard_for_agent(const std::string& name);
  void log(std::string line) { effects_.log.push_back(std::move(line)); }

  Effects& effects() { return effects_; }

 private:
  Effects effects_;
  uint64_t last_serial_ = 0;
  std::map<uint64_t, AfterWrite> after_;
};

}  // namespace allot::negotiator
