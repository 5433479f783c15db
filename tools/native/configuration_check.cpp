#include "tools/native/configuration_check.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/posix/files.h"
#include "schema/posix/process.h"
#include "tools/native/wording.h"

namespace allot::tools::native {

Result<config::LoadedSettings> load_and_check(const std::string& path) {
  ALLOT_ASSIGN(config::LoadedSettings loaded, config::load_settings(path));
  const SitePolicy& policy = loaded.settings.site_policy;
  if (policy.lua_script.empty()) return loaded;
  const std::string program = posix::program_folder() + "/allot-job-submit";
  if (!posix::exists(program))
    return fail("JobSubmitPlugins=lua: this build of Allot has no Lua; install its library and build again");
  ALLOT_ASSIGN(const posix::Finished trial, posix::run_program({{program, policy.lua_script}}, policy.lua_timeout));
  if (!trial.succeeded()) return fail("{}: loading it {}", policy.lua_script, trial.failure());
  return loaded;
}

std::string describe_ignored_keys(const config::IgnoredKeys& ignored, bool all) {
  std::string text;
  if (!ignored.weighty.empty() || !ignored.unknown.empty()) text += "These have no effect in Allot:\n";
  std::vector<std::string_view> given;
  for (const config::IgnoredKey& first : ignored.weighty) {
    if (std::ranges::count(given, first.advice) > 0) continue;
    given.push_back(first.advice);
    for (const config::IgnoredKey& key : ignored.weighty)
      text += key.advice == first.advice ? "  " + key.line + "\n" : "";
    text += fmt::format("      {}\n", first.advice);
  }
  for (const std::string& line : ignored.unknown) text += fmt::format("  {}\n", line);
  if (!ignored.unknown.empty()) text += "      Allot knows no such key, and nothing refers to it.\n";
  if (ignored.harmless.empty()) return text;
  text += fmt::format(
      "{} only how another scheduler runs{}\n",
      counted(std::ssize(ignored.harmless), "ignored key") + (ignored.harmless.size() == 1 ? " says" : " say"),
      all ? ":" : "; `allot check --all` names them");
  for (const std::string& line : all ? ignored.harmless : std::vector<std::string>())
    text += fmt::format("  {}\n", line);
  return text;
}

}  // namespace allot::tools::native
