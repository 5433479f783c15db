// The negotiator's rows in SQLite.
#pragma once

#include <string>
#include <vector>

#include "negotiator/core/stored_row.h"
#include "schema/proto/account_calls.h"
#include "schema/store/database.h"

namespace allot::negotiator {

// Creates the database if there is none. One that is damaged, lost or of a newer format is refused untouched. `signs`
// are as for a store::StateFile.
Result<store::Database> open_store(const std::string& path, std::vector<std::string> signs = {},
                                   store::CommitLog* log = nullptr);

// Commits and returns a number above that of every earlier start. It follows the clock where it can, so that a
// database put back from a backup does not reuse the claim ids given out since.
Result<uint64_t> begin_incarnation(store::Database& database, WallTime now);

// Every row but the record of changes.
Result<std::vector<StoredRow>> load_rows(store::Database& database);
Status write_rows(store::Database& database, const std::vector<StoredRow>& rows);
Result<ChangeList> read_changes(store::Database& database, const ListChanges& query);

}  // namespace allot::negotiator
