// Every cap of the policy, whoever wrote it, as rules that one loop checks and charges.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/rules/shares.h"
#include "schema/proto/blocker.h"
#include "schema/proto/call.h"
#include "schema/proto/machine.h"
#include "schema/proto/policy.h"
#include "schema/proto/report.h"
#include "schema/proto/request.h"

namespace allot::config {

enum class RuleKind {
  bound,    // wanted <= maximum, for one job alone
  minimum,  // wanted >= maximum, for one job alone
  gauge,    // held + wanted <= maximum; given back at the end
  budget,   // spent + held + wanted <= maximum
};

// Which jobs a counter sums.
enum class Stage { running, queued };

enum class Breach { wait, refuse_if_alone, refuse_if_full };

struct LimitField;  // a row of the table of limits: its spelling, reasons and error name

// One rule as it applies to one job.
struct Rule {
  RuleKind kind = RuleKind::gauge;
  Stage stage = Stage::running;
  Breach breach = Breach::wait;
  std::string counter;            // rules with the same text share a total; empty for a bound or a minimum
  std::optional<Amount> wanted;   // by this job; absent if that depends on a time limit that it lacks
  std::optional<Amount> maximum;  // absent: the job is counted here but not gated
  std::string resource;           // a TRES name, "jobs" or "seconds"
  const LimitField* field = nullptr;
  std::string limit;  // these three as in a Blocker
  std::string key;
  std::string origin;
  std::string qos;     // a budget's, if it is set on one
  bool token = false;  // a concurrency limit: `counter` and `resource` are license/NAME, and `limit` is NAME
};

// Resources times seconds, by TRES name and "wall".
using TresSeconds = std::map<std::string, double, std::less<>>;

// What `set RawUsage=0` clears: the use under a QoS, or else that of an association and all beneath it.
struct UsageReset {
  std::string qos;
  std::string account;
  std::string user;
  std::string partition;

  auto operator<=>(const UsageReset&) const = default;
};

class Rulebook {
 public:
  // A cap that is a share of a partition is measured against the NodeName= records and `machines`, and one that is a
  // share of a licence against no more than its server has `issued`.
  explicit Rulebook(Policy policy, const std::vector<Machine>& machines = {}, const Tres& issued = {});
  ~Rulebook();

  const Policy& policy() const;

  // The rules that gate or count a job that is charged `charged`, tokens included. A counter may appear more than
  // once, with the same `wanted`, and is charged once. Counters and amounts depend on the policy alone; which rules
  // gate also depends on the time.
  std::vector<Rule> rules_for(const JobFacts& facts, const Tres& charged, WallTime now) const;

  // Gauges on how many waiting jobs gain priority with age (MaxJobsAccrue and its kin). They stop no job.
  std::vector<Rule> accrual_rules_for(const JobFacts& facts) const;

  // Each gauge and budget that has a maximum now, once, with nothing wanted: those that can apply to `user`, or for an
  // empty user those that are not any one user's.
  std::vector<Rule> standing_rules(std::string_view user, WallTime now) const;

  // See caps_as_set().
  std::vector<LimitUse> set_caps(std::string_view user, WallTime now) const;

  // What past use adds to budgets: each rule's counter, with the amount spent as `wanted`. `spent_under` gives the use
  // that counts toward a QoS, or for an empty name toward the user and accounts.
  std::vector<Rule> spent_by(const JobFacts& facts,
                             const std::function<TresSeconds(const std::string& qos)>& spent_under) const;

  // What a job holds of each is counted, by a rule with no maximum, under its share.
  const std::vector<SharedResource>& shared_resources() const;

  // When a rule next starts or stops gating by the calendar.
  std::optional<WallTime> next_change(WallTime now) const;

  // Billing before it is rounded down.
  double billing(std::string_view partition, const Tres& charged) const;

  // Under the name that the pool gives it.
  void add_burst_buffer(const Request& request, Tres& charge) const;

  // The least that a request is charged in a partition, before a machine is chosen: resources, tokens, node, billing.
  Tres least_charge(const Request& request, std::string_view partition) const;

  // Lookups by exact name. Each costs a search of a tree at most, and gives null if there is no such thing.
  const Qos* qos(std::string_view name) const;
  const PartitionSpec* partition(std::string_view name) const;
  const Account* account(std::string_view name) const;
  const Reservation* reservation(std::string_view name) const;
  // The associations that a job counts toward: its user's (if there is one), then each account's up to root.
  std::vector<const Association*> lineage(const JobFacts& facts) const;
  // The first priority that is set along the lineage, or 0.
  int64_t association_priority(const JobFacts& facts) const;
  // Of a token, by its bare name.
  std::optional<Amount> token_maximum(std::string_view name) const;
  // Of a resource that is on no machine: a token, or the burst buffer.
  std::optional<Amount> pool_wide_total(std::string_view resource) const;

  bool is_admin(const Caller& caller) const;
  // Admins and operators.
  bool is_operator(const Caller& caller) const;

 private:
  struct Index;
  std::unique_ptr<Index> index_;
};

// Whether some cap is a share of the machines, so that the rulebook must be made again when they change.
bool depends_on_machines(const Policy& policy);

// Whether it is a cap on `node`, toward which a machine counts once, however many of the counted jobs share it.
bool counts_machines_once(const Rule& rule);

// A rule's names and figures, whether or not it stops the job.
Blocker as_blocker(const Rule& rule, Amount used);

// The rule in a job's way, given its counter's total, or nothing if the job passes.
std::optional<Blocker> check(const Rule& rule, Amount used);

// The refusal of a submission of `count` such jobs, given the counter's total, or nothing if the rule admits it.
std::optional<Refusal> check_submission(const Rule& rule, Amount used, int64_t count);

}  // namespace allot::config
