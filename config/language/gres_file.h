// Slurm's gres.conf, whose lines say which devices a machine's Gres= are.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/base/result.h"

namespace allot::config {

struct GresLine {
  std::vector<std::string> nodes;  // empty is every machine
  std::string name;                // these two in lower case
  std::string type;
  std::vector<std::string> files;
  int64_t count = 1;
  std::vector<std::string> ignored;  // the fields that Allot has no use for
  bool detects = false;              // it has AutoDetect
  std::string origin;
};

// Leaves out the lines that only set AutoDetect. Every error starts with "FILE:LINE: ".
Result<std::vector<GresLine>> parse_gres_file(const std::string& name, std::string_view text);

}  // namespace allot::config
