// What etcd's gateway answers is refused, or gives keys and values that are no longer than it is.
#include "schema/head/etcd_reply.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace allot;
  const auto reply = head::parse_etcd_reply(200, {data, size}, 2);
  if (!reply) return 0;
  for (const head::KeyValue& each : reply->keys) ALLOT_INVARIANT(each.key.size() + each.value.size() <= size);
  return 0;
}
