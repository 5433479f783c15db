#include "tools/slurm/json_document.h"

#include "schema/base/text.h"
#include "schema/posix/users.h"
#include "tools/slurm/conventions.h"
#include "tools/slurm/layout.h"
#include "tools/slurm/spelling.h"

namespace allot::tools::slurm {
namespace {

std::string slurm_json_text(const SlurmJson& value) {
  return value.dump(2, ' ', /*ensure_ascii=*/true, SlurmJson::error_handler_t::replace);
}

// All that follows the document's own value.
std::string json_ending() {
  const std::vector<std::string> release = split_list(kSlurmRelease, ".");
  const posix::User user = posix::current_user();
  const SlurmJson rest{{"last_update", json_number(unix_now())},
                       {"meta",
                        {{"plugin",
                          {{"type", ""},
                           {"name", "Allot " ALLOT_VERSION},
                           {"data_parser", fmt::format("data_parser/{}", kJsonVersion)}}},
                         {"client", {{"source", ""}, {"user", user.name}, {"group", posix::group_name(user.gid)}}},
                         {"slurm",
                          {{"version", {{"major", release[0]}, {"micro", release[2]}, {"minor", release[1]}}},
                           {"release", kSlurmRelease},
                           {"cluster", cluster_name()}}}}},
                       {"errors", SlurmJson::array()},
                       {"warnings", SlurmJson::array()}};
  return "," + slurm_json_text(rest).substr(1) + '\n';
}

}  // namespace

SlurmJson json_number(std::optional<int64_t> number) {
  return {{"set", number.has_value()}, {"infinite", false}, {"number", number.value_or(0)}};
}

SlurmJson json_limit(std::optional<int64_t> number) {
  return {{"set", number.has_value()}, {"infinite", !number}, {"number", number.value_or(0)}};
}

SlurmJson json_minutes(std::optional<int64_t> seconds) {
  return json_limit(seconds ? std::optional((*seconds + 59) / 60) : std::nullopt);
}

Status print_json(std::string_view key, const SlurmJson& value) {
  write_out(fmt::format("{{\n  \"{}\": {}{}", key, slurm_json_text(value), json_ending()));
  return {};
}

Status print_json_list(std::string_view key, size_t count, const std::function<SlurmJson(size_t)>& item) {
  write_out(fmt::format("{{\n  \"{}\": [", key));
  for (size_t i = 0; i < count; ++i) write_out((i == 0 ? "\n" : ",\n") + slurm_json_text(item(i)));
  write_out("]" + json_ending());
  return {};
}

}  // namespace allot::tools::slurm
