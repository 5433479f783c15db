# What `cmake --install` and `cpack` ship. The programs find each other beside themselves, so the tree can be moved.
set(programs allot allot-negotiator allot-submitd allot-agent allot-shepherd)
if(TARGET allot-job-submit)
  list(APPEND programs allot-job-submit)
endif()
set(share ${CMAKE_CURRENT_BINARY_DIR}/share)

add_custom_command(
  OUTPUT ${share}/man/man1/allot.1
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}
  COMMAND allot manual ${share}
  DEPENDS ${programs}
  COMMENT "Writing man pages and completion")
add_custom_target(manual ALL DEPENDS ${share}/man/man1/allot.1)

add_custom_target(programs DEPENDS ${programs})

install(TARGETS ${programs} DESTINATION bin)
if(ALLOT_CONDA)
  include(bundled-libraries.cmake)
endif()
install(DIRECTORY ${share} DESTINATION .)
install(DIRECTORY ${CMAKE_SOURCE_DIR}/docs/ DESTINATION share/doc/allot/docs)
install(FILES ${CMAKE_SOURCE_DIR}/README.md DESTINATION share/doc/allot)
install(FILES ${CMAKE_SOURCE_DIR}/LICENSE DESTINATION share/doc/allot RENAME copyright)
install(FILES ${CMAKE_SOURCE_DIR}/negotiator/web/uplot/uPlot.LICENSE DESTINATION share/doc/allot)
install(DIRECTORY ${CMAKE_SOURCE_DIR}/config/examples DESTINATION share/allot)
install(FILES ${CMAKE_SOURCE_DIR}/negotiator/web/grafana-dashboard.json DESTINATION share/allot)
install(CODE "set(ALLOT_BUILD [[${CMAKE_BINARY_DIR}]])")
install(SCRIPT install-for-prefix.cmake)

set(description
    "Allot runs jobs on a pool of machines under limits that hold across all of\nthem. It takes Slurm's job scripts and HTCondor's submit files.")
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME allot)
set(CPACK_PACKAGE_CONTACT "The Allot project")
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE
                                                WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "${description}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "systemd | systemd-standalone-sysusers, systemd | systemd-standalone-tmpfiles")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS logrotate)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS bash-completion)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# The RPM shares the Debian package's scripts and its list of configuration files.
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE Apache-2.0)
set(CPACK_RPM_PACKAGE_DESCRIPTION "${description}")
set(CPACK_RPM_PACKAGE_REQUIRES systemd)
set(CPACK_RPM_PACKAGE_SUGGESTS "logrotate, bash-completion")
set(CPACK_RPM_COMPRESSION_TYPE gzip)
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm)
set(CPACK_RPM_POST_UNINSTALL_SCRIPT_FILE ${CMAKE_CURRENT_SOURCE_DIR}/debian/postrm)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS debian/conffiles)
file(STRINGS debian/conffiles CPACK_RPM_USER_FILELIST)
list(TRANSFORM CPACK_RPM_USER_FILELIST PREPEND "%config(noreplace) ")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /etc/logrotate.d /usr/lib/systemd /usr/lib/systemd/system /usr/lib/sysusers.d /usr/lib/tmpfiles.d /usr/share/man
    /usr/share/man/man1 /usr/share/man/man5 /usr/share/man/man8 /usr/share/bash-completion
    /usr/share/bash-completion/completions)
# The files are packed as they were installed.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define __os_install_post %{nil}\n%define _build_id_links none")

if(ALLOT_CONDA)
  string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libc6 (>= 2.28)")
  string(APPEND CPACK_RPM_PACKAGE_REQUIRES ", glibc >= 2.28")
  set(CPACK_RPM_PACKAGE_AUTOREQPROV no)
  # CPack would ask dpkg, which the building machine need not have.
  string(REPLACE x86_64 amd64 architecture ${CMAKE_SYSTEM_PROCESSOR})
  string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${architecture})
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
