// `allot why` for a job that runs or has ended.
#pragma once

#include "schema/proto/report.h"
#include "submit/core/lifecycle/context.h"

namespace allot::submit {

Explanation explain_end(const Ad& ad, WallTime now);

// As far as the submit daemon knows.
Explanation explain_run(Context& context, const Ad& ad, const Claim& claim);
// Adds the negotiator's answer to ExplainWants, or with none that it could not be asked.
Explanation with_pool_view(Explanation own, std::optional<Explanation> pool);

}  // namespace allot::submit
