// A dependency is refused, or gives terms that read the same when they are written out.
#include "submit/core/job/dependencies.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto dependencies = allot::submit::parse_dependencies({data, size});
  if (!dependencies || dependencies->terms.empty()) return 0;
  allot::DependencyTerm term = dependencies->terms.back();
  term.delay = {};
  const auto again = allot::submit::parse_dependencies(allot::submit::to_string(term));
  ALLOT_INVARIANT(again && again->terms.size() == 1 && again->terms[0] == term);
  return 0;
}
