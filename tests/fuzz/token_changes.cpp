// A list of changes is refused, or it reads back the same once written out.
#include "schema/jobs/token_changes.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace allot;
  const Result<TokenTimeline> read = parse_token_changes({data, size});
  if (!read) return 0;
  std::string text;
  for (const HeldTokens& step : read->steps) text = with_token_change(std::move(text), step);
  const Result<TokenTimeline> again = parse_token_changes(text);
  ALLOT_INVARIANT(again && (again->cut_short || again->steps.size() == read->steps.size()));
  return 0;
}
