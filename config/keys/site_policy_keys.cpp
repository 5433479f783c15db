#include "config/keys/sections.h"
#include "schema/posix/files.h"

namespace allot::config {
namespace {

Status set_submit_plugins(Loading& loading, std::string_view text) {
  SitePolicy& policy = loading.settings().site_policy;
  for (const std::string& item : split_list(text)) {
    const std::string name = to_lower(item.substr(item.rfind('/') + 1));
    if (name == "require_timelimit") {
      policy.requirements.push_back({"require_timelimit",
                                     R"(TimeLimit =!= undefined && )"
                                     R"(!stringListMember("TimeLimit", DefaultedAttributes ?: ""))",
                                     R"("Time limit specification required, but not provided")"});
    } else if (name != "lua") {
      loading.note_unused(loading.origin_of("JobSubmitPlugins"), "JobSubmitPlugins=" + printable(item));
    } else if (const std::string path = loading.path_in_folder("job_submit.lua"); !posix::exists(path)) {
      return fail("there is no job_submit.lua beside the configuration");
    } else {
      policy.lua_script = posix::absolute_path(path);
    }
  }
  return {};
}

Status set_private_data(Loading& loading, std::string_view text) {
  Privacy& privacy = loading.settings().privacy;
  const std::vector<std::pair<std::string, bool*>> kinds = {{"jobs", &privacy.jobs},
                                                            {"usage", &privacy.usage},
                                                            {"users", &privacy.users},
                                                            {"accounts", &privacy.accounts},
                                                            {"reservations", &privacy.reservations},
                                                            {"nodes", nullptr},
                                                            {"partitions", nullptr},
                                                            {"events", nullptr},
                                                            {"cloud", nullptr},
                                                            {"none", nullptr}};
  std::vector<std::string> words;
  words.reserve(kinds.size());
  for (const auto& kind : kinds) words.push_back(kind.first);
  for (const std::string& item : split_list(text)) {
    // Slurm takes each word in the singular too.
    const Result<size_t> plural = read_choice(item + "s", words);
    ALLOT_ASSIGN(const size_t place, plural ? plural : read_choice(item, words));
    if (kinds[place].second != nullptr) {
      *kinds[place].second = true;
    } else if (words[place] != "none") {
      loading.note_unused(loading.origin_of("PrivateData"), "PrivateData=" + words[place]);
    }
  }
  return {};
}

Status set_requirements(Loading& loading, std::string_view text) {
  for (const std::string& name : split_list(text, ", \t\n")) {
    SubmitRequirement requirement{name};
    const auto read = [&](std::string_view ending, const Setter& set) {
      const std::string key = fmt::format("SUBMIT_REQUIREMENT_{}{}", name, ending);
      if (const Macro* macro = loading.configuration().macros.find(key)) loading.apply(*macro, set);
    };
    read("", into(requirement.condition, read_expression));
    read("_REASON", into(requirement.reason, read_expression));
    read("_IS_WARNING", into(requirement.only_warns, read_flag));
    if (loading.origin_of("SUBMIT_REQUIREMENT_" + name).empty())
      return fail("SUBMIT_REQUIREMENT_{} is not set anywhere", printable(name));
    if (!requirement.condition.empty()) loading.settings().site_policy.requirements.push_back(std::move(requirement));
  }
  return {};
}

// Slurm loads these with no key that says so.
void note_spank_plugins(Loading& loading) {
  const std::string stack = loading.path_in_folder("plugstack.conf");
  if (stack.empty() || !posix::exists(stack)) return;
  std::vector<std::string> paths = {stack};
  const Result<std::vector<std::string>> names = posix::list_folder(stack + ".d");
  for (const std::string& name : names ? *names : std::vector<std::string>()) {
    if (name.ends_with(".conf")) paths.push_back(fmt::format("{}.d/{}", stack, name));
  }
  for (const std::string& path : paths) {
    const Result<std::string> text = posix::read_file(path);
    if (!text) continue;
    int number = 0;
    for (const std::string_view line : split_exact(*text, '\n')) {
      ++number;
      const std::vector<std::string> words = split_list(line, " \t\r");
      if (words.size() > 1 && contains({"required", "optional"}, words[0]))
        loading.note_unused(fmt::format("{}:{}", path, number),
                            fmt::format("SPANK={} (a plugin)", printable(words[1])));
    }
  }
}

}  // namespace

void read_site_policy_keys(Loading& loading) {
  SitePolicy& policy = loading.settings().site_policy;
  const auto with_loading = [&loading](Status (*set)(Loading&, std::string_view)) {
    return [&loading, set](std::string_view text) { return set(loading, text); };
  };
  loading.apply({{"JobSubmitPlugins", with_loading(set_submit_plugins)},
                 {"JOB_SUBMIT_TIMEOUT", into(policy.lua_timeout, read_interval)},
                 {"SUBMIT_REQUIREMENT_NAMES", with_loading(set_requirements)},
                 {"PrivateData", with_loading(set_private_data)}},
                "SCHEDD");
  note_spank_plugins(loading);
  if (!policy.lua_script.empty()) loading.apply({{"SlurmUser", into(policy.lua_user, read_text)}}, "SCHEDD");
}

}  // namespace allot::config
