// HTCondor's $$(NAME), $$(NAME:DEFAULT) and $$([EXPRESSION]), which stand for something of the slot that a job is
// given.
#pragma once

#include "submit/core/job/job_ad.h"

namespace allot::submit {

bool has_match_macros(const Ad& job);

// Stores the value of each macro in the job's ad, for this attempt. Fails if one has none.
Status note_match(Ad& job, const AdText& slot);

// The job's ad with the stored values in place of its macros.
Ad with_match_filled_in(Ad job);

}  // namespace allot::submit
