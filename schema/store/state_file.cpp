#include "schema/store/state_file.h"

#include <algorithm>

#include <unistd.h>

#include "schema/posix/files.h"

namespace allot::store {
namespace {

constexpr const char* kMadeSuffix = ".made";
constexpr const char* kStartEmptySuffix = ".start-empty";

}  // namespace

bool StateFile::is_expected() const {
  if (posix::exists(path_ + kStartEmptySuffix)) return false;
  return posix::exists(path_ + kMadeSuffix) || std::any_of(signs_.begin(), signs_.end(), posix::exists);
}

void StateFile::accept() const {
  const std::string mark = path_ + kMadeSuffix;
  if (!posix::exists(path_)) {
    ::unlink(mark.c_str());
  } else if (!posix::exists(mark)) {
    // A daemon must start on a full disk too. The next start tries again.
    (void)posix::write_file_atomically(mark, "");
  }
  ::unlink((path_ + kStartEmptySuffix).c_str());
}

Error StateFile::damaged(std::string_view what) const {
  return fail(
      "{0} is damaged ({1}), and has been left as it is. Restore its folder from a copy made by `allot backup`. To "
      "start again without what it held, move {0}* aside and create the file {0}{2}",
      path_, what, kStartEmptySuffix);
}

}  // namespace allot::store
