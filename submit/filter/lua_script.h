// A site's job_submit.lua, loaded with the `slurm` table that Slurm gives it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "schema/classad/value.h"
#include "schema/proto/site_filter.h"

struct lua_State;

namespace allot::submit::filter {

using LuaTable = std::map<std::string, classad::Value, std::less<>>;  // of numbers and text, with no nil

struct LuaJob {
  LuaTable fields;
  LuaTable environment;
  std::vector<std::string> argv;
};

class LuaScript {
 public:
  // Runs the file's top level. What it tells the user and the log is added to `said`, which must outlive it.
  static Result<LuaScript> load(const FilterCall& call, FilterVerdict& said);

  // These change `job` as the script does, and return its code, which is 0 if it accepts.
  Result<int64_t> submit(LuaJob& job);
  Result<int64_t> modify(LuaJob& job, const LuaTable& record);

 private:
  explicit LuaScript(const FilterCall& call);
  Result<int64_t> call(const char* function, LuaJob& job, const LuaTable* record);

  std::shared_ptr<lua_State> state_;
  const FilterCall* call_;
};

// What one of Slurm's error numbers means, if Allot has a cause for it.
RefusalCause cause_of_code(int64_t code);

}  // namespace allot::submit::filter
