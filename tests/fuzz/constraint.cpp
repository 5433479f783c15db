// A constraint is refused, or a machine meets it just when it meets one of its choices.
#include "schema/resources/features.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace allot;
  const std::vector<std::string> features{"a", "c"};
  const Result<bool> holds = has_features({data, size}, features);
  const std::vector<std::string> choices = feature_choices({data, size});
  ALLOT_INVARIANT(holds || choices.empty());
  bool meets_one = false;
  for (const std::string& choice : choices) {
    const Result<bool> meets = has_features(choice, features);
    // The parentheses that stand for its brackets may be one pair too many.
    if (!meets) return 0;
    meets_one = meets_one || *meets;
  }
  ALLOT_INVARIANT(choices.empty() || meets_one == *holds);
  return 0;
}
