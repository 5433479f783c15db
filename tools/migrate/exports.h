// The files that a site's own tools wrote into FOLDER/exports.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "schema/base/result.h"
#include "schema/base/text.h"
#include "schema/base/values.h"

namespace allot::tools::migrate {

struct Export {
  std::string path;
  std::string text;
};

// Gives `visit` each line, and its place. An error gets that place before it.
Status for_each_line(const Export& file, const std::function<Status(std::string_view, const std::string&)>& visit);

class Exports {
 public:
  Exports(const std::string& folder, std::vector<std::string>& notes) : folder_(folder + "/exports/"), notes_(notes) {}

  // If the file is missing or empty, it notes that `what` was not brought, unless that is empty.
  Status read(std::string_view name, std::string_view what, const std::function<Status(const Export&)>& reader) const;
  // When they were made: the Unix time in `exported-at`, or else now.
  WallTime date() const;

 private:
  std::string folder_;
  std::vector<std::string>& notes_;
};

}  // namespace allot::tools::migrate
