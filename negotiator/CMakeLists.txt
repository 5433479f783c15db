allot_target(negotiator_core FOLDERS negotiator/core negotiator/forecast negotiator/scheduler USES allot_config)
allot_target(negotiator_store FOLDERS negotiator/store negotiator/membership USES negotiator_core allot_net)
allot_target(negotiator_web COLD FOLDERS negotiator/web USES allot_config allot_net)
file(GLOB assets CONFIGURE_DEPENDS web/assets/* web/uplot/*)
add_custom_command(
  OUTPUT web_assets.cpp
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/web -DOUTPUT=web_assets.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/web/embed_assets.cmake
  DEPENDS ${assets} web/embed_assets.cmake)
target_sources(negotiator_web PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/web_assets.cpp)
allot_target(allot-negotiator PROGRAM FOLDERS negotiator/service USES negotiator_store negotiator_web allot_head)
allot_use_jemalloc(allot-negotiator)
