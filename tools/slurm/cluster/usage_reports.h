// The reports of sreport, as lines of figures.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "tools/slurm/cluster/utilisation.h"

namespace allot::tools::slurm {

struct ReportInput {
  const MachineView& view;
  const config::Rulebook& rules;
  const std::vector<Attempt>& attempts;
  Period period;
  std::vector<std::string> resources;  // lines are ranked by the first
  std::vector<std::string> users;      // empty is all
  std::vector<std::string> accounts;   // with those beneath them; empty is all
  bool tree = false;                   // indent accounts by their depth
  bool group = false;                  // one line for a user, over all accounts
  size_t top_count = 10;
  // Licences are read from the negotiator's record, and from `attempts` only for the time before it began.
  std::map<std::string, LimitSums> recorded;
  int64_t record_began = INT64_MAX;
  bool ends_now = true;  // so the record is read to this moment, and not to the last whole second
};

struct ReportLine {
  std::string account;
  std::string user;
  std::string resource;
  Utilisation figures;  // of an account or a user, only `allocated` and the pool's `reported`
};

struct UsageReport {
  std::string_view area;
  std::string_view name;
  size_t shortest = 1;  // of the name's abbreviations
  std::string_view title;
  std::string_view before_figures;  // its default columns, to either side of the resource's name
  std::string_view figures;
  std::vector<ReportLine> (*lines)(const ReportInput&) = nullptr;
};

std::span<const UsageReport> usage_reports();

}  // namespace allot::tools::slurm
