// Answers one machine's tasks in versions 1 and 2 of the PMI wire protocol.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "startd_agent/shepherd/pmi/pmi_exchange.h"
#include "startd_agent/shepherd/pmi/pmi_wire.h"

namespace allot::agent {

// What a rank puts, every rank can get after the next fence. Spawning and the name service are refused.
class PmiServer {
 public:
  using Writer = std::function<void(int task, const std::string& bytes)>;

  PmiServer(PmiExchange& exchange, Writer write);

  // As NAME=value. The task adds PMI_FD itself.
  std::vector<std::string> variables(int task) const;
  void on_bytes(int task, std::string_view bytes);

 private:
  using Fields = decltype(PmiMessage::fields);
  using Values = std::map<std::string, std::string>;
  struct Client {
    PmiVersion version = PmiVersion::one;
    std::string input;
    bool broken = false;
  };
  struct Asked {
    int task = 0;
    PmiMessage request;
  };

  void handle(const Asked& asked);
  void reply(const Asked& asked, Fields fields, bool succeeded = true);
  void reply_with_value(const Asked& asked, const Values& values);
  void initialise(const Asked& asked);
  void enter_fence(const Asked& asked);
  void leave_fence(std::string_view data);
  void put_for_machine(const Asked& asked);

  PmiExchange& exchange_;
  Writer write_;
  std::vector<Client> clients_;
  Values values_, job_values_, machine_values_;
  std::string unshared_;  // what was put since the last fence: frames of key and value in turn
  std::vector<Asked> fenced_;
  std::multimap<std::string, Asked> awaiting_machine_value_;
};

}  // namespace allot::agent
