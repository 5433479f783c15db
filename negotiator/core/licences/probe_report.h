// From what a licence server's command or a probe printed to one answer for each token. It needs nothing of the pool,
// so the service calls it beside the command, and a long report delays no job.
#pragma once

#include <map>
#include <string>
#include <variant>

#include "negotiator/core/licences/server_report.h"
#include "schema/base/result.h"
#include "schema/posix/process.h"
#include "schema/proto/settings.h"

namespace allot::negotiator {

// A feature, summed over every server and pool that has it.
struct FeatureUse {
  std::string feature;
  std::optional<Amount> issued;  // absent if it is uncounted
  Amount in_use;
  std::vector<SeatLine> lines;  // one for each use, user and host, but one for each queued request
};

// The server is down or lacks the feature, so a checkout would be refused.
struct NotServed {
  std::string why;
  bool is_down = false;  // so the report says nothing of what is issued; otherwise none is
};

// The seats in use outside, or a report's figures. An error tells nothing of the seats. Each text is a clause about
// the command, as in "failed: it timed out", and is safe to print.
using TokenAnswer = std::variant<Error, NotServed, Amount, FeatureUse>;
using ProbeAnswers = std::map<std::string, TokenAnswer>;

ProbeAnswers read_probe(const LicenceServer& server, const Result<posix::Finished>& finished);

}  // namespace allot::negotiator
