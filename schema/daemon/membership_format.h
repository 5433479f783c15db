// The format of the negotiator's file of members, and of a submit daemon's list of those that were revoked.
#pragma once

#include "schema/base/result.h"

namespace allot {

inline constexpr int kMembershipFormat = 1;

// Why a file that reads as `format` cannot be used. A file that did not decode has format 0.
inline Status check_membership_format(const std::string& path, int format) {
  if (format < 1)
    return fail("{} is damaged, and was left untouched: delete it, and the negotiator sends the list again", path);
  if (format > kMembershipFormat) {
    return fail("{} has format {}, from a newer Allot, and was left untouched: run that release again", path, format);
  }
  return {};
}

}  // namespace allot
