#include "negotiator/core/licences/probes.h"

#include <algorithm>
#include <set>

#include "config/settings.h"
#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::negotiator {
namespace {

constexpr Seconds kShortestProbeTimeout{30};

// By what messages call them. A probe is a server of one feature, which has the token's name.
std::map<std::string, LicenceServer> sources_in(const TokenSettings& settings) {
  std::map<std::string, LicenceServer> sources;
  std::set<std::string_view> served;
  for (const LicenceServer& server : settings.servers) {
    sources["licence server " + server.name] = server;
    for (const auto& [token, feature] : server.features) served.insert(token);
  }
  for (const auto& [token, command] : settings.probes) {
    if (served.contains(token)) continue;
    sources[to_upper(token) + "_LIMIT_PROBE"] = {.command = command,
                                                 .interval = settings.probe_interval,
                                                 .format = ReportFormat::any,
                                                 .features = {{token, token}}};
  }
  return sources;
}

bool asks_the_same(const LicenceServer& a, const LicenceServer& b) {
  return a.command == b.command && a.format == b.format && a.features == b.features;
}

}  // namespace

Probes::Probes(Outbox& outbox, Scheduler& scheduler, const Now& now)
    : outbox_(outbox), scheduler_(scheduler), now_(now) {
  scheduler.watch_claims([this](const Claim& claim, const Tres& kept) { on_given_back(claim, kept); });
}

void Probes::configure(const TokenSettings& settings) {
  auto old_sources = std::exchange(sources_, {});
  auto old_tokens = std::exchange(tokens_, {});
  for (auto& [label, server] : sources_in(settings)) {
    Source& source = sources_[label];
    const auto old = old_sources.find(label);
    source =
        old != old_sources.end() && asks_the_same(old->second.server, server) ? old->second : Source{.due = now_.boot};
    source.server = std::move(server);
    if (source.due) source.due = std::min(*source.due, now_.boot + source.server.interval);
    for (const auto& [name, feature] : source.server.features) {
      Token& token = tokens_[name];
      if (const auto kept = old_tokens.find(name); kept != old_tokens.end() && iequals(kept->second.feature, feature)) {
        token = std::move(kept->second);
      } else {
        token.supply = {.closed = true, .trouble = label + " has not yet said how many seats are free"};
        scheduler_.set_supply(name, token.supply);
        reissued_ = reissued_ || kept != old_tokens.end();
      }
      token.source = label;
      token.feature = feature;
    }
  }
}

void Probes::ask_again() {
  for (auto& [label, source] : sources_) {
    if (source.due) source.due = now_.boot;
  }
}

void Probes::start_due() {
  for (auto& [label, source] : sources_) {
    if (!source.due || *source.due > now_.boot) continue;
    source.due.reset();
    source.serial = ++last_serial_;
    for (const auto& [name, feature] : source.server.features) {
      Token& token = tokens_.at(name);
      token.running = true;
      token.ended.clear();
    }
    outbox_.effects().probes.push_back(
        {source.serial, source.server, std::max(source.server.interval, kShortestProbeTimeout)});
  }
}

void Probes::on_given_back(const Claim& claim, const Tres& kept) {
  if (tokens_.empty() || claim.attempt == 0) return;
  for (const auto& [resource, amount] : claim.charged) {
    if (!resource.starts_with(kTokenPrefix)) continue;
    const auto token = tokens_.find(std::string_view(resource).substr(kTokenPrefix.size()));
    const Amount given_back = amount - amount_of(kept, resource);
    if (token == tokens_.end() || !token->second.running || given_back <= Amount{}) continue;
    token->second.ended.emplace_back(holding_of(claim, given_back)).until = now_.wall;
  }
}

void Probes::on_finished(uint64_t serial, const ProbeAnswers& answers, const Settings& settings) {
  const auto found =
      std::find_if(sources_.begin(), sources_.end(), [&](const auto& entry) { return entry.second.serial == serial; });
  if (found == sources_.end()) return;
  auto& [label, source] = *found;
  source.due = now_.boot + source.server.interval;
  std::optional<CheckoutMatcher> matcher;
  std::set<std::string> news;
  bool was_at_fault = false;
  bool is_at_fault = false;
  for (const auto& [name, answer] : answers) {
    if (!matcher && std::holds_alternative<FeatureUse>(answer)) matcher.emplace(scheduler_, settings);
    Token& token = tokens_.at(name);
    const std::string fault = token.fault;
    take_answer(name, token, answer, matcher ? &*matcher : nullptr);
    const TokenLimit* limit = config::token_limit(settings, name);
    token.is_unbounded = std::holds_alternative<Amount>(answer) && limit != nullptr && limit->field == label;
    was_at_fault = was_at_fault || !fault.empty();
    is_at_fault = is_at_fault || !token.fault.empty();
    if (token.fault != fault && !token.fault.empty()) news.insert(token.fault);
  }
  if (was_at_fault && !is_at_fault) news.insert("works again");
  for (const std::string& line : news) outbox_.log(label + " " + line);
}

