allot_target(allot_tools COLD FOLDERS tools EXCEPT tools/main USES allot_config negotiator_core submit_core agent_core agent_spool
             ZLIB::ZLIB)
allot_target(allot PROGRAM FOLDERS tools/main USES allot_tools)
allot_link_runtime_statically(allot)

# The borrowed names are links to the one program, which acts on the name that it is called by.
add_custom_command(TARGET allot POST_BUILD COMMAND allot link-names ${CMAKE_BINARY_DIR}/compat)
