// A temporary folder, with short ways to fill it and read it.
#pragma once

#include "tests/unit/platform/fixtures.h"

namespace allot::testing {

class TemporaryFolder {
 public:
  const std::string& path() const { return folder_.path; }
  std::string operator/(const std::string& name) const { return path() + "/" + name; }

  void write(const std::string& name, std::string_view text) const {
    REQUIRE(posix::make_folders(posix::parent_folder(*this / name)));
    REQUIRE(posix::write_file_atomically(*this / name, text, 0644, posix::Durability::unsynced));
  }
  std::string read(const std::string& name) const {
    const Result<std::string> text = posix::read_file(*this / name);
    return text ? *text : "(missing)";
  }
  std::vector<std::string> names() const { return posix::list_folder(path()).value(); }

 private:
  allot::TemporaryFolder folder_;
};

}  // namespace allot::testing
