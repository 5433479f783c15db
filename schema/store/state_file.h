// Tells a file of a daemon's state that is yet to be made from one that has been lost.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot::store {

// Once PATH is whole, an empty PATH.made stands beside it. An admin who creates PATH.start-empty accepts its loss.
class StateFile {
 public:
  // `signs` are the paths of files that are only ever written after it, for a folder that has no mark yet.
  explicit StateFile(std::string path, std::vector<std::string> signs = {})
      : path_(std::move(path)), signs_(std::move(signs)) {}

  const std::string& path() const { return path_; }
  // Whether it must be there, and hold something.
  bool is_expected() const;
  // To be called when it has been read or written whole, or is rightly absent.
  void accept() const;
  // Names the file and says what to do.
  Error damaged(std::string_view what) const;

 private:
  std::string path_;
  std::vector<std::string> signs_;
};

}  // namespace allot::store
