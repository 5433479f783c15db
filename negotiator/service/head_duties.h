// What a negotiator does because its pool has several heads.
#pragma once

#include "config/settings.h"
#include "schema/daemon/daemon.h"
#include "schema/head/head.h"

namespace allot::negotiator {

// A change of head changes no limit: the configuration that another head put in force stays so, until a reload. Only
// what concerns the machine itself is taken from `own`. Returns whether the two differ otherwise.
Result<bool> adopt_kept_settings(head::Head& head, Settings& own);

// For a single head it only answers `allot heads`. It must outlive the loop's run.
class HeadDuties {
 public:
  using OnProblems = std::function<void(std::vector<std::string>)>;

  HeadDuties(Daemon& daemon, head::Head& head, bool own_settings_differ, OnProblems on_problems);

  // Once the daemon listens.
  void start();
  // Keeps them for the next head. `reloaded` says that this head has read its files again.
  void on_settings(const Settings& settings, bool reloaded);
  // Absent for a call that is not about heads.
  std::optional<Answer> answer(const Caller& caller, const Call& call);

 private:
  void review();
  Result<HeadList> forget(const Caller& caller, const Call& call);

  Daemon& daemon_;
  head::Head& head_;
  bool own_settings_differ_;
  OnProblems on_problems_;
  std::optional<KeptSettings> unkept_;
  std::vector<HeadStatus> reviewed_;  // so that the list of heads agrees with the problems
  net::Timer timer_;
};

}  // namespace allot::negotiator
