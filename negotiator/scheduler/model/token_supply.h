// What a licence server or a probe leaves the pool of one token.
#pragma once

#include <optional>
#include <string>

#include "schema/base/values.h"

namespace allot::negotiator {

struct TokenSupply {
  Amount outside;                // seats in use that no job of the pool was granted
  std::optional<Amount> issued;  // absent: only NAME_LIMIT bounds it
  bool closed = false;           // nothing may be granted, whatever the figures
  std::string trouble;           // why it is closed, or why the figures are old, as a clause
  Amount queued;                 // not in use, but owed to requests that wait at the server

  bool operator==(const TokenSupply&) const = default;
};

}  // namespace allot::negotiator
