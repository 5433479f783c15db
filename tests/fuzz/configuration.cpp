// A configuration is refused with a reason, or gives settings that survive being sent.
#include "config/settings.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace allot;
  const Result<config::LoadedSettings> loaded = config::parse_settings({data, size});
  if (!loaded) {
    ALLOT_INVARIANT(!loaded.error().message.empty());
    return 0;
  }
  ALLOT_INVARIANT(wire::decode<Settings>(wire::encode(loaded->settings)) == loaded->settings);
  return 0;
}
