// Times, counts and resources as Slurm prints them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "schema/base/values.h"

namespace allot::tools::slurm {

int64_t unix_now();

// As squeue has it: "0:07", "1:30:00", "2-03:04:00".
std::string short_duration(int64_t seconds);
// As sacct has it: "00:00:07", "2-03:04:00".
std::string long_duration(int64_t seconds);
// Processor time: "01:02.345", and long_duration() from an hour on.
std::string cpu_duration(int64_t milliseconds);
// A Unix time in local time, or as $SLURM_TIME_FORMAT asks.
std::string date_text(std::optional<int64_t> time, std::string_view if_absent);

// "500M" or "2G". With `in_mib`, as for --noconvert, "2048M".
std::string memory_text(int64_t mib, bool in_mib = false);
std::string tres_text(const Tres& tres, bool in_mib);
// The text, or "(null)" if it is empty.
std::string or_null(std::string text);

}  // namespace allot::tools::slurm
