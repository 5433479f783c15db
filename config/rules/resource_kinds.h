// The kinds of trackable resource, and how each counts toward a limit.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/proto/settings.h"

namespace allot::config {

enum class Counting {
  held,    // a job is given an amount for as long as it runs
  spent,   // it is known once the job has ended, so only a budget can limit it
  absent,  // no job is given or charged any
};

Counting counting_of(std::string_view resource);

// Whether AccountingStorageTRES lets a limit name this resource.
bool is_tracked(const AccountingSettings& accounting, std::string_view resource);
// Those that every pool tracks, in the order of Slurm's numbers for them.
const std::vector<std::string>& standard_resources();
// The standard ones, and then the pool's own.
std::vector<std::string> tracked_resources(const Settings& settings);

// Why a limit or a weight on this resource can have no effect, or nothing if it can have one.
std::optional<std::string> why_uncounted(const Settings& settings, std::string_view resource, bool in_budget);

// Slurm's number for one of `tracked`, or 0.
int64_t tracked_number(const std::vector<std::string>& tracked, std::string_view resource);

}  // namespace allot::config
