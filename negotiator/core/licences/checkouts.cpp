#include "negotiator/core/licences/checkouts.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::negotiator {
namespace {

// In lower case, as the name and its domain. An IP address has no domain.
std::pair<std::string, std::string> split_host_name(std::string_view host) {
  if (host.ends_with('.')) host.remove_suffix(1);
  const size_t dot = host.find('.');
  if (dot == std::string_view::npos || host.find_first_not_of("0123456789.") == std::string_view::npos)
    return {to_lower(host), ""};
  return {to_lower(host.substr(0, dot)), to_lower(host.substr(dot + 1))};
}

// The jobs of one user on the same machines, whose checkouts cannot be told apart.
struct Allowance {
  std::vector<const HeldSeats*> holdings;
  Amount left;
  Amount matched;
};

// A job that ended and the job that took its place were never both in one report.
Amount most_held_at_once(const std::vector<const HeldSeats*>& holdings) {
  std::vector<std::pair<WallTime, Amount>> changes;
  changes.reserve(2 * holdings.size());
  for (const HeldSeats* holding : holdings) {
    changes.emplace_back(holding->from, holding->holder.amount);
    changes.emplace_back(std::max(holding->until, holding->from), Amount{} - holding->holder.amount);
  }
  std::sort(changes.begin(), changes.end());
  Amount held;
  Amount most;
  for (const auto& change : changes) {
    held += change.second;
    most = std::max(most, held);
    if (most >= kLargestAmount) break;
  }
  return most;
}

class Allowances {
 public:
  explicit Allowances(const std::vector<HeldSeats>& holdings) {
    for (const HeldSeats& holding : holdings)
      all_[{holding.holder.user, holding.machines}].holdings.push_back(&holding);
    for (auto& [key, allowance] : all_) {
      allowance.left = most_held_at_once(allowance.holdings);
      for (const std::string& machine : key.second) by_machine_.emplace(Place{key.first, machine}, &allowance);
    }
  }

  // Covers as much of `seats` as it can, and returns that.
  Amount take(std::string_view user, const std::vector<std::string_view>& machines, Amount seats, bool from_spanning) {
    Amount taken;
    for (const std::string_view machine : machines) {
      for (auto [at, end] = by_machine_.equal_range({user, machine}); at != end; ++at) {
        Allowance& allowance = *at->second;
        if (!from_spanning && allowance.holdings.front()->machines.size() > 1) continue;
        const Amount part = std::min(seats - taken, allowance.left);
        allowance.left -= part;
        allowance.matched += part;
        taken += part;
      }
    }
    return taken;
  }

  // Of jobs that cannot be told apart, the oldest are taken to have checked out.
  std::vector<HeldSeats> unused() {
    std::vector<HeldSeats> unused;
    for (auto& [key, allowance] : all_) {
      std::sort(allowance.holdings.begin(), allowance.holdings.end(),
                [](const HeldSeats* a, const HeldSeats* b) { return a->claim < b->claim; });
      Amount matched = allowance.matched;
      for (const HeldSeats* holding : allowance.holdings) {
        if (holding->until != WallTime::max()) continue;
        const Amount own = std::min(matched, holding->holder.amount);
        matched -= own;
        if (own < holding->holder.amount) unused.emplace_back(*holding).holder.amount -= own;
      }
    }
    std::sort(unused.begin(), unused.end(), [](const HeldSeats& a, const HeldSeats& b) { return a.claim < b.claim; });
    return unused;
  }

 private:
  using Place = std::pair<std::string_view, std::string_view>;

  std::map<std::pair<std::string, std::vector<std::string>>, Allowance> all_;
  std::multimap<Place, Allowance*> by_machine_;
};

}  // namespace

HeldSeats holding_of(const Claim& claim, Amount amount) {
  HeldSeats holding{
      .holder = {claim.job, claim.submitter, claim.facts.user, amount}, .claim = claim.id, .from = claim.started};
  holding.machines.reserve(claim.parts.size());
  for (const ClaimPart& part : claim.parts) holding.machines.push_back(part.machine);
  return holding;
}

CheckoutMatcher::CheckoutMatcher(const Scheduler& scheduler, const Settings& settings) {
  for (const NodeSpec& node : settings.nodes) add_name(node.name, node.name);
  scheduler.for_each_machine([&](const Machine& machine) {
    add_name(machine.name, machine.name);
    // An agent of release 0.1.0 gives its host name only as the default of this attribute.
    const auto domain = machine.ad.find("FileSystemDomain");
    const bool is_unnamed = machine.host_name.empty() && domain != machine.ad.end() && !mentions(domain->second, ".");
    add_name(is_unnamed ? report_text(domain->second) : machine.host_name, machine.name);
  });
  scheduler.for_each_claim([&](const Claim& claim) {
    if (claim.attempt == 0) return;  // an offer, which has no process yet
    for (const auto& [resource, amount] : claim.charged) {
      if (resource.starts_with(kTokenPrefix) && amount > Amount{}) by_token_[resource].push_back(&claim);
    }
    for (const ClaimPart& part : claim.parts) by_user_and_machine_[{claim.facts.user, part.machine}].push_back(&claim);
  });
}

