#include "negotiator/core/agent_sessions.h"

#include "negotiator/core/well_formed.h"
#include "schema/base/text.h"

namespace allot::negotiator {

void AgentSessions::on_opened(const std::string& name) {
  on_closed(name);
  pool_.fleet.on_opened(name);
  pool_.send_settings(name);
  pool_.outbox.to_agent(name, {pool_.directory.addresses()});
}

void AgentSessions::on_closed(const std::string& name) {
  pool_.outbox.discard_for_agent(name);
  if (pool_.fleet.is_connected(name)) pool_.fleet.on_closed(name);
}

void AgentSessions::hang_up(const std::string& name, std::string_view why) {
  pool_.outbox.log(fmt::format("closing the session of machine {}: {}", name, why));
  on_closed(name);
  pool_.outbox.effects().close_agents.push_back(name);
}

void AgentSessions::on_message(const std::string& name, FromAgent message) {
  if (!pool_.fleet.is_connected(name)) return;
  if (std::holds_alternative<AgentSnapshot>(message.body) == pool_.fleet.is_synced(name)) {
    return hang_up(name, "a session has one snapshot, and opens with it");
  }
  if (!is_well_formed(message)) return hang_up(name, "it sent an impossible slot or amount");
  std::visit([&](auto& body) { handle(name, std::move(body)); }, message.body);
}

void AgentSessions::handle(const std::string& name, Machine machine) {
  pool_.fleet.on_machine(name, std::move(machine));
  pool_.roll_call.on_heard(name);
}

void AgentSessions::handle(const std::string& name, const DrainSelf& drain) {
  pool_.outbox.log(fmt::format("machine {} takes no more jobs: {}", name, printable(drain.reason)));
  if (drain.shortage) {
    pool_.fleet.drain_for_shortage(name, drain.reason);
  } else if (drain.lasting) {
    pool_.fleet.drain_self(name, drain.reason);
  } else {
    pool_.fleet.on_leaving(name);
  }
}

void AgentSessions::handle(const std::string& name, const SignOff& sign_off) {
  pool_.outbox.log(fmt::format("machine {} has signed off", name));
  pool_.fleet.write_off(name, sign_off.forget);
  pool_.claims.on_machine_lost(name, name + " signed off");
}

void AgentSessions::on_timer() {
  pool_.roll_call.on_timer(pool_.now.boot);
  for (const std::string& name : pool_.fleet.on_timer()) {
    pool_.outbox.log(
        fmt::format("the lease of machine {} has run out: its jobs are dead, and their tokens are free", name));
    pool_.claims.on_machine_lost(name, fmt::format("{} was silent until its lease ran out", name));
  }
}

}  // namespace allot::negotiator
