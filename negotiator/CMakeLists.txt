allot_target(negotiator_core FOLDERS negotiator/core negotiator/scheduler USES allot_config)
allot_target(negotiator_store FOLDERS negotiator/store USES negotiator_core allot_store)
allot_target(negotiator_web FOLDERS negotiator/web USES allot_config allot_net)
allot_target(allot-negotiator PROGRAM FOLDERS negotiator/service USES negotiator_store negotiator_web allot_net)
