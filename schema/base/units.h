// Sizes, lengths of time, dates and signals, as users type and read them. An error quotes the value and says what
// would be right; the caller adds the place.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "schema/base/result.h"
#include "schema/base/values.h"

namespace allot {

enum class SizeUnit : int64_t { bytes = 1, kib = 1 << 10, mib = 1 << 20, gib = 1 << 30 };

// "512", "1.5g", "16GB", "2 GiB": B, K, M, G, T and P are powers of 1024. A bare number is in `unit`, and so is the
// result, which is rounded up.
Result<int64_t> parse_size(std::string_view text, SizeUnit unit);
// In the largest unit that holds it exactly: "16G", "1500M", "0".
std::string format_size(int64_t size, SizeUnit unit);

// What a bare number means: minutes to Slurm, seconds to everyone else.
enum class BareTime { seconds, minutes };

// N, M:S, H:M:S, D-H, D-H:M, D-H:M:S, or numbers with units: "90s", "1h30m", "2 days".
Result<Seconds> parse_duration(std::string_view text, BareTime bare);
// The same, and absent for unlimited, infinite, never, none or -1.
Result<std::optional<Seconds>> parse_time_limit(std::string_view text, BareTime bare);
// "01:30:00" or "2-00:00:00".
std::string format_duration(Seconds length);
// For a reader, to two units: "45s", "3m20s", "2d4h".
std::string format_brief_duration(Seconds length);

// In local time, unless it ends in Z: YYYY-MM-DD[THH:MM[:SS]], MM/DD[/YY][-HH:MM[:SS]], HH:MM[:SS][am|pm],
// now[{+|-}N[seconds|minutes|hours|days|weeks]], today, tomorrow, midnight, noon, fika or teatime. A bare time of day
// is the next such time, or with Bias::past the one today.
enum class Bias { future, past };
Result<WallTime> parse_timestamp(std::string_view text, WallTime now, Bias bias = Bias::future);
// "2027-03-01T08:00:00", in local time.
std::string format_timestamp(WallTime time);

// "TERM", "SIGterm" or "15".
Result<int> parse_signal(std::string_view text);
// "TERM", or the number where it has no name.
std::string signal_name(int signal);

}  // namespace allot
