// The table of limits: what each measures, for whom, and what CraneSched and Slurm call it and its breach.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/rulebook.h"

namespace allot::config {

// What a limit is set on.
enum class Home {
  qos,
  association,        // Slurm's limits on an account or a user
  user_partition,     // CraneSched's, for one partition
  account_partition,  // the same
  elsewhere,          // the configuration, or a block
};

// Whose jobs are added up.
enum class Per {
  home,  // all those beneath what it is set on
  job,
  node,
  account,
  user,
};

enum class Measure {
  jobs,       // running
  submitted,  // waiting, held or running
  accruing,   // waiting, and gaining priority with age
  seconds,    // of time limit
  cpus,
  tres,
  tres_minutes,  // each resource times the time limit
};

struct LimitField {
  std::string_view name;  // as stored. Where Slurm lets one limit override another, the two have the same name.
  Home home = Home::elsewhere;
  RuleKind kind = RuleKind::gauge;
  Per per = Per::home;
  Measure measure = Measure::tres;
  // Spellings are split by '|', and messages use the first. A dialect with none cannot set the field.
  std::string_view slurm;
  // One name, or those for cpu, mem, node and any other resource, whose kind replaces the '*'.
  std::string_view slurm_reason;
  std::string_view crane;
  std::string_view crane_reason;  // a '*' is Cpu, Mem or Gres
  std::string_view error;
  int error_number = 0;
  std::string_view covered_by;            // the QoS field that covers it, under QOS_COVERS = same-name
  std::string_view covered_by_in_source;  // and under QOS_COVERS = cranesched
  std::string_view bar;                   // for a rule that has no figures, what it says
};

std::span<const LimitField> limit_fields();
// By stored name. Null if there is none.
const LimitField* find_limit_field(Home home, std::string_view name);

// Slurm's older names, each for one resource of a TRES limit.
struct Shorthand {
  std::string_view spellings;
  std::string_view field;
  std::string_view resource;
};

std::span<const Shorthand> limit_shorthands();

// The rows of rules that the accounts store does not hold.
extern const LimitField kTokenField;
extern const LimitField kBurstBufferField;
extern const LimitField kJobsPerOwnerField;
extern const LimitField kNamedField;
extern const LimitField kCalendarField;  // a LimitName= record that is not always in force
extern const LimitField kBlockedField;
extern const LimitField kQosListField;  // these two stop a job whose right was taken away while it waited
extern const LimitField kPartitionListField;

// Its name in a dialect, or in the other where that has none.
std::string_view spelling(const LimitField& field, Dialect dialect);
// Each is empty where the system has no name for it.
std::string crane_reason(const LimitField& field, std::string_view resource);
std::string slurm_reason(const LimitField& field, std::string_view resource);

bool takes_tres(const LimitField& field);
// Budgets, and the limits on running minutes.
bool scales_with_usage_factor(const LimitField& field);
// Whether this QoS takes the place of a partition limit for its jobs.
bool covers(const Qos& qos, const LimitField& field, QosCovers mode);

// What `limits` sets for one field, by resource.
Tres maxima_of(const std::vector<StoredLimit>& limits, std::string_view name, std::string_view partition = {});
// The same as a dialect writes it. Empty if nothing is set.
std::string format_maxima(const LimitField& field, const Tres& maxima, Dialect dialect);

}  // namespace allot::config
