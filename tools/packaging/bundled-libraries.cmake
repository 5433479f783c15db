# A build with conda-forge's libraries carries them in lib/allot, so that it needs only the C library where it runs.
set(bundle ${CMAKE_BINARY_DIR}/lib/allot)
list(TRANSFORM programs PREPEND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/ OUTPUT_VARIABLE program_files)
add_custom_command(
  OUTPUT bundled
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/bundle-libraries ${ALLOT_CONDA} ${bundle} ${program_files}
  COMMAND ${CMAKE_COMMAND} -E touch bundled
  DEPENDS ${programs} bundle-libraries
  COMMENT "Copying the libraries that the programs load"
  VERBATIM)
add_custom_target(libraries ALL DEPENDS bundled)
add_dependencies(programs libraries)

install(DIRECTORY ${bundle} DESTINATION lib)
# conda-forge's compiler adds its own folder to each program's search path, and elsewhere anyone might own that path.
foreach(program IN LISTS programs)
  install(CODE "execute_process(COMMAND [[${ALLOT_CONDA}/bin/patchelf]] --force-rpath --set-rpath [[${CMAKE_INSTALL_RPATH}]]
                                \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/${program}\" COMMAND_ERROR_IS_FATAL ANY)")
endforeach()
