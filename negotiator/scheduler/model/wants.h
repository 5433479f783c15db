// What a job asks of a machine, and for how long.
#pragma once

#include <cstdint>

#include <boost/container/small_vector.hpp>

#include "negotiator/scheduler/index/timeline.h"
#include "schema/proto/accounts.h"

namespace allot::negotiator::scheduling {

// A resource's name, interned.
enum class ResourceId : int32_t { cpu, memory, disk, gpu, shard };

struct Want {
  ResourceId id{};
  int64_t amount = 0;
  bool operator==(const Want&) const = default;
};

using Wants = boost::container::small_vector<Want, 2>;

// What decides whether a reservation or a reserve is meant for a job, or is in its way.
struct JobSpan {
  const Reservation* reservation = nullptr;  // the one that it names
  Millis length = kEndless;
  bool preemptable = false;  // from its start

  auto operator<=>(const JobSpan&) const = default;
};

}  // namespace allot::negotiator::scheduling
