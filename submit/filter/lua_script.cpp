#include "submit/filter/lua_script.h"

#include <array>

#include <lua.hpp>

#include "schema/base/clock.h"
#include "schema/base/host_list.h"
#include "submit/filter/job_fields.h"

namespace allot::submit::filter {
namespace {

constexpr size_t kMostLinesSaid = 100;
constexpr size_t kLongestLineSaid = 8192;

struct SlurmCode {
  const char* name;
  int64_t number;
  RefusalCause cause = RefusalCause::unspecified;
};

constexpr SlurmCode kSlurmCodes[] = {
    {"SUCCESS", 0},
    {"ERROR", -1},
    {"FAILURE", -1},
    {"ESLURM_INVALID_PARTITION_NAME", 2000, RefusalCause::unknown_partition},
    {"ESLURM_DEFAULT_PARTITION_NOT_SET", 2001, RefusalCause::no_default_partition},
    {"ESLURM_ACCESS_DENIED", 2002, RefusalCause::access_denied},
    {"ESLURM_REQUESTED_NODE_CONFIG_UNAVAILABLE", 2014, RefusalCause::no_suitable_machine},
    {"ESLURM_INVALID_FEATURE", 2029, RefusalCause::unknown_feature},
    {"ESLURM_INVALID_ACCOUNT", 2045, RefusalCause::invalid_account},
    {"ESLURM_INVALID_LICENSES", 2048, RefusalCause::invalid_licence},
    {"ESLURM_INVALID_TIME_LIMIT", 2051, RefusalCause::above_partition_time},
    {"ESLURM_INVALID_QOS", 2066, RefusalCause::invalid_qos},
};

// Most scripts were written for Lua 5.1, which has `unpack` and lets %d print any number. A name of an error that is
// not listed must still refuse, and a script that counts on `slurm.jobs` must not take the queue for empty.
constexpr const char* kPrelude = R"lua(
local tell_user, tell_log = ...
unpack, loadstring = table.unpack, load
table.getn = function(list) return #list end
math.pow = function(base, exponent) return base ^ exponent end
local strict_format = string.format
string.format = function(pattern, ...)
  local values, place = table.pack(...), 0
  pattern = pattern:gsub("(%%[-+ #0-9.]*)(.)", function(flags, letter)
    if letter == "%" then return end
    place = place + 1
    if not letter:find("[diuxX]") then return end
    if math.type(values[place]) == "float" then values[place] = math.floor(values[place]) end
    return math.type(values[place]) == "float" and "%.0f" or flags .. (letter == "u" and "d" or letter)
  end)
  return strict_format(pattern, table.unpack(values, 1, values.n))
end
local function saying(tell) return function(pattern, ...) tell(string.format(tostring(pattern), ...)) end end
slurm.user_msg, slurm.log_user = tell_user, saying(tell_user)
slurm.error, slurm.log_error, slurm.log_info = tell_log, saying(tell_log), saying(tell_log)
slurm.log = function(level, text) if level == 0 then tell_log(text) end end
for _, name in ipairs({"verbose", "debug", "debug2", "debug3", "debug4"}) do slurm["log_" .. name] = function() end end
setmetatable(slurm, {__index = function(_, name)
  if name == "jobs" then error("Allot has no slurm.jobs; cap a user's jobs with a limit instead", 2) end
  if tostring(name):find("^ESLURM") then return -1 end
end})
)lua";

void push_value(lua_State* lua, const Value& value) {
  if (const std::string* text = value.as_string()) {
    lua_pushlstring(lua, text->data(), text->size());
  } else if (value.kind() == Value::Kind::real) {
    lua_pushnumber(lua, value.as_real().value_or(0));
  } else if (const auto number = value.as_integer()) {
    lua_pushinteger(lua, *number);
  } else {
    lua_pushnil(lua);
  }
}

void push_table(lua_State* lua, const LuaTable& table) {
  lua_createtable(lua, 0, static_cast<int>(table.size()));
  for (const auto& [name, value] : table) {
    push_value(lua, value);
    lua_setfield(lua, -2, name.c_str());
  }
}

std::string text_at(lua_State* lua, int index) {
  size_t size = 0;
  const char* text = lua_tolstring(lua, index, &size);
  return text != nullptr ? std::string(text, size) : std::string(luaL_typename(lua, index));
}

// The table on top of the stack, without the tables within it.
LuaTable table_on_top(lua_State* lua) {
  LuaTable table;
  if (!lua_istable(lua, -1)) return table;
  for (lua_pushnil(lua); lua_next(lua, -2) != 0; lua_pop(lua, 1)) {
    if (lua_type(lua, -2) != LUA_TSTRING) continue;
    const std::string name = text_at(lua, -2);
    if (lua_isinteger(lua, -1) != 0) {
      table[name] = lua_tointeger(lua, -1);
    } else if (lua_type(lua, -1) == LUA_TNUMBER) {
      table[name] = lua_tonumber(lua, -1);
    } else if (lua_isboolean(lua, -1)) {
      table[name] = lua_toboolean(lua, -1);
    } else if (lua_type(lua, -1) == LUA_TSTRING) {
      table[name] = text_at(lua, -1);
    }
  }
  return table;
}

int add_line(lua_State* lua) {
  auto& lines = *static_cast<std::vector<std::string>*>(lua_touserdata(lua, lua_upvalueindex(1)));
  for (const std::string& line : split_list(text_at(lua, 1).substr(0, kLongestLineSaid), "\n")) {
    if (lines.size() < kMostLinesSaid && !contains(lines, line)) lines.push_back(line);
  }
  return 0;
}

Value list_or_nil(const std::vector<std::string>& names) {
  return names.empty() ? Value() : Value(join(names));
}

LuaTable partition_table(const PartitionSpec& partition) {
  const auto minutes = [](std::optional<Seconds> time, int64_t none) {
    return time ? (time->count() + 59) / 60 : none;
  };
  constexpr std::array kStates{3, 1, 2, 0};
  return {{"name", partition.name},
          {"nodes", compress_host_list(partition.nodes)},
          {"total_nodes", partition.nodes.size()},
          {"flag_default", partition.is_default},
          {"state_up", kStates.at(static_cast<size_t>(partition.state))},
          {"default_time", minutes(partition.default_time, kNoValue)},
          {"max_time", minutes(partition.max_time, kInfinite)},
          {"min_nodes", partition.min_nodes},
          {"max_nodes", partition.max_nodes.value_or(kInfinite)},
          {"max_cpus_per_node", partition.max_cpus_per_node.value_or(kInfinite)},
          {"max_oversubscribe", partition.exclusive ? 0 : 1},
          {"priority_job_factor", partition.priority_job_factor},
          {"priority_tier", partition.priority_tier},
          {"qos", partition.qos.empty() ? Value() : Value(partition.qos)},
          {"allow_accounts", list_or_nil(partition.allow_accounts)},
          {"allow_groups", list_or_nil(partition.allow_groups)},
          {"allow_qos", list_or_nil(partition.allow_qos)},
          {"deny_accounts", list_or_nil(partition.deny_accounts)},
          {"deny_qos", list_or_nil(partition.deny_qos)},
          {"def_mem_per_cpu", partition.default_mem_per_cpu ? Value(*partition.default_mem_per_cpu) : Value()},
          {"def_mem_per_node", partition.default_mem_per_node ? Value(*partition.default_mem_per_node) : Value()},
          {"max_mem_per_cpu", partition.max_mem_per_cpu ? Value(*partition.max_mem_per_cpu) : Value()},
          {"max_mem_per_node", partition.max_mem_per_node ? Value(*partition.max_mem_per_node) : Value()}};
}

LuaTable reservation_table(const Reservation& reservation) {
  const int64_t start = unix_seconds(reservation.start);
  const int64_t length = reservation.duration ? reservation.duration->count() : kInfinite;
  return {{"name", reservation.name},
          {"start_time", start},
          {"end_time", start + length},
          {"duration", length / 60},
          {"node_list", compress_host_list(reservation.nodes)},
          {"node_cnt", reservation.nodes.size()},
          {"partition", reservation.partition.empty() ? Value() : Value(reservation.partition)},
          {"users", list_or_nil(reservation.users)},
          {"accounts", list_or_nil(reservation.accounts)}};
}

template <class Item>
void push_by_name(lua_State* lua, const std::vector<Item>& items, LuaTable (*table_of)(const Item&)) {
  lua_newtable(lua);
  for (const Item& item : items) {
    push_table(lua, table_of(item));
    lua_setfield(lua, -2, item.name.c_str());
  }
}

LuaTable slurm_constants() {
  LuaTable table = {{"NO_VAL8", 0xfe},         {"NO_VAL16", kNoValue16},   {"NO_VAL", kNoValue},
                    {"NO_VAL64", kNoValue64},  {"INFINITE", kInfinite},    {"INFINITE64", kNoValue64},
                    {"INFINITE16", 0xffff},    {"JOB_SHARED_NONE", 0},     {"JOB_SHARED_OK", 1},
                    {"JOB_SHARED_USER", 2},    {"JOB_SHARED_MCS", 3},      {"MEM_PER_CPU", kMemoryPerCpuFlag},
                    {"MAIL_JOB_BEGIN", 0x1},   {"MAIL_JOB_END", 0x2},      {"MAIL_JOB_FAIL", 0x4},
                    {"MAIL_JOB_REQUEUE", 0x8}, {"MAIL_JOB_TIME100", 0x10}, {"NICE_OFFSET", 0x80000000}};
  for (const SlurmCode& code : kSlurmCodes) table[code.name] = code.number;
  return table;
}

constexpr const char* kPartitionsKey = "allot partitions";

}  // namespace

