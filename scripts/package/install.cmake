# What `cmake --install` installs, and how `cpack` makes a .deb of it.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

option(WEIR_INSTALL_LIBRARY "Install libweir, its header and package files, and the systemd service" ON)
set(WEIR_LUA_MODULE_DIR ${CMAKE_INSTALL_DATADIR}/lua/5.4 CACHE STRING "Where Lua modules go")
set(WEIR_LUA_CMODULE_DIR lib/lua/5.4 CACHE STRING "Where Lua's C modules go")

install(TARGETS weir)
install(TARGETS weir_module DESTINATION ${WEIR_LUA_CMODULE_DIR}/weir)
install(DIRECTORY lua/weir DESTINATION ${WEIR_LUA_MODULE_DIR})
install(FILES docs/weir.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS)

if(WEIR_INSTALL_LIBRARY)
  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/weir)
  install(TARGETS weir_library EXPORT weir INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT weir NAMESPACE weir:: FILE weirConfig.cmake DESTINATION ${package_dir})
  write_basic_package_version_file(weirConfigVersion.cmake COMPATIBILITY SameMinorVersion)
  install(FILES ${PROJECT_BINARY_DIR}/weirConfigVersion.cmake DESTINATION ${package_dir})

  # weir.pc names its folders from its own, so that it holds under any prefix.
  file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(scripts/package/weir.pc.in weir.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/weir.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

  install(FILES scripts/package/weir@.service DESTINATION lib/systemd/system)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "the weir authors")
set(CPACK_PACKAGE_DESCRIPTION "A Lua script declares windows, joins and alerts over ZeroMQ, MQTT, Kafka or
files. weir runs it in memory that it states before it starts.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# The libraries are loaded only by a run that uses them, so they cannot be found from the binary. The service reloads
# with procps's `kill`.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libsqlite3-0, libzmq5, procps")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, libcurl4, libmicrohttpd12, libmosquitto1, librdkafka1, tzdata")
include(CPack)
