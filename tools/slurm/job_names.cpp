#include "tools/slurm/job_names.h"

#include <algorithm>

#include "schema/base/text.h"
#include "schema/jobs/job_id.h"

namespace allot::tools::slurm {
namespace {

Result<NamedJob> parse_named_job(std::string_view text) {
  const Error invalid = fail("Invalid job id {}: write 7, 7_2, 7_[1-5] or 7.0", text);
  NamedJob named{.typed = std::string(text)};
  if (const size_t dot = text.find('.'); dot != std::string_view::npos) {
    const std::string_view step = text.substr(dot + 1);
    const auto number = parse_integer(step);
    if (step != "batch" && (!number || *number < 0 || *number > INT32_MAX)) return invalid;
    named.step = static_cast<int32_t>(number.value_or(kBatchStep));
    text = text.substr(0, dot);
  }
  const size_t mark = text.find('_');
  const auto name = parse_job_name(text.substr(0, mark));
  if (!name || name->cluster == 0 || (name->proc && mark != std::string_view::npos)) return invalid;
  named.jobs.cluster = name->cluster;
  if (name->proc) named.jobs.procs = {{*name->proc, 1, 1}};
  if (mark == std::string_view::npos || text.substr(mark) == "_*") return named;
  std::string_view indexes = text.substr(mark + 1);
  if (indexes.starts_with('[') && indexes.ends_with(']')) indexes = indexes.substr(1, indexes.find_first_of("%]") - 1);
  Result<std::vector<ProcRange>> procs = parse_indexes(indexes);
  if (!procs) return invalid;
  named.jobs.procs = *std::move(procs);
  return named;
}

}  // namespace

Result<std::vector<NamedJob>> parse_job_names(const std::vector<std::string>& words) {
  std::vector<NamedJob> names;
  std::string name;
  bool in_brackets = false;
  for (const char c : join(words) + ",") {
    in_brackets = c == '[' || (in_brackets && c != ']');
    if (in_brackets || (c != ',' && c != ' ' && c != '\n')) {
      name += c;
    } else if (!name.empty()) {
      ALLOT_ASSIGN(NamedJob named, parse_named_job(name));
      names.push_back(std::move(named));
      name.clear();
    }
  }
  if (in_brackets) return fail("Invalid job id {}: the '[' is not closed", name.substr(0, name.size() - 1));
  return names;
}

}  // namespace allot::tools::slurm
