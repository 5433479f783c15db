// The scalar types that messages are made of: ids, amounts and times.
#pragma once

#include <chrono>
#include <compare>
#include <cstdint>
#include <map>
#include <string>

namespace allot {

// Ids of different kinds do not convert to one another. Each is hashable, and static_cast gives its number.
enum class ClaimId : uint64_t {};    // unique in the pool, for all time
enum class GroupId : uint64_t {};    // unique within one session of a submit daemon
enum class CallId : uint64_t {};     // pairs an answer with its call
enum class SessionId : uint64_t {};  // one connection of a peer

// A quantity in ten-thousandths, so that three tenths add up to exactly 0.3.
struct Amount {
  static constexpr int64_t kScale = 10'000;
  int64_t ticks = 0;

  static constexpr Amount whole(int64_t units) { return {units * kScale}; }
  constexpr int64_t floor() const { return ticks / kScale; }
  constexpr int64_t ceil() const { return (ticks + kScale - 1) / kScale; }
  constexpr double real() const { return static_cast<double>(ticks) / kScale; }

  constexpr auto operator<=>(const Amount&) const = default;
  constexpr Amount operator+(Amount other) const { return {ticks + other.ticks}; }
  constexpr Amount operator-(Amount other) const { return {ticks - other.ticks}; }
  constexpr Amount operator*(int64_t times) const { return {ticks * times}; }
  constexpr Amount& operator+=(Amount other) { return *this = *this + other; }
  constexpr Amount& operator-=(Amount other) { return *this = *this - other; }
};

// Amounts by lower-case resource name: cpu, mem (MiB), disk (KiB), node, billing, gres/NAME, gres/NAME:TYPE and
// license/NAME. A concurrency limit is license/NAME and a machine resource is gres/NAME. A typed amount is also
// counted under its untyped name.
using Tres = std::map<std::string, Amount, std::less<>>;

// An ad as it is sent and stored: each attribute's name, and its expression in ClassAd syntax.
using AdText = std::map<std::string, std::string, std::less<>>;

using Millis = std::chrono::milliseconds;
using Seconds = std::chrono::seconds;
using WallTime = std::chrono::sys_time<Millis>;

// CLOCK_BOOTTIME: it never steps, counts through a suspend, and means nothing on another machine.
struct BootClock {};
using BootTime = std::chrono::time_point<BootClock, Millis>;

// The time that a core is given with each event.
struct Now {
  WallTime wall{};
  BootTime boot{};
};

}  // namespace allot
