allot_target(submit_core FOLDERS submit/core USES allot_config)
allot_target(submit_store FOLDERS submit/store USES submit_core allot_store)
allot_target(submit_channel FOLDERS submit/channel USES allot_net)
allot_target(allot-submitd PROGRAM FOLDERS submit/service USES submit_store submit_channel allot_head)
allot_use_jemalloc(allot-submitd)

# Only a site with a job_submit.lua needs this.
find_package(Lua 5.3 QUIET)
if(LUA_FOUND)
  allot_target(allot-job-submit PROGRAM COLD FOLDERS submit/filter USES allot_schema ${LUA_LIBRARIES})
  target_include_directories(allot-job-submit SYSTEM PRIVATE ${LUA_INCLUDE_DIR})
  add_dependencies(allot-submitd allot-job-submit)
endif()
