// An ad as JSON, in HTCondor's convention.
#pragma once

#include <string>

#include "schema/classad/ad.h"

namespace allot::tools {

// An indented object. `undefined` is null, and an expression is the string "/Expr(TEXT)/".
std::string json_form(const classad::Ad& ad);

}  // namespace allot::tools
