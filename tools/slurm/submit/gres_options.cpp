#include "tools/slurm/submit/gres_options.h"

#include "schema/base/text.h"
#include "schema/resources/amount.h"
#include "schema/resources/gres.h"

namespace allot::tools::slurm {

Result<std::vector<GresCount>> parse_gres(std::string_view text) {
  std::vector<GresCount> gres;
  if (iequals(text, "none")) return gres;
  for (const std::string& item : split_list(text, ",")) {
    const bool prefixed = istarts_with(item, "gres:") || istarts_with(item, kGresPrefix);
    Result<GresItem> entry = parse_gres_item(item.substr(prefixed ? kGresPrefix.size() : 0));
    if (entry && entry->count.floor() != entry->count.ceil()) entry = fail("the count must be a whole number");
    if (!entry) return fail("Invalid generic resource (gres) specification '{}': {}", item, entry.error().message);
    if (entry->count > Amount{})
      gres.push_back({entry->name + (entry->type.empty() ? "" : ":") + entry->type, entry->count.floor()});
  }
  return gres;
}

Result<std::vector<GresCount>> parse_gpus(std::string_view text) {
  std::vector<std::string> items = split_list(text, ",");
  for (std::string& item : items) item.insert(0, "gpu:");
  Result<std::vector<GresCount>> gpus = parse_gres(join(items));
  if (!gpus || items.empty()) return fail("'{}' is not a whole number of GPUs: write 2 or a100:2", text);
  return gpus;
}

}  // namespace allot::tools::slurm