LuaScript::LuaScript(const FilterCall& call) : state_(luaL_newstate(), lua_close), call_(&call) {}

Result<LuaScript> LuaScript::load(const FilterCall& call, FilterVerdict& said) {
  LuaScript script(call);
  lua_State* lua = script.state_.get();
  luaL_openlibs(lua);
  push_table(lua, slurm_constants());
  push_by_name(lua, call.reservations, reservation_table);
  lua_setfield(lua, -2, "reservations");
  lua_setglobal(lua, "slurm");
  push_by_name(lua, call.partitions, partition_table);
  lua_setfield(lua, LUA_REGISTRYINDEX, kPartitionsKey);

  ALLOT_INVARIANT(luaL_loadstring(lua, kPrelude) == LUA_OK);
  for (std::vector<std::string>* lines : {&said.notes, &said.log}) {
    lua_pushlightuserdata(lua, lines);
    lua_pushcclosure(lua, add_line, 1);
  }
  lua_call(lua, 2, 0);
  if (luaL_loadfile(lua, call.policy.lua_script.c_str()) != LUA_OK || lua_pcall(lua, 0, 0, 0) != LUA_OK)
    return Error{text_at(lua, -1)};
  // Slurm says this once, when it loads the script.
  said = {};
  for (const char* function : {"slurm_job_submit", "slurm_job_modify"}) {
    if (lua_getglobal(lua, function) != LUA_TFUNCTION)
      return fail("{} has no function {}", call.policy.lua_script, function);
  }
  return script;
}

