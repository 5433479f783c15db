// The attribute TokenChanges: which tokens an attempt held when, if it took any or gave any back in mid-job.
//   "0=vcs;1500=;4000-4250=db:2" began with vcs, gave it back after 1.5 s, asked for db after 4 s and got it 250 ms
//   later.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/base/values.h"

namespace allot {

struct HeldTokens {
  Millis asked{};  // both from the attempt's start
  Millis from{};
  Tres tokens;  // all that it then held
};

struct TokenTimeline {
  std::vector<HeldTokens> steps;
  bool cut_short = false;  // it made more changes than are kept
};

std::string with_token_change(std::string text, const HeldTokens& change);
Result<TokenTimeline> parse_token_changes(std::string_view text);

}  // namespace allot
