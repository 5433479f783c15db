// Whatever a task sends, each message that is taken uses some of it up.
#include "startd_agent/shepherd/pmi/pmi_wire.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace allot::agent;
  for (const PmiVersion version : {PmiVersion::one, PmiVersion::two}) {
    std::string input(data, size);
    for (size_t before = size;; before = input.size()) {
      const auto taken = take_pmi_message(input, version);
      if (!taken || !*taken) break;
      ALLOT_INVARIANT(input.size() < before);
    }
  }
  return 0;
}
