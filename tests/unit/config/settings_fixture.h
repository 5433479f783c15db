#pragma once

#include <doctest/doctest.h>

#include "config/settings.h"
#include "schema/base/text.h"

namespace allot::config {

inline LoadedSettings loaded(std::string_view text) {
  Result<LoadedSettings> result = parse_settings(text);
  REQUIRE_MESSAGE(result.has_value(), (result ? "" : result.error().message));
  return *std::move(result);
}

inline std::string fault_in(std::string_view text) {
  const Result<LoadedSettings> result = parse_settings(text);
  return result ? "no fault" : result.error().message;
}

}  // namespace allot::config
