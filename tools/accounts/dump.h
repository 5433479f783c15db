// The flat file of `sacctmgr dump` and `sacctmgr load`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/account_calls.h"
#include "schema/proto/policy.h"

namespace allot::tools {

// Account - 'lab':Fairshare=30
struct DumpLine {
  enum class Title { cluster, parent, account, user, qos };

  Title title = Title::cluster;
  std::string name;
  std::vector<std::string> words;  // Field=value, without quotes
  std::string place;               // file and line
};

// Whether the first line that is no comment is one of a dump's.
bool is_dump(std::string_view text);
Result<std::vector<DumpLine>> parse_dump(std::string_view text, std::string_view file);

struct LoadOptions {
  bool clean = false;   // drop the accounts and users that the file does not have
  std::string cluster;  // in place of the file's
};

// The edits that make the store of `policy` say what the lines do. Loading twice is the same as once. What is left out
// is told in `warnings`.
Result<EditAccounts> load_edits(const std::vector<DumpLine>& lines, const Policy& policy, const LoadOptions& options,
                                std::vector<std::string>& warnings);

// `warnings` gets what the format cannot hold.
std::string dump_text(const Policy& policy, std::vector<std::string>& warnings);

}  // namespace allot::tools
