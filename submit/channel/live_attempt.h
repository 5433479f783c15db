// An attempt whose claim is committed and whose end is not.
#pragma once

#include "schema/proto/launch.h"

namespace allot::submit {

struct LiveAttempt {
  Claim claim;
  Launch launch;
};

}  // namespace allot::submit
