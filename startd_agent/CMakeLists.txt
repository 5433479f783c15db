allot_target(agent_core FOLDERS startd_agent/core USES allot_config)
allot_target(allot-shepherd PROGRAM FOLDERS startd_agent/shepherd USES allot_schema)
allot_target(allot-agent PROGRAM FOLDERS startd_agent/service USES agent_core allot_net ${HWLOC_LIBRARY})
