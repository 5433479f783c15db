// What the account commands do: ask the pool, or send it edits, and print the outcome.
#pragma once

#include "tools/accounts/dump.h"
#include "tools/accounts/statement.h"
#include "tools/cli/command.h"
#include "tools/client/client.h"

namespace allot::tools {

Result<Policy> fetch_store_policy(Client& client);
// Asks first, as sacctmgr does at a terminal. Fails if the answer is no.
Status confirm_edits(EditAccounts request, std::string_view noun, const Arguments& arguments);
// Against the pool's present store. Prints the warnings.
Result<EditAccounts> edits_of_dump(std::string_view text, const std::string& file, const LoadOptions& options);
Result<int> run_statement(const Statement& statement, const Arguments& arguments);

// `verb` is put before the operands, for `allot add` and its kin.
Result<int> run_cacctmgr(const Arguments& arguments, std::string_view verb = {});
Result<int> run_cluscfg(const Arguments& arguments);
Result<int> run_set_cluster_property(const Arguments& arguments);
Result<int> run_store_export(const Arguments& arguments);
Result<int> run_store_import(const Arguments& arguments);

}  // namespace allot::tools
