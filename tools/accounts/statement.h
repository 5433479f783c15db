// The grammar that cacctmgr, sacctmgr and `allot add|modify|show|delete` share:
//   VERB ENTITY [NAME...] [where FIELD=VALUE...] [set FIELD=VALUE...]
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"
#include "schema/proto/account_calls.h"

namespace allot::tools {

enum class Subject {
  qos,
  account,
  user,
  coordinator,
  pool,
  job_template,
  association,
  tres,
  cluster,
  change,
  reservation,
  problem,
  configuration,
  runaway_job,
  wckey,
  resource,
  federation,
  instance,
  event,
  job,
  stats
};

struct Statement {
  std::optional<EditVerb> verb;  // absent for `show`
  Subject subject = Subject::qos;
  Dialect dialect = Dialect::crane;
  std::vector<std::string> names;
  std::vector<std::string> where;
  std::vector<std::string> set;
  std::vector<std::string> format;  // the columns to show
  bool with_associations = false;
  bool with_coordinators = false;
  bool as_tree = false;
  bool with_sub_accounts = false;
  bool only_defaults = false;
  bool without_limits = false;
  bool without_inherited = false;  // an association's limits are shown as it sets them
  bool with_raw_qos = false;       // and so is its list of QoS
  bool all_time = false;           // of events
  bool with_nothing_more = false;  // WithDeleted and WithFed, as there is neither
};

// Verbs and entities are read in any letter case, and may be cut short.
Result<Statement> parse_statement(const std::vector<std::string>& words, Dialect dialect);

// Fails for `show`, and for what no command changes.
Result<AccountEdit> edit_of(const Statement& statement);

// The words of `cluscfg setparams`.
AccountEdit parameters_edit(const std::vector<std::string>& settings);
// The same from the words of Set-HpcClusterProperty: -NAME VALUE or -NAME:VALUE.
Result<AccountEdit> cmdlet_edit(const std::vector<std::string>& words, std::vector<std::string>& warnings);

std::string_view subject_noun(Subject subject);

}  // namespace allot::tools
