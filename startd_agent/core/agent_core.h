// An agent's claims, its lease and its side of the session with the negotiator.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "schema/proto/agent_link.h"
#include "startd_agent/core/hardware.h"

namespace allot::agent {

inline constexpr BootTime kNoLease{};
inline constexpr BootTime kEndlessLease = BootTime::max();

// To be stored where shepherds read it. Each kills its job at the deadline, whatever becomes of the agent, and
// records EndCause::machine_lost.
struct KeepLease {
  BootTime deadline = kNoLease;
};

// The agent has nothing more to do. What was sent before is to be flushed first.
struct Exit {};

// To be carried out in order.
//   FromAgent           send it; there are none while there is no session
//   StartClaim          record the claim, then have a shepherd run it; on_ended() follows, also after a restart
//   Stop, Signal, Amend pass it to the claim's shepherd
//   ClaimSettled        erase the claim's record
//   Settings            what jobs are run under from now on
using Effect = std::variant<FromAgent, KeepLease, StartClaim, StopClaim, SignalClaim, AmendClaim, ClaimSettled,
                            Settings, SubmitterAddresses, Exit>;

struct AgentOptions {
  std::string name;
  Hardware hardware;
  std::optional<Settings> own_settings;  // shapes the machine and names its hooks, in place of the pool's
  std::string address;
  std::string only_user;             // set where it cannot run other users' jobs, so that none is matched to it
  bool pilot = false;                // the pool forgets the machine when it signs off
  std::optional<WallTime> retires;   // it shuts down then
  std::optional<Seconds> idle_exit;  // it shuts down after so long with no claim
};

// What an earlier run of the agent left on disk.
struct Recovered {
  std::vector<HeldClaim> claims;  // one with no outcome may still have processes
  BootTime lease = kNoLease;
  std::optional<BootTime> whole_since;  // a claim from before then may be missing
};

// Starts a claim at most once and only under a live lease, and keeps each result until it is settled.
class AgentCore {
 public:
  AgentCore(AgentOptions options, Recovered recovered, Now now);

  void on_connected(Now now);
  void on_disconnected(Now now);
  void on_message(ToAgent message, Now now);
  // The claim's whole process tree is gone.
  void on_ended(ClaimEnded ended, Now now);
  void on_progress(ClaimProgress progress, Now now);
  // An amendment is in the claim's record. Until then it is repeated at each beat.
  void on_recorded(const ClaimRecorded& recorded, Now now);
  // A hook or the scratch disk has failed, so the machine is to take no more jobs.
  void on_fault(std::string reason, Now now);
  // The same for a cause that may pass, such as a full disk. The negotiator tries the machine again after a while.
  void on_shortage(std::string reason, Now now);
  // Evicts every job, waits a little for the results to be settled, signs off and exits.
  void on_shutdown(Now now);
  void on_time(Now now);
  // The machine is advertised again at once.
  void set_gpus(std::vector<Gpu> gpus);
  // These take effect with the negotiator's next Settings.
  void set_address(std::string address) { options_.address = std::move(address); }
  void set_disk_kib(int64_t disk_kib) { options_.hardware.disk_kib = disk_kib; }
  void set_own_settings(Settings settings) { options_.own_settings = std::move(settings); }

  std::vector<Effect> take_effects();
  // When on_time() is next due.
  std::optional<BootTime> next_deadline() const;

  const std::map<ClaimId, HeldClaim>& claims() const { return claims_; }
  bool is_leaving() const { return leaving_.has_value(); }

 private:
  void handle(std::monostate, Now) {}
  void handle(const InspectHosts&, Now) {}
  void handle(const ExpectUser&, Now) {}  // for the service alone
  void handle(const StreamWanted&, Now) {}
  void handle(Settings settings, Now now);
  void handle(const Lease& lease, Now now);
  void handle(StartClaim start, Now now);
  void handle(StopClaim stop, Now now);
  void handle(const SignalClaim& signal, Now now);
  void handle(const AmendClaim& amend, Now now);
  void handle(const ClaimSettled& settled, Now now);
  void handle(SubmitterAddresses addresses, Now now);

  template <class Message>
  void send(Message message);
  void advertise();
  void ask_for_drain(DrainSelf drain);
  void renew(Now now);
  void shut_down(const std::string& reason, Now now);
  void advance_shutdown(Now now);
  bool is_running(ClaimId claim) const;

  AgentOptions options_;
  std::map<ClaimId, HeldClaim> claims_;
  std::vector<Effect> effects_;
  bool connected_ = false;
  std::optional<Settings> settings_;  // of this session
  BootTime lease_;
  std::optional<BootTime> records_whole_since_;
  uint64_t lease_serial_ = 0;  // within this session
  Millis beat_{1000};
  BootTime renewed_{};
  BootTime idle_since_;
  std::optional<BootTime> retires_;
  std::optional<DrainSelf> unsent_drain_;
  std::optional<std::string> leaving_;    // the reason, once it is shutting down
  std::optional<BootTime> settle_until_;  // set when the last evicted job has ended
  bool exited_ = false;
};

}  // namespace allot::agent
