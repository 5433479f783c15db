// Small files of the negotiator that the next head needs too. They are kept in a database, so that its log carries
// them.
#pragma once

#include "schema/store/database.h"

namespace allot::head {

class KeptFiles {
 public:
  static Result<KeptFiles> open(const std::string& path, store::CommitLog* log);

  // Only the pieces that differ are written.
  Status keep(std::string_view name, std::string_view contents);
  Result<std::optional<std::string>> read(std::string_view name);

  // Both are for `members` and the web page's secrets, in a negotiator's state folder.
  Status take_from(const std::string& folder);
  Status put_into(const std::string& folder);

 private:
  explicit KeptFiles(store::Database database) : database_(std::move(database)) {}

  store::Database database_;
};

}  // namespace allot::head
