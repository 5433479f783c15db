allot_target(submit_core FOLDERS submit/core USES allot_config)
allot_target(submit_store FOLDERS submit/store USES submit_core allot_store)
allot_target(submit_channel FOLDERS submit/channel USES allot_net)
allot_target(allot-submitd PROGRAM FOLDERS submit/service USES submit_store submit_channel allot_net)
