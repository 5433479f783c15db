#include "negotiator/core/outbox.h"

namespace allot::negotiator {

void Outbox::write(std::vector<StoredRow> rows, AfterWrite after) {
  effects_.writes.push_back({++last_serial_, std::move(rows)});
  after_.emplace(last_serial_, std::move(after));
}

void Outbox::on_stored(uint64_t serial, const Status& status) {
  auto entry = after_.extract(serial);
  ALLOT_INVARIANT(!entry.empty());
  entry.mapped()(status);
}

void Outbox::to_submitter(const std::string& name, ToSubmitter message) {
  effects_.to_submitters.push_back({name, std::move(message)});
}

void Outbox::to_agent(const std::string& name, ToAgent message) {
  effects_.to_agents.push_back({name, std::move(message)});
}

void Outbox::discard_for_submitter(const std::string& name) {
  std::erase_if(effects_.to_submitters, [&](const auto& addressed) { return addressed.peer == name; });
  std::erase(effects_.close_submitters, name);
}

void Outbox::discard_for_agent(const std::string& name) {
  std::erase_if(effects_.to_agents, [&](const auto& addressed) { return addressed.peer == name; });
  std::erase(effects_.close_agents, name);
}

}  // namespace allot::negotiator
