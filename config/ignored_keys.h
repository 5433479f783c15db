// What it means to a site that Allot ignores one of its keys.
#pragma once

#include <string>
#include <vector>

#include "config/settings.h"

namespace allot::config {

struct IgnoredKey {
  std::string line;    // as in LoadedSettings::unused
  std::string advice;  // what changes, and Allot's way to do it
};

struct IgnoredKeys {
  std::vector<IgnoredKey> weighty;   // they change who may run, or what a job gets
  std::vector<std::string> unknown;  // neither Slurm's nor HTCondor's, as far as Allot knows
  std::vector<std::string> harmless;
};

IgnoredKeys sort_ignored_keys(const LoadedSettings& loaded);

}  // namespace allot::config
