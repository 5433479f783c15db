#include "tools/slurm/submit/burst_buffer.h"

#include "schema/base/text.h"
#include "schema/base/units.h"

namespace allot::tools::slurm {

Result<BurstBufferRequest> parse_burst_buffer(std::string_view text) {
  BurstBufferRequest request;
  std::optional<int64_t> bytes;
  for (const std::string& word : split_list(text, " ,\t")) {
    if (istarts_with(word, "capacity=")) {
      ALLOT_ASSIGN(bytes, parse_size(word.substr(word.find('=') + 1), SizeUnit::bytes));
    } else if (word.find('=') != std::string::npos) {
      request.warnings.push_back(fmt::format("{} has no effect on a burst buffer", printable(word)));
    } else if (word != "jobdw" && word != "#DW") {
      return fail("Allot cannot honour '{}': it takes only capacity=SIZE", printable(word));
    }
  }
  if (!bytes) return fail("'{}' gives no size; write it like capacity=100G", printable(text));
  constexpr auto kMib = static_cast<int64_t>(SizeUnit::mib);
  request.mib = *bytes / kMib + (*bytes % kMib > 0 ? 1 : 0);
  return request;
}

}  // namespace allot::tools::slurm
