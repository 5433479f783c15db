// Notices a spool that has lost what a running shepherd depends on.
#pragma once

#include <string>

#include "schema/base/result.h"

namespace allot::agent {

// To be called before anything in the spool is opened. With no shepherd alive any damage is harmless, and is what a
// power cut leaves. With one, an agent that went on would forget its job, or never renew its lease.
Status check_spool(const std::string& spool);

}  // namespace allot::agent
