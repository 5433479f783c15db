// A request is refused, or its size is not negative and reads back the same.
#include "tools/slurm/submit/burst_buffer.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace allot;
  const auto asked = tools::slurm::parse_burst_buffer({data, size});
  if (!asked) return 0;
  ALLOT_INVARIANT(asked->mib >= 0);
  // Rounding up may take the very largest sizes out of range.
  const auto again = tools::slurm::parse_burst_buffer(fmt::format("capacity={}M", asked->mib));
  ALLOT_INVARIANT(!again || again->mib == asked->mib);
  return 0;
}
