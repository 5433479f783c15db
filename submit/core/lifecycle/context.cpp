#include "submit/core/lifecycle/context.h"

namespace allot::submit {

void Context::send(FromSubmitter message) {
  if (connected) effects.to_negotiator.push_back(std::move(message));
}

void Context::flush_demand() {
  std::vector<FromSubmitter> messages;
  LinkRoom none;
  none.take(LinkRoom::kBytes);
  queue.flush_demand(connected ? link : none, messages);
  for (FromSubmitter& message : messages) {
    if (!disk_problem || !std::holds_alternative<Demand>(message.body)) send(std::move(message));
  }
}

}  // namespace allot::submit
