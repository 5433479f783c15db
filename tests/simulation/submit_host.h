// A submit daemon's real core and real store, on a database in memory that outlives the process.
#pragma once

#include "submit/core/submit_core.h"
#include "submit/store/queue_store.h"
#include "tests/simulation/negotiator_host.h"

namespace allot::faults {

class SubmitHost : public DiallingHost {
 public:
  // Is given every answer to a call, or none if the daemon went away first.
  using OnAnswers = std::function<void(std::vector<Answer>)>;

  SubmitHost(Timeline& timeline, std::string name, NegotiatorHost& negotiator, Checker& checker);

  CallId call(const std::string& user, const Call& call, OnAnswers done);
  // The tool closes its connection, and hears no more.
  void abandon(CallId id);
  // While it is down: its next start is on another machine, which has only the log.
  void move_to_standby();
  void set_disk_full(bool full) { disk_full_ = full; }
  void check_invariants() const { core_->check_invariants(); }

  Millis slowest_commit{20};
  // Runs between a commit and what follows from it.
  std::function<void(const submit::Effects&)> after_commit;

 private:
  struct Asked {
    OnAnswers done;
    std::vector<Answer> answers;
  };

  void on_start() override;
  void on_crash() override;
  void take_turn() override;
  void on_connected() override;
  void on_frame(const std::string& frame) override;
  void on_disconnected() override;

  void build_core();
  void drop_core();
  void wait_for_room();
  void carry_out(const submit::Effects& effects, Socket* session);

  Checker& checker_;
  HeadLog log_;
  submit::QueueStore store_;
  int port_ = 1;
  std::optional<submit::SubmitCore> core_;
  std::map<CallId, Asked> asked_;
  uint64_t last_call_ = 0;
  uint64_t cores_built_ = 0;
  bool committing_ = false;
  bool disk_full_ = false;
};

}  // namespace allot::faults
