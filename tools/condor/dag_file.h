// A workflow, as the common part of DAGMan's language describes it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot::tools::condor {

inline constexpr size_t kMostDagNodes = 100'000;
inline constexpr size_t kMostDagEdges = 2'000'000;

struct DagNode {
  std::string name;
  std::string origin;  // FILE:LINE
  std::string submit_file;
  std::optional<std::string> submit_text;  // where the DAG file itself holds the description
  std::string folder;                      // DIR
  bool is_workflow = false;                // SUBDAG EXTERNAL: `submit_file` is a DAG file
  bool noop = false;
  bool done = false;
  std::vector<size_t> parents;  // sorted, each once
  std::vector<std::pair<std::string, std::string>> variables;
  std::vector<std::string> appended;  // VARS APPEND, as KEY=VALUE
  int64_t retries = 0;
  std::optional<int64_t> unless_exit;
  std::vector<std::string> pre_script;
  std::vector<std::string> post_script;
  std::optional<int64_t> pre_skip;
  std::optional<int64_t> priority;
  std::string category;
};

struct Dag {
  std::vector<DagNode> nodes;  // as written
  std::vector<size_t> order;   // every node after its parents
  std::map<std::string, size_t, std::less<>> by_name;
  std::map<std::string, int64_t> max_jobs;  // by category
  std::vector<std::string> warnings;
};

// A splice's nodes are among them, each named SPLICE+NODE. Every error starts with "FILE:LINE: ". A cycle is one, and
// names its nodes.
Result<Dag> parse_dag(const std::string& name, std::string_view text);
Result<Dag> read_dag(const std::string& path);

}  // namespace allot::tools::condor
