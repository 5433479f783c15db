#include "negotiator/core/licences/probes.h"

#include <algorithm>

#include "negotiator/core/licences/probe_report.h"
#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::negotiator {

void Probes::configure(const TokenSettings& settings) {
  interval_ = settings.probe_interval;
  std::erase_if(probes_, [&](const auto& entry) { return !settings.probes.contains(entry.first); });
  for (const auto& [token, command] : settings.probes) {
    Probe& probe = probes_[token];
    if (std::exchange(probe.command, command) != command) probe.due = now_.boot;
    if (probe.due) probe.due = std::min(*probe.due, now_.boot + interval_);
  }
}

Amount Probes::held(const std::string& token) const {
  return scheduler_.counter_total(std::string(kTokenPrefix) + token, now_.wall);
}

void Probes::start_due() {
  for (auto& [token, probe] : probes_) {
    if (!probe.due || *probe.due > now_.boot) continue;
    probe.due.reset();
    probe.held_at_start = held(token);
    outbox_.effects().probes.push_back({token, probe.command});
  }
}

void Probes::on_finished(const RunProbe& run, const Result<std::string>& output) {
  const auto found = probes_.find(run.token);
  if (found == probes_.end() || found->second.command != run.command) return;
  Probe& probe = found->second;
  probe.due = now_.boot + interval_;
  // The report was made at some moment of the run, so only seats held throughout are surely in it.
  const Amount ours = std::min(probe.held_at_start, held(run.token));
  const Result<Amount> outside = output ? seats_outside(run.token, *output, ours) : output.error();
  const std::string failure = outside ? "" : outside.error().message;
  if (std::exchange(probe.failure, failure) != failure) {
    outbox_.log(fmt::format("{}_LIMIT_PROBE {}", to_upper(run.token), outside ? "works again" : "failed: " + failure));
  }
  if (!outside) return;
  probe.outside = *outside;
  scheduler_.set_supply(run.token, {*outside});
}

std::optional<BootTime> Probes::next_deadline() const {
  std::optional<BootTime> next;
  for (const auto& [token, probe] : probes_) {
    if (probe.due) next = std::min(next.value_or(*probe.due), *probe.due);
  }
  return next;
}

std::vector<std::string> Probes::problems() const {
  std::vector<std::string> lines;
  for (const auto& [token, probe] : probes_) {
    if (probe.failure.empty()) continue;
    lines.push_back(fmt::format("{}_LIMIT_PROBE failed: {}; {}", to_upper(token), probe.failure,
                                probe.outside ? fmt::format("its last answer, {}, stands", to_string(*probe.outside))
                                              : "no seat is granted until it succeeds"));
  }
  return lines;
}

std::map<std::string, Amount> Probes::answers() const {
  std::map<std::string, Amount> all;
  for (const auto& [token, probe] : probes_) {
    if (probe.outside) all[token] = *probe.outside;
  }
  return all;
}

}  // namespace allot::negotiator
