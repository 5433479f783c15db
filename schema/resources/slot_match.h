// Whether a request could ever fit a machine, whatever runs there now.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/proto/machine.h"
#include "schema/proto/request.h"

namespace allot {

inline constexpr std::string_view kShardResource = "gres/shard";

// How many shards each of the slot's GPUs is cut into. Those of a type go to the GPUs of that type, and the rest to
// the other GPUs, evenly.
std::vector<int64_t> shards_of_gpus(const Slot& slot);

// Whether the request's node lists and features allow the machine. Required nodes exclude the others unless the job
// has more machines than it names.
bool allows_machine(const Request& request, const Machine& machine);

// The first of the request's node lists, features and resources that rules the machine out, in words: "64 GiB of
// memory", "features a100&ib". It reads neither partitions nor Requirements and START.
std::optional<std::string> hardware_mismatch(const Request& request, const Machine& machine);

// Why `machines` can never hold the request between them, as a sentence: "no machine has 64 GiB of memory".
std::optional<std::string> why_never_fits(const Request& request, const std::vector<const Machine*>& machines);

// Names the job's partition before such a sentence, unless it is the only one of the pool's `partitions`.
std::string within_partition(const JobFacts& facts, size_t partitions, const std::string& sentence);

}  // namespace allot
