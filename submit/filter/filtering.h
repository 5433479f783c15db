// Puts each job of a call to the script, and turns what it does into changes of attributes.
#pragma once

#include "schema/base/result.h"
#include "schema/proto/site_filter.h"

namespace allot::submit::filter {

// An error is the script's fault, or the site's.
Result<FilterVerdict> filter_jobs(const FilterCall& call);

}  // namespace allot::submit::filter
