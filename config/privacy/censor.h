// Takes out of the negotiator's answers what PrivateData hides from their caller.
#pragma once

#include <functional>

#include "config/privacy/viewer.h"

namespace allot::config {

// Empty if there is nothing to hide in the answer to this method.
std::function<void(Answer&)> censor_for(Viewer viewer, std::string_view method);

}  // namespace allot::config
