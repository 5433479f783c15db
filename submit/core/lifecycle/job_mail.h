// The mail that a job asks for, as calls of the site's hook.
#pragma once

#include "submit/core/lifecycle/context.h"

namespace allot::submit {

enum class MailOccasion { began, requeued, ended };

// An array is reported as a whole, unless it asks for ARRAY_TASKS. Call it before ended jobs are retired.
void send_mail(Context& context, const Jobs& jobs, MailOccasion occasion);

}  // namespace allot::submit