void CheckoutMatcher::add_name(std::string_view name, std::string_view machine) {
  auto [host, domain] = split_host_name(name);
  if (!host.empty()) names_.emplace(std::move(host), HostName{std::move(domain), machine});
}

std::vector<std::string_view> CheckoutMatcher::machines_called(std::string_view host) const {
  const auto [name, domain] = split_host_name(host);
  std::map<std::string_view, bool> is_same;
  for (auto [at, end] = names_.equal_range(name); at != end; ++at) {
    const HostName& known = at->second;
    // n1.lab.example is not n1.office.example, though each may also be called n1.
    const bool agrees = domain.empty() || known.domain.empty() || domain == known.domain;
    is_same.try_emplace(known.machine, true).first->second &= agrees;
  }
  std::vector<std::string_view> machines;
  for (const auto& [machine, same] : is_same) {
    if (same) machines.push_back(machine);
  }
  return machines;
}

std::vector<JobId> CheckoutMatcher::suspects(const std::string& resource, const SeatLine& line) const {
  std::vector<JobId> without;
  std::vector<JobId> with_too_few;
  for (const std::string_view machine : machines_called(line.host)) {
    const auto found = by_user_and_machine_.find({line.user, machine});
    if (found == by_user_and_machine_.end()) continue;
    for (const Claim* claim : found->second)
      (amount_of(claim->charged, resource) > Amount{} ? with_too_few : without).push_back(claim->job);
  }
  std::vector<JobId> jobs = std::move(without.empty() ? with_too_few : without);
  std::sort(jobs.begin(), jobs.end());
  jobs.erase(std::unique(jobs.begin(), jobs.end()), jobs.end());
  return jobs;
}

MatchedSeats CheckoutMatcher::match(const std::string& token, const FeatureUse& use,
                                    std::vector<HeldSeats> ended) const {
  const std::string resource = std::string(kTokenPrefix) + token;
  std::vector<HeldSeats> holdings = std::move(ended);
  if (const auto found = by_token_.find(resource); found != by_token_.end()) {
    for (const Claim* claim : found->second)
      holdings.push_back(holding_of(*claim, amount_of(claim->charged, resource)));
  }
  Allowances allowances(holdings);
  std::vector<Amount> uncovered;
  uncovered.reserve(use.lines.size());
  for (const SeatLine& line : use.lines) uncovered.push_back(Amount::whole(line.seats));
  const auto cover = [&](SeatUse kind) {
    Amount covered;
    // A job on several machines can cover a checkout on any of them, so it covers what the others leave.
    for (const bool from_spanning : {false, true}) {
      for (size_t i = 0; i < use.lines.size(); ++i) {
        const SeatLine& line = use.lines[i];
        if (line.use != kind || uncovered[i] == Amount{}) continue;
        const Amount taken = allowances.take(line.user, machines_called(line.host), uncovered[i], from_spanning);
        uncovered[i] -= taken;
        covered += taken;
      }
    }
    return covered;
  };
  const Amount checked_out = cover(SeatUse::checked_out);
  MatchedSeats matched{.unused = allowances.unused()};
  cover(SeatUse::queued);

  const Amount vacant = std::max(use.issued.value_or(kLargestAmount) - use.in_use, Amount{});
  Amount unlisted = use.in_use;
  for (size_t i = 0; i < use.lines.size(); ++i) {
    const SeatLine& line = use.lines[i];
    if (line.use != SeatUse::queued) unlisted -= Amount::whole(line.seats);
    const Amount seats = uncovered[i];
    if (seats == Amount{} || (line.use == SeatUse::reserved && !machines_called(line.host).empty())) continue;
    if (line.use != SeatUse::queued) {
      matched.outside += seats;
    } else if (seats > vacant && seats <= vacant + checked_out) {
      matched.queued = std::min(matched.queued + seats, vacant + checked_out);
    }
    matched.holders.push_back({line.use, line.user, line.host, seats,
                               line.use == SeatUse::checked_out ? suspects(resource, line) : std::vector<JobId>{}});
  }
  if (unlisted > Amount{}) {
    matched.outside += unlisted;
    matched.holders.push_back({.use = SeatUse::unlisted, .seats = unlisted});
  }
  // Several lines can share one seat.
  matched.outside = std::min(matched.outside, use.in_use);
  return matched;
}

}  // namespace allot::negotiator
