// Takes the history of the scheduler that a site has come from.
#pragma once

#include "schema/proto/migration.h"
#include "submit/core/lifecycle/context.h"

namespace allot::submit {

// All of them or none.
Status import_jobs(Context& context, const Caller& caller, const ImportJobs& request);

}  // namespace allot::submit
