// Reading, printing and summing amounts.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "schema/base/values.h"

namespace allot {

// The largest amount that input may give. Thousands of them still add up without overflow.
inline constexpr Amount kLargestAmount = Amount::whole(100'000'000'000);

// Rounds to the nearest ten-thousandth. Absent if the number is negative or above kLargestAmount.
std::optional<Amount> amount_from(double number);
std::optional<Amount> parse_amount(std::string_view text);
// "2" or "0.25".
std::string to_string(Amount amount);

inline constexpr std::string_view kTokenPrefix = "license/";
inline constexpr std::string_view kGresPrefix = "gres/";
inline constexpr std::string_view kBurstBufferPrefix = "bb/";

// Zero where the resource is not listed.
Amount amount_of(const Tres& tres, std::string_view name);
void add_to(Tres& total, const Tres& more);

}  // namespace allot
