#include "negotiator/web/metrics.h"

#include <set>

#include "negotiator/web/json.h"
#include "schema/base/text.h"
#include "schema/resources/amount.h"

namespace allot::web {
namespace {

using Labels = std::vector<std::pair<std::string_view, std::string_view>>;

class Gauges {
 public:
  void begin(std::string_view name, std::string_view help) {
    name_ = name;
    seen_.clear();
    text_ += fmt::format("# HELP allot_{0} {1}\n# TYPE allot_{0} gauge\n", name, help);
  }

  // Prometheus refuses a whole scrape that has one series twice, so a repeat is left out.
  void add(double value, const Labels& labels = {}) {
    std::vector<std::string> pairs;
    pairs.reserve(labels.size());
    // With control characters gone, JSON's escapes are just Prometheus's.
    for (const auto& [name, text] : labels) pairs.push_back(fmt::format("{}={}", name, as_text(printable(text))));
    const std::string braces = pairs.empty() ? "" : "{" + join(pairs) + "}";
    if (seen_.insert(braces).second) text_ += fmt::format("allot_{}{} {}\n", name_, braces, value);
  }
  void count(int64_t value, const Labels& labels = {}) { add(static_cast<double>(value), labels); }

  std::string text() && { return std::move(text_); }

 private:
  std::string text_;
  std::string_view name_;
  std::set<std::string> seen_;
};

// Prometheus's custom is base units.
double in_base_units(std::string_view resource, Amount amount) {
  if (resource == "mem") return amount.real() * 1024 * 1024;
  return resource == "disk" ? amount.real() * 1024 : amount.real();
}

void add_job_counts(Gauges& gauges, const JobCounts& counts, Labels labels = {}) {
  labels.emplace_back("state", "running");
  gauges.count(counts.running, labels);
  labels.back().second = "waiting";
  gauges.count(counts.waiting, labels);
  labels.back().second = "deferred";
  gauges.count(std::max<int64_t>(counts.queued - counts.running - counts.waiting, 0), labels);
}

void add_totals(Gauges& gauges, const PoolTotals& totals) {
  gauges.begin("jobs", "Jobs in the queues. A deferred one is held, or waits for a date, another job or its own cap.");
  add_job_counts(gauges, totals.jobs);
  gauges.begin("user_jobs", "Jobs in the queues, by user.");
  for (const auto& [user, counts] : totals.by_user) add_job_counts(gauges, counts, {{"user", user}});
  gauges.begin("partition_jobs", "Jobs in the queues, by partition.");
  for (const auto& [partition, counts] : totals.by_partition)
    add_job_counts(gauges, counts, {{"partition", partition}});
  gauges.begin("machines", "Machines, by state.");
  for (const auto& [state, count] : totals.machines) gauges.count(count, {{"state", state}});
  gauges.begin("resource_capacity", "What the responding machines have. Memory and disk are in bytes.");
  for (const auto& [resource, amount] : totals.capacity)
    gauges.add(in_base_units(resource, amount), {{"resource", resource}});
  gauges.begin("resource_allocated", "What jobs hold of the responding machines. Memory and disk are in bytes.");
  for (const auto& [resource, amount] : totals.capacity)
    gauges.add(in_base_units(resource, amount_of(totals.allocated, resource)), {{"resource", resource}});
}

void add_limits(Gauges& gauges, const LimitList& list) {
  const auto labels = [](const LimitUse& use) {
    return Labels{{"limit", use.limit.limit}, {"key", use.limit.key}, {"resource", use.limit.resource}};
  };
  gauges.begin("limit_used", "What jobs hold of a limit.");
  for (const LimitUse& use : list.limits) gauges.add(in_base_units(use.limit.resource, use.limit.used), labels(use));
  gauges.begin("limit_maximum", "The maximum of a limit that has one.");
  for (const LimitUse& use : list.limits) {
    if (use.limit.maximum) gauges.add(in_base_units(use.limit.resource, *use.limit.maximum), labels(use));
  }
  gauges.begin("limit_outside", "Seats that a limit's probe finds in use outside the pool.");
  for (const LimitUse& use : list.limits) {
    if (use.outside) gauges.add(use.outside->real(), labels(use));
  }
  gauges.begin("limit_server_up", "Whether the last call to a limit's licence server or probe gave its seats.");
  for (const LimitUse& use : list.limits) {
    if (use.report) gauges.count(use.report->trouble.empty() ? 1 : 0, labels(use));
  }
  gauges.begin("limit_waiting_jobs", "Jobs that a limit does not let start.");
  for (const LimitUse& use : list.limits) gauges.count(use.waiting, labels(use));
}

void add_sharing(Gauges& gauges, const ShareList& shares, const ResourcePoolList& list) {
  gauges.begin("user_usage_billing_seconds", "A user's billed use, with decay.");
  for (const Share& share : shares.users) gauges.add(share.raw_usage, {{"user", share.user}});
  gauges.begin("pool_guaranteed_cores", "Cores that a resource pool is guaranteed.");
  for (const ResourcePoolUse& pool : list.pools) gauges.count(pool.guaranteed, {{"pool", pool.name}});
  gauges.begin("pool_allocated_cores", "Cores that a resource pool's jobs hold.");
  for (const ResourcePoolUse& pool : list.pools) gauges.add(pool.allocated.real(), {{"pool", pool.name}});
}

}  // namespace

std::string metrics_text(const PoolHealth& health, const PoolTotals& totals, const LimitList& limits,
                         const ShareList& shares, const ResourcePoolList& pools) {
  Gauges gauges;
  gauges.begin("build_info", "Always 1, with the negotiator's version.");
  gauges.count(1, {{"version", ALLOT_VERSION}});
  gauges.begin("granting",
               "Whether the negotiator starts jobs. It does not while it awaits a submit daemon after a restart.");
  gauges.count(health.granting ? 1 : 0);
  gauges.begin("submit_daemons", "Submit daemons that are connected.");
  gauges.count(std::ssize(health.submitters));
  gauges.begin("submit_daemons_absent", "Submit daemons that are away. Their waiting jobs count as deferred.");
  gauges.count(std::ssize(health.absent_submitters));
  gauges.begin("problems", "Things that need an admin, such as a failing licence probe.");
  gauges.count(std::ssize(health.problems));
  add_totals(gauges, totals);
  add_limits(gauges, limits);
  add_sharing(gauges, shares, pools);
  return std::move(gauges).text();
}

}  // namespace allot::web
