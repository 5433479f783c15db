// A dump is refused with its file's name, or gives lines that each have a name, a place and words of the form A=B.
#include "config/accounts/words.h"
#include "tools/accounts/dump.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto lines = allot::tools::parse_dump({data, size}, "site.cfg");
  if (!lines) {
    ALLOT_INVARIANT(lines.error().message.starts_with("site.cfg"));
    return 0;
  }
  ALLOT_INVARIANT(allot::tools::is_dump({data, size}));
  for (const allot::tools::DumpLine& line : *lines) {
    ALLOT_INVARIANT(!line.name.empty() && line.place.starts_with("site.cfg:"));
    ALLOT_INVARIANT(allot::config::parse_words(line.words).has_value());
  }
  return 0;
}
