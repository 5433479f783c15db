// Passes a call about the jobs of other submit daemons on to them, as its caller, and puts their answers together.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "schema/daemon/daemon.h"
#include "schema/daemon/queue_link.h"
#include "schema/proto/queue_calls.h"
#include "schema/proto/queues.h"

namespace allot::submit {

// A listing says whose jobs it lacks, and fails only if no daemon answered. An action fails if any daemon did not. It
// must outlive the loop's run.
class CallRouter {
 public:
  struct Handlers {
    std::function<const QueueDirectory&()> directory;
    Daemon::OnTool serve;  // this daemon's own share of a call comes as a tool's connection
    std::function<void(CallId, const Answer&)> reply;
  };

  CallRouter(Daemon& daemon, Handlers handlers) : daemon_(daemon), handlers_(std::move(handlers)) {}

  // False if this daemon is to answer by itself.
  bool is_for_others(const Call& call) const;
  // Such a call gets replies until one lacks `more`.
  void begin(CallId id, const Caller& caller, const Call& call);
  void on_reply_taken(CallId id);
  void on_caller_gone(CallId id);
  void on_directory();
  // Hands the whole connection to the one daemon that the call is for.
  void hand_over(const net::ConnectionPtr& tool, const Caller& caller, const Call& call);

 private:
  using Shares = std::map<std::string, Call>;  // by submit daemon

  struct Routed {
    explicit Routed(net::EventLoop& loop) : dialling(loop), patience(loop) {}
    std::string method;
    std::map<std::string, net::ConnectionPtr> awaited;  // null while it is dialled
    std::vector<std::string> missing;                   // a sentence for each
    bool answered = false;
    Acted acted;
    Answer last;
    net::Timer dialling;
    net::Timer patience;
  };

  Result<Shares> shares_of(const Call& call) const;
  Result<Shares> shares_by_job(const Call& call) const;
  template <class Request>
  Result<Shares> shares_by_filter(const Call& call) const;
  void open(const std::string& queue, const Caller& caller, const Daemon::OnDialled& done);
  void send(CallId id, const std::string& queue, const Call& call, const Result<net::ConnectionPtr>& link);
  void on_answer(CallId id, const std::string& queue, Answer answer);
  void on_lost(CallId id, const std::string& queue, const Error& why);
  void give_up_on_absent(CallId id);
  void be_patient(CallId id);
  void finish_share(CallId id, const std::string& queue);
  Answer conclusion(Routed& routed) const;

  Daemon& daemon_;
  Handlers handlers_;
  std::map<CallId, Routed> routed_;
  std::map<std::string, QueueLinks> links_;  // by submit daemon
};

}  // namespace allot::submit
