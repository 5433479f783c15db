// A submit daemon's core on a real store in memory, with the test in the place of the tools and the negotiator.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include "schema/proto/queue_calls.h"
#include "schema/wire/answer.h"
#include "submit/core/submit_core.h"
#include "submit/store/queue_store.h"

namespace allot::submit {

inline const Caller kAlice{.user = "alice", .uid = 1001, .gid = 100};
inline const Caller kBob{.user = "bob", .uid = 1002, .gid = 100};
inline const Caller kRoot{.user = "root", .owner = true};

JobFilter job_named(std::string_view name);

class QueueRig {
 public:
  explicit QueueRig(std::string_view configuration = "", Identity own = {"sub", "127.0.0.1:9"});

  // Commits and delivers effects until the core has nothing more to do now.
  void run();
  void pass(Seconds time);
  void restart();
  void connect();
  void disconnect();
  void tell(const ToSubmitter& message);
  // Words as `allot add` takes them.
  void add_qos(const std::string& name, const std::vector<std::string>& fields);

  CallId begin(const Caller& caller, const Call& call);
  // The call's first answer, which must have come.
  Answer call(const Caller& caller, const Call& call);
  // Of /bin/true, unless `ad` says otherwise.
  static Submit submission(AdText ad, ProcRange procs = {0, 1, 1});
  int64_t submit(AdText ad = {}, int64_t count = 1, const Caller& caller = kAlice);
  std::string refusal_of(AdText ad, int64_t count = 1, const Caller& caller = kAlice);
  Acted act(std::string_view job, JobAction action, const Caller& caller = kAlice);
  Answer edit(std::string_view job, AdText edits, const Caller& caller = kAlice);

  // Offers a claim to the cluster's first group. Nothing if it is declined.
  std::optional<Accept> offer(int64_t cluster);
  std::optional<Accept> offer(const Demand& demand);
  Accept start(int64_t cluster);
  void end(const Accept& accepted, Outcome outcome = {});

  // "1.0 VALUE VALUE; 1.1 VALUE VALUE".
  std::string list(const ListJobs& request, const Caller& caller = kAlice);
  std::string queue(std::vector<std::string> attributes);
  std::string history(std::vector<std::string> attributes);
  // The jobs of a cluster that the negotiator thinks may start.
  int64_t wanted(int64_t cluster) const;
  int64_t queued_count() const;

  template <class Message>
  std::vector<Message> sent() const {
    std::vector<Message> found;
    for (const FromSubmitter& message : messages) {
      if (const auto* body = std::get_if<Message>(&message.body)) found.push_back(*body);
    }
    return found;
  }

  Identity identity;
  Now now{WallTime(Seconds(1'800'000'000)), {}};
  Policy policy;
  QueueStore store;
  std::unique_ptr<SubmitCore> core;
  std::vector<FromSubmitter> messages;
  std::map<GroupId, Demand> demands;
  std::map<JobFacts, int64_t> queued;
  std::map<CallId, std::vector<Answer>> answers;
  std::vector<LogEvent> events;
  std::vector<Mail> mail;
  size_t largest_commit = 0;  // in blocks
  int64_t commits = 0;

 private:
  void hear(const FromSubmitter& message);

  uint64_t last_id_ = 0;
  std::map<ClaimId, GroupId> offers_;
};

}  // namespace allot::submit