Result<int64_t> LuaScript::call(const char* function, LuaJob& job, const LuaTable* record) {
  lua_State* lua = state_.get();
  lua_settop(lua, 0);
  push_table(lua, job.fields);
  push_table(lua, job.environment);
  lua_setfield(lua, 1, "environment");
  if (!job.argv.empty()) {
    lua_newtable(lua);
    for (size_t i = 0; i < job.argv.size(); ++i) {
      push_value(lua, job.argv[i]);
      lua_rawseti(lua, -2, static_cast<lua_Integer>(i));
    }
    lua_setfield(lua, 1, "argv");
  }
  lua_getglobal(lua, function);
  lua_pushvalue(lua, 1);
  if (record != nullptr) push_table(lua, *record);
  lua_getfield(lua, LUA_REGISTRYINDEX, kPartitionsKey);
  lua_pushinteger(lua, call_->caller.uid);
  if (lua_pcall(lua, record != nullptr ? 4 : 3, 1, 0) != LUA_OK) return Error{text_at(lua, -1)};
  // As in Slurm, a function that returns no number accepts.
  const auto code = static_cast<int64_t>(lua_tonumber(lua, -1));
  lua_settop(lua, 1);
  job.fields = table_on_top(lua);
  lua_getfield(lua, 1, "environment");
  job.environment = table_on_top(lua);
  return code;
}

Result<int64_t> LuaScript::submit(LuaJob& job) {
  return call("slurm_job_submit", job, nullptr);
}

Result<int64_t> LuaScript::modify(LuaJob& job, const LuaTable& record) {
  return call("slurm_job_modify", job, &record);
}

RefusalCause cause_of_code(int64_t code) {
  for (const SlurmCode& row : kSlurmCodes) {
    if (row.number == code) return row.cause;
  }
  return RefusalCause::unspecified;
}

}  // namespace allot::submit::filter
