#include "negotiator/service/inspector.h"

#include <algorithm>

#include "schema/base/clock.h"
#include "schema/pool/inspection.h"

namespace allot::negotiator {
namespace {

constexpr Seconds kInspectionPatience{20};

}  // namespace

void Inspector::inspect(InspectHosts request, Done done) {
  const uint64_t serial = request.serial = ++last_serial_;
  Round& round = rounds_.try_emplace(serial, loop_).first->second;
  round.done = std::move(done);
  round.found.head = inspect_host({}, {state_folder_});
  round.asked = read_clocks().wall;
  for (const auto& [name, link] : submitters_) round.found.releases["submit daemon " + name] = link->peer().release;
  for (const auto& [name, link] : agents_) {
    round.found.releases["agent " + name] = link->peer().release;
    if (able_.contains(name)) {
      round.awaited.insert(name);
      link->send_message(ToAgent{request});
    } else {
      round.found.too_old.push_back(name);
    }
  }
  round.patience.start(round.awaited.empty() ? Seconds{0} : kInspectionPatience,
                       [this, serial] { loop_.post([this, serial] { finish(serial); }); });
}

bool Inspector::on_message(const std::string& agent, const FromAgent& message) {
  if (const auto* snapshot = std::get_if<AgentSnapshot>(&message.body)) {
    able_.erase(agent);
    if (snapshot->inspects) able_.insert(agent);
  }
  const auto* inspection = std::get_if<Inspection>(&message.body);
  if (inspection == nullptr) return false;
  const auto found = rounds_.find(inspection->serial);
  if (found == rounds_.end() || found->second.awaited.erase(agent) == 0) return true;
  Round& round = found->second;
  Inspection& own = round.found.machines.emplace_back(*inspection);
  own.name = agent;
  // It read its clock at some moment between the question and the answer.
  own.clock_ahead = own.time - std::clamp(own.time, round.asked, std::max(round.asked, read_clocks().wall));
  if (round.awaited.empty()) finish(inspection->serial);
  return true;
}

void Inspector::finish(uint64_t serial) {
  const auto entry = rounds_.extract(serial);
  if (entry.empty()) return;
  Round& round = entry.mapped();
  round.found.unanswered.assign(round.awaited.begin(), round.awaited.end());
  round.done(round.found);
}

}  // namespace allot::negotiator
