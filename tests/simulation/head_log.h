// What etcd is to a head's database: every commit, from which the next head makes its own copy.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "schema/store/database.h"

namespace allot::faults {

class HeadLog final : public store::CommitLog {
 public:
  // The database that is opened next is empty, and is given every commit so far as it is set up.
  HeadLog* for_new_copy() {
    copying_ = true;
    return this;
  }

  Status append(store::Database& database, std::string_view commit) override {
    if (!std::exchange(copying_, false)) {
      commits_.emplace_back(commit);
      return {};
    }
    for (const std::string& earlier : commits_) ALLOT_TRY(database.replay(earlier));
    return {};
  }
  void on_committed(const Status& outcome) override { outcome.value(); }

 private:
  std::vector<std::string> commits_;
  bool copying_ = false;
};

}  // namespace allot::faults
