#include "tools/slurm/submit/exported_variables.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "schema/base/text.h"
#include "schema/jobs/job_variables.h"
#include "schema/jobs/step_layout.h"
#include "schema/posix/process.h"

namespace allot::tools::slurm {
namespace {

// A name that ends in '_' stands for all that begin so.
constexpr std::string_view kJobVariables[] = {
    "ALLOT_JOB_",      "SLURM_ARRAY_",     "SLURM_CPUS_",          "SLURM_GPUS",      "SLURM_GPUS_",
    "SLURM_GTIDS",     "SLURM_JOBID",      "SLURM_JOB_",           "SLURM_LOCALID",   "SLURM_MEM_PER_",
    "SLURM_NNODES",    "SLURM_NODEID",     "SLURM_NODELIST",       "SLURM_NPROCS",    "SLURM_NTASKS",
    "SLURM_NTASKS_",   "SLURM_PROCID",     "SLURM_RESTART_COUNT",  "SLURM_STEPID",    "SLURM_STEP_",
    "SLURM_SUBMIT_",   "SLURM_TASK_PID",   "SLURM_TASKS_PER_NODE", "SLURMD_NODENAME", "SLURM_EXPORT_ENV",
    "SLURM_OPEN_MODE", "SLURM_OVERCOMMIT", "SLURM_DISTRIBUTION",   "SLURM_GPU_BIND"};

std::string_view variable_name(std::string_view entry) {
  return entry.substr(0, entry.find('='));
}

// Split at commas that are outside quotes, without the quotes.
std::vector<std::string> export_items(std::string_view text) {
  std::vector<std::string> items(1);
  char quote = 0;
  for (const char c : text) {
    if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = quote == 0 ? c : '\0';
    } else if (c == ',' && quote == 0) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  std::erase(items, "");
  return items;
}

std::optional<std::string> folder_of_borrowed_names() {
  for (const std::string& folder : split_list(posix::environment_value("PATH").value_or(""), ":")) {
    std::error_code absent;
    if (std::filesystem::equivalent(folder + "/srun", "/proc/self/exe", absent)) return folder;
  }
  return std::nullopt;
}

}  // namespace

bool exports_all(std::string_view specification) {
  const std::vector<std::string> items = export_items(specification);
  return std::any_of(items.begin(), items.end(), [](const std::string& item) { return iequals(item, "ALL"); });
}

Result<Variables> exported_variables(std::string_view specification, const Variables& own) {
  const std::vector<std::string> items = export_items(specification);
  Variables assigned;
  for (const std::string& item : items) {
    if (item.starts_with('=')) return fail("--export: '{}' has no name before its =", item);
    if (item.find('=') != std::string::npos) assigned.push_back(item);
  }
  Variables chosen = own;
  if (!exports_all(specification)) {
    std::erase_if(chosen, [&](const std::string& entry) {
      return !entry.starts_with("SLURM_") && !entry.starts_with("ALLOT_") && !contains(items, variable_name(entry));
    });
  }
  return overlaid(std::move(chosen), assigned);
}

void drop_job_variables(Variables& variables) {
  std::erase_if(variables, names_a_holding);
  const auto names_a_job = [](const std::string& entry) { return entry.starts_with("SLURM_JOB_ID="); };
  if (std::none_of(variables.begin(), variables.end(), names_a_job)) return;
  std::erase_if(variables, [](const std::string& entry) {
    return names_a_pmi_server(entry) ||
           std::any_of(std::begin(kJobVariables), std::end(kJobVariables), [&](std::string_view name) {
             return name.ends_with('_') ? entry.starts_with(name) : variable_name(entry) == name;
           });
  });
}

Variables shape_variables(const JobShape& shape) {
  Variables variables;
  const auto add_gpus = [&](std::string_view name, const std::vector<GresCount>& gpus) {
    std::vector<std::string> items = split_list(format_gres(gpus));
    for (std::string& item : items) item.erase(0, item.find(':') + 1);
    if (!items.empty()) variables.push_back(fmt::format("{}={}", name, join(items)));
  };
  const auto add = [&](std::string_view name, std::optional<int64_t> figure) {
    if (figure) variables.push_back(fmt::format("{}={}", name, *figure));
  };
  add_gpus("SLURM_GPUS", shape.gpus);
  add_gpus("SLURM_GPUS_PER_NODE", shape.gpus_per_node);
  add_gpus("SLURM_GPUS_PER_TASK", shape.gpus_per_task);
  add("SLURM_CPUS_PER_GPU", shape.cpus_per_gpu);
  add("SLURM_MEM_PER_GPU", shape.memory_per_gpu);
  add("SLURM_NTASKS_PER_GPU", shape.tasks_per_gpu);
  if (shape.overcommit) variables.emplace_back("SLURM_OVERCOMMIT=1");
  return variables;
}

Result<Variables> login_variables() {
  const posix::User user = posix::current_user();
  const std::string shell = user.shell.empty() ? "/bin/sh" : user.shell;
  // A NUL parts whatever the start-up files print from the variables.
  const posix::Program login{.words = {shell, "-l", "-c", "/usr/bin/printf '\\0'; /usr/bin/env -0"},
                             .environment = Variables{"HOME=" + user.home, "USER=" + user.name, "LOGNAME=" + user.name,
                                                      "SHELL=" + shell, "PATH=/usr/local/bin:/usr/bin:/bin"}};
  ALLOT_ASSIGN(const posix::Finished finished, posix::run_program(login, Seconds{120}));
  if (!finished.succeeded()) return fail("{} -l {}", shell, finished.failure());
  const std::optional<std::string> borrowed = folder_of_borrowed_names();
  const std::vector<std::string_view> entries = split_exact(finished.output, '\0');
  Variables variables;
  for (size_t i = 1; i < entries.size(); ++i) {
    const std::string_view name = variable_name(entries[i]);
    if (name.size() == entries[i].size() || name == "PWD" || name == "_") continue;
    variables.emplace_back(entries[i]);
    if (name == "PATH" && borrowed) variables.back().insert(name.size() + 1, *borrowed + ":");
  }
  return variables;
}

Variables overlaid(Variables base, const Variables& more) {
  std::set<std::string_view> names;
  for (const std::string& entry : more) names.insert(variable_name(entry));
  std::erase_if(base, [&](const std::string& entry) { return names.contains(variable_name(entry)); });
  base.insert(base.end(), more.begin(), more.end());
  return base;
}

}  // namespace allot::tools::slurm
