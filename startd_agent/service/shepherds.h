// An agent's shepherds, and the records that it shares with them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "schema/net/connection.h"
#include "schema/net/event_loop.h"
#include "startd_agent/service/order_builder.h"
#include "startd_agent/service/spawner.h"
#include "startd_agent/spool/claim_record.h"
#include "startd_agent/spool/launch_failure.h"
#include "startd_agent/spool/lease_file.h"

namespace allot::agent {

// A shepherd has one claim from its start until it is settled, and then waits a while for another. Every claim that is
// started or recovered without a result is reported as ended, once its processes are gone, and never within a call.
class Shepherds {
 public:
  struct Handlers {
    std::function<void(RunEnded)> on_ended;
    std::function<void(ClaimProgress)> on_progress;
    std::function<void(const ClaimRecorded&)> on_recorded;
  };
  struct Tenant {
    ClaimId claim{};
    uint32_t uid = 0;
    bool within = false;  // the process that was asked about is one of the job's
  };

  Shepherds(net::EventLoop& loop, const Site& site, std::string spool, LeaseFile& lease, Handlers handlers);

  // Takes up what an earlier run of the agent left, and kills what it left with no record.
  Result<std::vector<RecordedClaim>> recover();
  void start(Order order);
  void tell(ClaimId claim, const ToShepherd& message);
  void tell_all(const ToShepherd& message);
  void settle(ClaimId claim);
  void retire_idle();

  // These know only claims that have not ended.
  std::optional<Tenant> tenant(ClaimId claim) const;
  // The job that the process belongs to, or else any of that user's.
  std::optional<Tenant> tenant_of_process(int pid, uint32_t uid);
  std::optional<Order> order_of(ClaimId claim);
  Result<net::ConnectionPtr> open_stream(const OpenStream& stream);

 private:
  struct Member {
    ClaimRecord record;
    net::Timer timer;
    net::ConnectionPtr link;
    std::optional<Tenant> tenant;
    int pid = 0;  // once it has been looked up
    bool ended = false;
    bool reusable = true;  // not one that has stuck children, nor an adopted one, which may be of another release
  };

  Status recover_record(int number, std::vector<RecordedClaim>& found);
  std::optional<LaunchFailure> hand_over(Order order);
  void supervise(int number, posix::Descriptor socket);
  void on_message(int number, std::string_view frame);
  void on_link_lost(int number);
  void bury(int number);
  void report(int number, RunEnded ended);
  void thin_later();
  void retire(int number);
  std::optional<RecordedClaim> read_record(int number);
  std::string socket_path(int number) const { return spool_ + "/" + shepherd_socket_name(number); }

  net::EventLoop& loop_;
  const Site& site_;
  std::string spool_;
  LeaseFile& lease_;
  Handlers handlers_;
  Spawner spawner_;
  std::map<int, Member> members_;
  std::map<ClaimId, int> by_claim_;
  std::vector<int> idle_;   // the one that has waited longest first
  size_t fewest_idle_ = 0;  // since the last thinning
  net::Timer thinner_;
  int last_number_ = 0;
};

}  // namespace allot::agent
