// A gres.conf is refused with its name, or each of its lines has a count, and a name or else machines.
#include "config/language/gres_file.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto lines = allot::config::parse_gres_file("gres.conf", {data, size});
  if (!lines) {
    ALLOT_INVARIANT(lines.error().message.starts_with("gres.conf"));
    return 0;
  }
  for (const allot::config::GresLine& line : *lines)
    ALLOT_INVARIANT((!line.name.empty() || !line.nodes.empty()) && line.count >= 0);
  return 0;
}
