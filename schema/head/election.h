// One daemon's part in choosing the active head. etcd decides: a key that only one lease can hold.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "schema/head/etcd.h"
#include "schema/head/term.h"
#include "schema/proto/head.h"
#include "schema/proto/session.h"

namespace allot::head {

// The heads, as one read of etcd gives them.
struct Roster {
  std::vector<HeadStatus> heads;
  std::optional<KeyValue> active;  // its value is the head's address
  std::vector<KeyValue> ready;     // a key for each daemon that runs and has a current copy

  const HeadStatus* find(const std::string& address) const;
  bool has_other_ready_than(const std::string& address) const;
};
Result<Roster> read_roster(Etcd& etcd);
Status forget_head(Etcd& etcd, const std::string& address);

// A negotiator stands only while both daemons of its head are ready, and a submit daemon follows its own negotiator.
// It works on a thread of its own, so a long turn or a slow start costs no term.
class Election final : public Term {
 public:
  // `on_lost` is called on any thread once the term is over, and does not return.
  Election(HeadFile head, Role role, std::function<void(std::string_view why)> on_lost);
  // Gives the lease back, so that another head need not wait for it to run out.
  ~Election() override;

  // Whether the daemon's copies are current.
  void set_ready(bool ready) { ready_ = ready; }
  // As last read. Empty while etcd cannot be reached.
  Roster roster() const;
  std::string problem() const;

  // 0 until it is elected.
  int64_t number() const override { return term_; }
  bool holds() const override;
  void abandon(std::string_view why) override;
  void set_writing(bool writing) override;

 private:
  void run();
  Status take_round();
  Status keep_lease();
  Status announce(const Roster& roster);
  Status stand(const Roster& roster);
  void check_term(const Roster& roster);

  const HeadFile head_;
  const Role role_;
  const std::function<void(std::string_view)> on_lost_;
  std::unique_ptr<Etcd> etcd_;  // the election's thread only, as are the next two
  BootTime renewed_{};
  BootTime queue_seen_{};

  std::atomic<int64_t> lease_ = 0;
  std::atomic<int64_t> term_ = 0;
  std::atomic<BootTime> sure_until_{};
  std::atomic<BootTime> writing_since_{};
  std::atomic<bool> ready_ = false;
  std::atomic<bool> over_ = false;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  bool stopping_ = false;
  Roster roster_;
  std::string problem_;
  std::thread thread_;
};

}  // namespace allot::head
