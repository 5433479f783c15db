// The accounts on the negotiator's disk: a whole store, and the changes since, until those outweigh it.
#pragma once

#include <string>
#include <vector>

#include "negotiator/core/stored_row.h"
#include "schema/proto/accounts.h"

namespace allot::negotiator {

class StoredAccounts {
 public:
  struct Write {
    std::vector<StoredRow> rows;
    bool is_whole = false;
    size_t bytes = 0;  // that the table then holds, which is no less than the whole store takes
  };

  Result<Accounts> load(const std::vector<StoredRow>& rows);
  // `whole` asks for the whole store to be written in any case.
  Write write_of(const Accounts& after, const AccountsChange& change, bool whole) const;
  void on_written(bool is_whole, size_t bytes);

 private:
  size_t whole_bytes_ = 0;
  size_t bytes_ = 0;
  size_t changes_ = 0;
};

}  // namespace allot::negotiator
