// What a licence server's status command says, whichever product printed it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/proto/report.h"

namespace allot::negotiator {

// One checkout, reservation or queued request. The names are safe to print.
struct SeatLine {
  SeatUse use = SeatUse::checked_out;
  std::string user;  // for a reservation that is not for one host, whom it is for: "GROUP cad"
  std::string host;
  int64_t seats = 1;
};

// What one server, or one of its pools, has of a feature.
struct FeaturePool {
  enum class State { counted, uncounted, unserved, unreadable };

  std::string feature;
  State state = State::unreadable;
  int64_t issued = 0;
  int64_t in_use = 0;  // reserved seats too
  std::vector<SeatLine> lines;
  std::string words;  // the report's own, where the pool is unserved or unreadable
};

struct ServerReport {
  std::vector<FeaturePool> pools;  // a pool that the text gives twice is here once
  std::string down;                // the report's own words, if a server or a vendor's daemon serves nothing
};

// FlexLM's `lmstat -a` and RLM's `rlmstat -a`. Each passes over the lines that it does not know.
ServerReport read_lmstat(std::string_view text);
ServerReport read_rlmstat(std::string_view text);

// A whole number of seats. Absent if it is negative, or so large that sums of such numbers could overflow.
std::optional<int64_t> seat_count(std::string_view word);
// A name or a line from a report, made short and safe to print, without its quotes.
std::string report_text(std::string_view text);
bool mentions(std::string_view text, std::string_view words);

}  // namespace allot::negotiator
