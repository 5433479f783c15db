// A range is refused, or it has a few numbers of seats, in rising order.
#include "tools/simulate/seat_range.h"

#include <algorithm>

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto range = allot::tools::parse_seat_range({data, size});
  if (!range) return 0;
  ALLOT_INVARIANT(!range->seats.empty() && range->seats.size() <= 100 && range->seats.front() >= 0);
  ALLOT_INVARIANT(std::ranges::is_sorted(range->seats));
  return 0;
}
