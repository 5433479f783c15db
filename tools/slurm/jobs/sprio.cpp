#include <algorithm>

#include "tools/slurm/commands.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/jobs/job_choice.h"
#include "tools/slurm/jobs/waiting_jobs.h"
#include "tools/slurm/layout.h"

namespace allot::tools::slurm {
namespace {

struct PriorityRow {
  const JobRow* job = nullptr;  // null on the row of weights
  const GroupPriority* group = nullptr;
};

using Ranked = const PriorityRow&;
using Terms = decltype(GroupPriority::weighted);

constexpr std::string_view kTresTerm = "tres/";
constexpr std::string_view kAgeTerm = "age";
constexpr std::string_view kAssociationTerm = "assoc";
constexpr std::string_view kFairShareTerm = "fairshare";
constexpr std::string_view kSizeTerm = "jobsize";
constexpr std::string_view kPartitionTerm = "partition";
constexpr std::string_view kQosTerm = "qos";

template <const std::string_view& Name, bool Weighted>
std::string term_text(Ranked row) {
  const Terms& terms = Weighted ? row.group->weighted : row.group->factors;
  const auto found = terms.find(Name);
  return fmt::format("{:.{}f}", found == terms.end() ? 0.0 : found->second, Weighted ? 0 : 7);
}

template <bool Weighted>
std::string tres_terms(Ranked row) {
  std::vector<std::string> items;
  for (const auto& [name, value] : Weighted ? row.group->weighted : row.group->factors) {
    if (!name.starts_with(kTresTerm) || value == 0) continue;
    const std::string resource = name.substr(kTresTerm.size());
    const bool standard = resource.find('/') == std::string::npos;
    const auto place = std::find_if(items.begin(), items.end(), [&](const std::string& item) {
      return standard && item.find('/') != std::string::npos;
    });
    items.insert(place, fmt::format("{}={:.{}f}", resource, value, Weighted ? 0 : 2));
  }
  return join(items);
}

const std::vector<Field<PriorityRow>>& priority_fields() {
  constexpr auto kByPriority = [](Ranked r) { return r.group->priority; };
  static const std::vector<Field<PriorityRow>> fields = {
      {{"JobID", 'i', "JOBID"}, [](Ranked r) { return r.job ? r.job->raw_id() : "Weights"; }},
      {{"Partition", 'r', "PARTITION"}, [](Ranked r) { return r.job ? r.job->partition() : ""; }},
      {{"User", 'u', "USER"}, [](Ranked r) { return r.group->facts.user; }},
      {{"Account", 'o', "ACCOUNT"}, [](Ranked r) { return r.group->facts.account; }},
      {{"QOSName", 'n', "QOSNAME"}, [](Ranked r) { return r.group->facts.qos; }},
      {{"Priority", 'Y', "PRIORITY"},
       [](Ranked r) { return r.job ? std::to_string(r.group->priority) : ""; },
       kByPriority},
      {{"", 'y', "PRIORITY"},
       [](Ranked r) {
         return r.job ? fmt::format("{:.14f}", static_cast<double>(r.group->priority) / UINT32_MAX) : "";
       },
       kByPriority},
      {{"Site", 'S', "SITE"}, [](Ranked r) { return std::string(r.job ? "0" : "1"); }},
      {{"Nice", 'N', "NICE"},
       [](Ranked r) { return r.job ? std::to_string(r.job->number(attr::kNice).value_or(0)) : ""; }},
      {{"Age", 'A', "AGE"}, term_text<kAgeTerm, true>},
      {{"", 'a', "AGE"}, term_text<kAgeTerm, false>},
      {{"Assoc", 'B', "ASSOC"}, term_text<kAssociationTerm, true>},
      {{"", 'b', "ASSOC"}, term_text<kAssociationTerm, false>},
      {{"FairShare", 'F', "FAIRSHARE"}, term_text<kFairShareTerm, true>},
      {{"", 'f', "FAIRSHARE"}, term_text<kFairShareTerm, false>},
      {{"JobSize", 'J', "JOBSIZE"}, term_text<kSizeTerm, true>},
      {{"", 'j', "JOBSIZE"}, term_text<kSizeTerm, false>},
      {{"", 'P', "PARTITION"}, term_text<kPartitionTerm, true>},
      {{"", 'p', "PARTITION"}, term_text<kPartitionTerm, false>},
      {{"QOS", 'Q', "QOS"}, term_text<kQosTerm, true>},
      {{"", 'q', "QOS"}, term_text<kQosTerm, false>},
      {{"TRES", 'T', "TRES"}, tres_terms<true>},
      {{"", 't', "TRES"}, tres_terms<false>},
  };
  return fields;
}

struct WeightColumn {
  std::string_view term;
  char letter = 0;
  int64_t PrioritySettings::*weight = nullptr;
};

constexpr WeightColumn kWeightColumns[] = {{kAgeTerm, 'A', &PrioritySettings::weight_age},
                                           {kAssociationTerm, 'B', &PrioritySettings::weight_assoc},
                                           {kFairShareTerm, 'F', &PrioritySettings::weight_fair_share},
                                           {kSizeTerm, 'J', &PrioritySettings::weight_job_size},
                                           {kPartitionTerm, 'P', &PrioritySettings::weight_partition},
                                           {kQosTerm, 'Q', &PrioritySettings::weight_qos}};

// A column for each factor that has a weight, or with --long for all.
std::string priority_format(const Arguments& arguments, const PrioritySettings& settings) {
  const bool all = arguments.has("long");
  const bool normalised = arguments.has("norm") && !arguments.has("weights");
  const auto column = [&](char letter, int width) {
    return normalised ? fmt::format(" %{}{}", width, to_lower({&letter, 1})) : fmt::format(" %.{}{}", width, letter);
  };
  std::string format = std::string("%.15i %9r") + (all || arguments.has("user") ? " %.8u" : "") + column('Y', 10);
  if (!normalised) format += column('S', 10);
  for (const WeightColumn& factor : kWeightColumns) {
    if (all || settings.*factor.weight != 0) format += column(factor.letter, 10);
  }
  if (all && !normalised) format += column('N', 11);
  if (all || !settings.weight_tres.empty()) format += column('T', 20);
  return format;
}

GroupPriority weights_of(const PrioritySettings& settings) {
  GroupPriority weights;
  for (const WeightColumn& factor : kWeightColumns)
    weights.weighted[std::string(factor.term)] = static_cast<double>(settings.*factor.weight);
  for (const auto& [name, weight] : settings.weight_tres) weights.weighted[std::string(kTresTerm) + name] = weight;
  return weights;
}

Result<int> run_sprio(const Arguments& arguments) {
  const std::vector<FieldLabel> labels = labels_of(priority_fields());
  ALLOT_ASSIGN(JobChoice choice,
               JobChoice::from(arguments, {join(arguments.values("jobs")), join(arguments.operands)}));
  ALLOT_ASSIGN(const std::vector<SortKey> keys, parse_sort_keys(arguments.value("sort").value_or(""), labels));
  ALLOT_ASSIGN(Client client, Client::connect());
  ALLOT_ASSIGN(const Policy policy, fetch_policy(client));
  const std::optional<std::string> format = option_or_variable(arguments, "format", "SPRIO_FORMAT");
  ALLOT_ASSIGN(const Layout layout,
               percent_layout(format.value_or(priority_format(arguments, policy.settings.priority)), labels));
  if (arguments.has("weights")) {
    const GroupPriority weights = weights_of(policy.settings.priority);
    print_rows(layout, priority_fields(), {PriorityRow{nullptr, &weights}}, arguments);
    return 0;
  }
  choice.conditions.emplace_back("JobStatus == 1");
  ALLOT_ASSIGN(const std::vector<JobRow> jobs, fetch_rows(client, choice, {.queued = true}));
  ALLOT_ASSIGN(const PriorityList priorities, client.call<PriorityList>(ListPriorities{}));
  const std::vector<const GroupPriority*> groups = groups_of(jobs, priorities);
  std::vector<PriorityRow> rows;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (groups[i] != nullptr) rows.push_back({&jobs[i], groups[i]});
  }
  if (rows.empty() && !choice.named.empty()) return fail("Unable to find jobs matching user/id(s) specified");
  sort_rows(rows, priority_fields(), keys);
  print_rows(layout, priority_fields(), rows, arguments);
  return 0;
}

}  // namespace

Command sprio_command() {
  return {.name = "sprio",
          .summary = "Show what makes up the priority of waiting jobs, as Slurm's sprio does",
          .usage = "[options]",
          .options = {{"format", 'o', Takes::value, "FORMAT", "columns by letter: %i %u %Y %A %B %F %J %P %Q %N %T"},
                      {"jobs", 'j', Takes::optional_value, "LIST", "only these jobs"},
                      {"long", 'l', Takes::nothing, "", "also the factors that have no weight"},
                      {"noheader", 'h', Takes::nothing, "", "print no heading"},
                      {"norm", 'n', Takes::nothing, "", "the factors before they are weighted"},
                      {"partition", 'p', Takes::value, "LIST", "only jobs in these partitions"},
                      {"sort", 'S', Takes::value, "KEYS", "letters of --format, each perhaps after a -"},
                      {"user", 'u', Takes::value, "LIST", "only jobs of these users"},
                      {"weights", 'w', Takes::nothing, "", "the weights themselves"}},
          .examples = "sprio -l\nsprio -S -Y -u alice",
          .run = as_slurm<run_sprio>};
}

}  // namespace allot::tools::slurm