void Probes::take_answer(const std::string& name, Token& token, const TokenAnswer& answer,
                         const CheckoutMatcher* matcher) {
  TokenSupply& supply = token.supply;
  const std::optional<Amount> issued_before = supply.issued;
  std::vector<HeldSeats> ended = std::exchange(token.ended, {});
  token.running = false;
  token.fault.clear();
  if (const auto* error = std::get_if<Error>(&answer)) {
    token.fault = error->message;
  } else if (const auto* refusal = std::get_if<NotServed>(&answer)) {
    token.fault = refusal->why;
    token.seats = {};
    supply = {.issued = refusal->is_down ? supply.issued : Amount{}, .closed = true};
  } else if (const auto* use = std::get_if<FeatureUse>(&answer)) {
    token.seats = matcher->match(name, *use, std::move(ended));
    supply = {.outside = token.seats.outside, .issued = use->issued, .queued = token.seats.queued};
  } else {
    token.seats = {};
    supply = {.outside = std::get<Amount>(answer)};
  }
  if (token.fault.empty()) token.read_at = now_.wall;
  supply.trouble = token.fault.empty() ? "" : token.source + " " + token.fault;
  reissued_ = reissued_ || supply.issued != issued_before;
  scheduler_.set_supply(name, supply);
}

std::optional<BootTime> Probes::next_deadline() const {
  std::optional<BootTime> next;
  for (const auto& [label, source] : sources_) {
    if (source.due) next = std::min(next.value_or(*source.due), *source.due);
  }
  return next;
}

std::vector<std::string> Probes::problems() const {
  // One failure of a server is one problem, however many features it has.
  std::map<std::pair<std::string_view, bool>, std::vector<std::string>> tokens_by_trouble;
  std::vector<std::string> lines;
  for (const auto& [name, token] : tokens_) {
    if (!token.fault.empty()) tokens_by_trouble[{token.supply.trouble, token.supply.closed}].push_back(name);
    if (!token.is_unbounded) continue;
    lines.push_back(
        fmt::format("{} prints only a number, which has no effect without {}_LIMIT", token.source, to_upper(name)));
  }
  for (const auto& [trouble, names] : tokens_by_trouble) {
    const std::string all = join(names, ", ");
    lines.push_back(trouble.second ? fmt::format("{}; no seat of {} is granted meanwhile", trouble.first, all)
                                   : fmt::format("{}; its last answer for {} stands", trouble.first, all));
  }
  return lines;
}

void Probes::describe(LimitList& list, bool with_holders) const {
  for (LimitUse& use : list.limits) {
    const auto found = use.limit.kind == BlockKind::token ? tokens_.find(use.limit.limit) : tokens_.end();
    if (found == tokens_.end()) continue;
    const Token& token = found->second;
    LicenceReport& report = use.report.emplace(LicenceReport{.source = token.source,
                                                             .feature = token.feature,
                                                             .read_at = token.read_at,
                                                             .issued = token.supply.issued,
                                                             .closed = token.supply.closed,
                                                             .queued = token.supply.queued,
                                                             .trouble = token.supply.trouble});
    if (!with_holders) continue;
    report.outside = token.seats.holders;
    for (const HeldSeats& holding : token.seats.unused) {
      const Claim* claim = scheduler_.find_claim(holding.claim);
      const bool still_holds = claim != nullptr && amount_of(claim->charged, use.limit.resource) > Amount{};
      if (still_holds) report.unused.push_back(holding.holder);
    }
  }
}

Tres Probes::issued() const {
  Tres all;
  for (const auto& [name, token] : tokens_) {
    // A feature may be missing from one report only, and a share of nothing would refuse its jobs for good.
    if (token.supply.closed && token.supply.issued == Amount{}) continue;
    if (token.supply.issued) all[std::string(kTokenPrefix) + name] = *token.supply.issued;
  }
  return all;
}

}  // namespace allot::negotiator
