# What `cmake --install` and `cpack` ship. The programs find each other beside themselves, so the tree can be moved.
set(programs allot allot-negotiator allot-submitd allot-agent allot-shepherd)
set(share ${CMAKE_CURRENT_BINARY_DIR}/share)

add_custom_command(
  OUTPUT ${share}/man/man1/allot.1
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}
  COMMAND allot manual ${share}
  DEPENDS ${programs}
  COMMENT "Writing man pages and completion")
add_custom_target(manual ALL DEPENDS ${share}/man/man1/allot.1)

install(TARGETS ${programs} DESTINATION bin)
install(DIRECTORY ${share} DESTINATION .)
install(DIRECTORY ${CMAKE_SOURCE_DIR}/docs/ DESTINATION share/doc/allot/docs)
install(FILES ${CMAKE_SOURCE_DIR}/README.md DESTINATION share/doc/allot)
install(FILES ${CMAKE_SOURCE_DIR}/LICENSE DESTINATION share/doc/allot RENAME copyright)
install(DIRECTORY ${CMAKE_SOURCE_DIR}/config/examples DESTINATION share/allot)
install(FILES ${CMAKE_SOURCE_DIR}/negotiator/web/grafana-dashboard.json DESTINATION share/allot)
install(CODE "set(ALLOT_BUILD [[${CMAKE_BINARY_DIR}]])")
install(SCRIPT install-for-prefix.cmake)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME allot)
set(CPACK_PACKAGE_CONTACT "The Allot project")
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                                WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Allot runs jobs on a pool of machines under limits that hold across all of\nthem. It takes Slurm's job scripts and HTCondor's submit files.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "systemd | systemd-standalone-sysusers, systemd | systemd-standalone-tmpfiles")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS logrotate)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS bash-completion)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
