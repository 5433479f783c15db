// A job's variables: those by which it knows its allocation, and the text in them that is filled in later.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace allot {

// Whether the NAME=value entry says what a job holds. A job that holds no such thing must not inherit it from another.
inline bool names_a_holding(std::string_view entry) {
  return entry.starts_with("ALLOT_LIMITS=") || entry.starts_with("ALLOT_GPU_FRACTION=") ||
         entry.starts_with("SLURM_SHARDS_ON_NODE=");
}

// Those of a job's NAME=value entries that its steps, and the command of salloc, are given too.
inline std::vector<std::string> allocation_variables(const std::vector<std::string>& environment) {
  std::vector<std::string> chosen;
  for (const std::string& entry : environment) {
    if (entry.starts_with("SLURM_") || entry.starts_with("ALLOT_JOB_") || names_a_holding(entry))
      chosen.push_back(entry);
  }
  return chosen;
}

// A slot's CondorScratchDir. Only a job's shepherd knows the folder, and puts it in this mark's place in the job's
// arguments and environment.
inline constexpr std::string_view kScratchFolderMark = "#ALLOT_SCRATCH_DIR#";

inline std::string with_all_replaced(std::string text, std::string_view old, std::string_view replacement) {
  for (size_t at = text.find(old); at != std::string::npos; at = text.find(old, at + replacement.size()))
    text.replace(at, old.size(), replacement);
  return text;
}

// Text that an HTCondor job is to be given as it is, though it may look like a $$() macro.
inline std::string without_match_macros(std::string text) {
  return with_all_replaced(std::move(text), "$$(", "$$(DOLLARDOLLAR)(");
}

}  // namespace allot
