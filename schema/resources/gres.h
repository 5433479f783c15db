// Counts of a machine's own resources. They may be bytes, and so far above kLargestAmount.
#pragma once

#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "schema/base/values.h"

namespace allot {

// 64T, on one machine.
inline constexpr Amount kLargestGres = Amount::whole(int64_t{64} << 40);
// 700T, for a pool or a cap. An Amount holds that with the largest request on top, and little more.
inline constexpr Amount kLargestGresTotal = Amount::whole(int64_t{700} << 40);

// "2", "0.5", "800G" or "1.5TB": K, M, G and T are powers of 1024.
Result<Amount> parse_gres_count(std::string_view text, Amount most = kLargestGres);

struct GresItem {
  std::string name;  // these two in lower case
  std::string type;
  Amount count = Amount::whole(1);
};
// NAME[:TYPE][:COUNT]. What can be a count is one, so a type that is a number needs a count after it.
Result<GresItem> parse_gres_item(std::string_view text);

// `each` of a resource on every machine of a job. It stops at a figure that is above every cap.
Amount amount_on_machines(std::string_view resource, Amount each, int64_t machines);

}  // namespace allot
