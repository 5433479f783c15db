#include <algorithm>

#include "config/keys/sections.h"
#include "schema/jobs/step_layout.h"

namespace allot::config {
namespace {

struct HookLine {
  const Macro* macro;
  std::string command;
};

// What the keys' lines say, in the order written, since each key was last given an empty value.
std::vector<HookLine> hook_lines(Loading& loading, const std::vector<std::string_view>& keys) {
  std::vector<HookLine> all;
  for (const std::string_view key : keys) {
    const Macro* last = loading.configuration().macros.find(key);
    if (last == nullptr) continue;
    std::vector<HookLine> lines;
    const auto take = [&](const Macro& macro) {
      const std::string command(without_quotes(without_comment(loading.value_of(macro).value_or(""))));
      // A file may be included twice.
      std::erase_if(lines, [&](const HookLine& line) { return command.empty() || line.command == command; });
      if (!command.empty()) lines.push_back({&macro, command});
    };
    for (const Macro& macro : loading.configuration().replaced) {
      if (iequals(macro.name, last->name) && !last->origin.starts_with("the variable ")) take(macro);
    }
    take(*last);
    all.insert(all.end(), lines.begin(), lines.end());
  }
  std::sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.macro->order < b.macro->order; });
  return all;
}

Key hook_of_every_line(Loading& loading, std::string_view key, std::vector<std::string>& commands) {
  return {key, [&loading, key, &commands](std::string_view) -> Status {
            const std::vector<HookLine> lines = hook_lines(loading, {key});
            for (const HookLine& line : lines) commands.push_back(line.command);
            if (lines.size() > 1) loading.settings().values[lines.back().macro->name] = join(commands, " && ");
            return {};
          }};
}

void warn_of_replaced_hooks(Loading& loading, const std::vector<std::string_view>& keys) {
  const std::vector<HookLine> lines = hook_lines(loading, keys);
  for (size_t i = 0; i + 1 < lines.size(); ++i) {
    loading.warn(lines[i].macro->origin, fmt::format("{} has no effect: there is one such hook, and {} replaces it",
                                                     lines[i].macro->name, lines.back().macro->origin));
  }
}

}  // namespace

void read_hook_keys(Loading& loading) {
  HookSettings& hooks = loading.settings().hooks;
  loading.apply(
      {
          hook_of_every_line(loading, "Prolog", hooks.prolog),
          hook_of_every_line(loading, "Epilog", hooks.epilog),
          hook_of_every_line(loading, "HealthCheckProgram", hooks.health_check),
          {"HealthCheckInterval", into(hooks.health_check_interval, read_seconds)},
          {"RebootProgram", into(hooks.reboot, read_text)},
          {"MailProg", into(hooks.mail, read_text)},
          {"MAIL_HOOK", into(hooks.mail, read_text)},
          {"ENERGY_HOOK", into(hooks.energy, read_text)},
          {"JOB_WRAPPER", into(hooks.job_wrapper, read_text)},
          {"USER_JOB_WRAPPER", into(hooks.job_wrapper, read_text)},
          {"TaskProlog", into(hooks.task_prolog, read_text)},
          {"TaskEpilog", into(hooks.task_epilog, read_text)},
          {"APPTAINER", into(hooks.container_runtime, read_text)},
          {"SINGULARITY", into(hooks.container_runtime, read_text)},
          {"GPU_CHECK_INTERVAL", into(hooks.gpu_check_interval, read_interval)},
          {"MpiDefault", into(loading.settings().jobs.mpi_default, parse_mpi_type)},
          {"HOOK_TIMEOUT", into(hooks.timeout, read_interval)},
          {"PrologEpilogTimeout", into(hooks.timeout, read_interval)},
      },
      "STARTD");
  warn_of_replaced_hooks(loading, {"MailProg", "MAIL_HOOK"});
  for (const char* key : {"ENERGY_HOOK", "TaskProlog", "TaskEpilog"}) warn_of_replaced_hooks(loading, {key});
  warn_of_replaced_hooks(loading, {"JOB_WRAPPER", "USER_JOB_WRAPPER"});
  if (hooks.health_check_interval == Seconds{0}) {  // Slurm's way to turn it off
    hooks.health_check.clear();
    hooks.health_check_interval = default_settings().hooks.health_check_interval;
  }
}

}  // namespace allot::config
