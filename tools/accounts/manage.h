// What the account commands do: ask the pool, or send it edits, and print the outcome.
#pragma once

#include "tools/cli/command.h"

namespace allot::tools {

// `verb` is put before the operands, for `allot add` and its kin.
Result<int> run_cacctmgr(const Arguments& arguments, std::string_view verb = {});
Result<int> run_sacctmgr(const Arguments& arguments);
Result<int> run_cluscfg(const Arguments& arguments);
Result<int> run_set_cluster_property(const Arguments& arguments);
Result<int> run_store_export(const Arguments& arguments);
Result<int> run_store_import(const Arguments& arguments);

}  // namespace allot::tools
