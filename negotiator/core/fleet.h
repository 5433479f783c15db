// The machines of the pool: who is connected, whose lease runs until when, and who may be given jobs.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "negotiator/core/lease_promises.h"
#include "negotiator/core/outbox.h"
#include "negotiator/scheduler/scheduler.h"
#include "schema/proto/negotiator_store.h"
#include "schema/proto/settings.h"

namespace allot::negotiator {

// How much this incarnation knows of what runs on a machine.
enum class Knowledge {
  none,
  reported,  // its agent has sent a snapshot, and everything since
  expired,   // nothing: its lease ran out, or it was forgotten
};

// No lease is sent until the disk says that one so long may be out, so a restart never frees a token early.
class Fleet {
 public:
  Fleet(Outbox& outbox, Scheduler& scheduler, const Now& now, uint64_t first_serial);

  void restore(const std::string& name, StoredMachine stored);
  // Takes the length of leases, and the machines that the configuration drains.
  void configure(const Settings& settings);
  // A queue has a claim on this machine. One that is not on the list may hold a lease all the same.
  Knowledge knowledge(const std::string& name);

  void on_opened(const std::string& name);
  void on_closed(const std::string& name);
  void on_snapshot(const std::string& name);
  void on_machine(const std::string& name, Machine machine);
  void on_renew(const std::string& name, const RenewLease& request);
  void on_leaving(const std::string& name);
  // Tells its agent, unless it has lately been told of that user.
  void expect_user(const std::string& name, const std::string& user);
  // Unlike an admin's drain, these do not wait for the disk.
  void drain_self(const std::string& name, const std::string& reason);
  // It is resumed after a pause, which doubles each time that the shortage is still there.
  void drain_for_shortage(const std::string& name, const std::string& reason);
  // Does nothing if that would leave fewer than half of the responding machines open.
  void drain_for_failures(const std::string& name, const std::string& reason);

  // The change is applied once it is on disk. An absent reason resumes.
  void set_drain(const std::vector<std::string>& names, const std::optional<std::string>& reason, const std::string& by,
                 Outbox::AfterWrite after);
  // Drains them until they have run their RebootProgram and booted again. `drained_after` absent means as they are now.
  void request_reboot(const std::vector<std::string>& names, const std::string& reason, const std::string& by,
                      std::optional<bool> drained_after, Outbox::AfterWrite after);
  void cancel_reboot(const std::vector<std::string>& names, Outbox::AfterWrite after);
  bool awaits_reboot(const std::string& name) const { return nodes_.at(name).stored.record.reboot.has_value(); }
  // Call it before on_renew(), whose lease carries the order.
  void advance_reboot(const std::string& name, const RenewLease& request, bool idle);
  // Writes off its lease and closes its session. With `forget` it also leaves the list.
  void write_off(const std::string& name, bool forget);
  // Gives every connected agent a lease that lasts until the next negotiator replaces it.
  void extend_leases();

  // Closes silent machines to new jobs, ends the pauses of shortages, and returns those whose leases have run out.
  std::vector<std::string> on_timer();
  std::optional<BootTime> next_deadline() const;
  // Writes the records that have changed in ways that nothing waits for.
  void flush(const Outbox::AfterWrite& after = {});
  bool dirty() const { return !dirty_.empty(); }

  bool is_connected(const std::string& name) const;
  bool is_synced(const std::string& name) const;
  bool is_responding(const std::string& name) const;
  struct Silence {
    std::optional<BootTime> since;  // absent if this negotiator has never heard from it
    std::optional<BootTime> lease_ends;
  };
  Silence silence_of(const std::string& name) const;
  bool is_open(const std::string& name) const;
  bool is_listed(const std::string& name) const;
  int64_t responding() const { return responding_; }
  // The machines that may hold a lease and do not respond, and since when.
  const std::map<std::string, BootTime>& silent() const { return silent_; }
  // Of a silent machine. Absent if its lease never ends.
  std::optional<BootTime> lease_end(const std::string& name) const { return nodes_.at(name).promises.expiry(); }
  // Every process that may be alive on any machine has been reported.
  bool all_accounted_for() const { return unaccounted_ == 0; }
  std::vector<std::string> connected() const;
  std::vector<MachineStatus> statuses() const;
  std::vector<Machine> machines() const;
  // Whether machines were added, changed or forgotten since the last call.
  bool take_reshaped() { return std::exchange(reshaped_, false); }
  MachineKinds kinds() const;

 private:
  struct Session {
    bool synced = false;
    bool described = false;
    bool leased = false;
    bool leaving = false;
    std::optional<BootTime> asked_at;  // on the agent's clock
    bool owed_lease = false;
    bool owed_reboot = false;
    std::optional<MachineLoad> load;
    std::string expected_user;
    BootTime expected_until{};
  };

  struct Node {
    StoredMachine stored{.longest_lease = Millis{0}};  // as the disk will have it once the writes under way commit
    LeaseLength on_disk = Millis{0};                   // the longest lease that may be sent now
    LeasePromises promises;
    Knowledge knowledge = Knowledge::expired;
    std::optional<Session> session;
    BootTime heard{};
    Millis beat{};
    bool responding = false;
    bool open = false;
    BootTime shortage_ends{};
    Millis shortage_pause{};
    std::optional<BootTime> timer;
  };

  void change_records(const std::vector<std::string>& names, std::function<void(MachineRecord&)> change,
                      Outbox::AfterWrite after);
  void set_knowledge(Node& node, Knowledge knowledge);
  void apply_configured_drain(const std::string& name, Node& node);
  // Only the drain of a shortage gives way to another.
  void drain_unless_drained(const std::string& name, const std::string& reason, std::string_view by);
  void give_lease(const std::string& name, Node& node);
  // Brings the scheduler, the outage record and the timer into line with the node.
  void review(const std::string& name, Node& node);

  Outbox& outbox_;
  Scheduler& scheduler_;
  const Now& now_;
  uint64_t last_serial_;
  LeaseLength lease_;
  std::map<std::string, std::string> configured_drains_;
  bool stopping_ = false;
  std::map<std::string, Node> nodes_;
  std::set<std::pair<BootTime, std::string>> timers_;
  std::map<std::string, BootTime> silent_;
  std::set<std::string> dirty_;
  int64_t unaccounted_ = 0;
  int64_t responding_ = 0;
  int64_t open_ = 0;
  bool reshaped_ = false;
};

}  // namespace allot::negotiator
