// Asks the name service who a job's owner is on this machine, without holding up the loop.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "schema/net/event_loop.h"
#include "schema/posix/users.h"
#include "schema/proto/launch.h"

namespace allot::agent {

// A user has one look-up under way at most, so one whose entry hangs takes one thread, and delays only their own jobs.
class UserLookups {
 public:
  using Found = std::function<void(const Result<posix::User>&)>;

  UserLookups(net::EventLoop& loop, std::string machine) : loop_(loop), machine_(std::move(machine)) {}

  // Calls back once: at once if the user was found lately, and with an error if the name service takes too long.
  void find(const Launch& launch, Found found);
  // Looks the user up, so that find() need not wait.
  void expect(const std::string& user);
  void forget_all() { known_.clear(); }

 private:
  struct Known {
    posix::User user;
    BootTime expires;
  };
  struct Lookup {
    net::Timer patience;
    std::vector<Found> waiting;
  };

  void look_up(const Launch& launch);
  void answer(const std::string& name, const Result<posix::User>& user);

  net::EventLoop& loop_;
  std::string machine_;
  std::map<std::string, Known> known_;
  std::map<std::string, Lookup> under_way_;
};

}  // namespace allot::agent
