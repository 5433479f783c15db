// What Slurm's JSON documents share: their frame, and numbers that may be unset.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include <nlohmann/json.hpp>

#include "schema/base/result.h"

namespace allot::tools::slurm {

using SlurmJson = nlohmann::ordered_json;

// {"set": true, "infinite": false, "number": 4}
SlurmJson json_number(std::optional<int64_t> number);
// The same, where absent means no limit.
SlurmJson json_limit(std::optional<int64_t> number);
SlurmJson json_minutes(std::optional<int64_t> seconds);

Status print_json(std::string_view key, const SlurmJson& value);
// Makes and prints one item at a time, so that a long list is never in memory as JSON.
Status print_json_list(std::string_view key, size_t count, const std::function<SlurmJson(size_t)>& item);

}  // namespace allot::tools::slurm
